"""Programs that are built outside the checkout, against the packed library."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the library is packed on Linux")

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
STAGES = sorted((ROOT / "tests" / "stages").iterdir())
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
SANITISED = [*STRICT, "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
TYPES = [
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    "halffloat",
    "float",
    "double",
]
#: Each stage's settings, and the same as flags of the command.
SETTINGS = {
    "triplets": ("method = 'parallel'", "--method parallel"),
    "doublets": ("pt_cut = 1.5\nfields = 'all'", "--pt-cut 1.5 --fields all"),
    "tensor": ("knn = [8, 12]", "--knn 8,12"),
}


def run(*words, folder=None, **variables):
    words = [str(word) for word in words]
    done = subprocess.run(
        words,
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    with tarfile.open(os.environ["HITCUBE_LIBRARY"]) as archive:
        archive.extractall(
            folder, **({"filter": "data"} if hasattr(tarfile, "data_filter") else {})
        )
    return next(folder.iterdir())


def compile_with_pkg_config(prefix, source, program, flags):
    found = run(
        "pkg-config", "--cflags", "--libs", "hitcube", PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig"
    )
    compiler = ["cc", "-std=c99"] if source.suffix == ".c" else ["c++", "-std=c++17"]
    run(
        *compiler,
        *flags,
        source,
        *found.split(),
        f"-Wl,-rpath,{prefix}/lib",
        "-pthread",
        "-o",
        program,
    )
    return program


def build_with_cmake(prefix, source, folder):
    shutil.copytree(source, folder / "source")
    flags = f"-DCMAKE_CXX_FLAGS={' '.join(SANITISED)}"
    run("cmake", "-S", "source", "-B", ".", f"-DCMAKE_PREFIX_PATH={prefix}", flags, folder=folder)
    run("cmake", "--build", folder)


@pytest.fixture(scope="module")
def programs(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    build_with_cmake(prefix, HERE / "cpp", folder)
    source = HERE / "c" / "run_stage.c"
    return {
        "c": compile_with_pkg_config(prefix, source, folder / "c", SANITISED),
        "plain": compile_with_pkg_config(prefix, source, folder / "plain", STRICT),
        "c++": folder / "run_stage",
    }


def as_files(table):
    """The bytes that the programs write for each column."""
    files = {}
    for name, chunks in zip(table.column_names, table.columns, strict=True):
        values = chunks.combine_chunks()
        if pa.types.is_list(values.type):
            files[f"{name}.offsets"] = np.asarray(values.offsets, np.uint64).tobytes()
            values = values.flatten()
        is_text = pa.types.is_string(values.type)
        files[name] = (
            "".join(f"{it}\n" for it in values).encode()
            if is_text
            else np.asarray(values).tobytes()
        )
    return files


def check_stage(program, stage, folder, **variables):
    command = Path(sys.executable).with_name("hitcube")
    small = tomllib.loads((stage / "samples.toml").read_text())["simulated"]["small"]
    settings, flags = SETTINGS.get(stage.name, ("", ""))
    run(command, "simulate", stage.name, *small.split(), "-o", "in.parquet", folder=folder)
    run(
        command,
        stage.name,
        "in.parquet",
        *flags.split(),
        "--backend",
        "cpu",
        "-o",
        "out.parquet",
        folder=folder,
    )
    given = pq.read_table(folder / "in.parquet")
    expected = as_files(pq.read_table(folder / "out.parquet"))

    (folder / "in").mkdir()
    (folder / "out").mkdir()
    for name, data in as_files(given).items():
        (folder / "in" / name).write_bytes(data)
    columns = [word for it in given.schema for word in (it.name, TYPES.index(str(it.type)) + 1)]
    run(
        program,
        stage.name,
        f"summary = true\n{settings}",
        len(given),
        *columns,
        folder=folder,
        **variables,
    )

    # The command writes a cloud's own attributes too.
    names = expected.keys() - set(given.column_names if stage.name == "tensor" else ())
    for thread in range(4):
        found = {it.name[2:]: it.read_bytes() for it in folder.glob(f"out/{thread}.*")}
        assert found.keys() == names
        assert [name for name in names if found[name] != expected[name] or not found[name]] == []


@pytest.mark.parametrize("stage", STAGES, ids=lambda it: it.name)
@pytest.mark.parametrize("language", ["c", "c++"])
def test_four_threads_get_the_commands_results(programs, language, stage, tmp_path):
    check_stage(programs[language], stage, tmp_path)


def test_wrong_arguments_are_errors(prefix, tmp_path):
    run(compile_with_pkg_config(prefix, HERE / "c" / "errors.c", tmp_path / "errors", SANITISED))


def test_tables_go_in_and_come_out_in_every_form(prefix, tmp_path):
    run(
        compile_with_pkg_config(prefix, HERE / "cpp" / "tables.cpp", tmp_path / "tables", SANITISED)
    )


def test_it_compiles_kernels_beside_another_llvm(programs, tmp_path):
    others = {it.resolve() for it in Path("/usr/lib").glob("*/libLLVM*.so*")}
    if not others:
        pytest.skip("this system has no shared LLVM")
    for other in others:
        folder = tmp_path / other.name
        folder.mkdir()
        # A preloaded library wins every symbol that is left to the dynamic linker.
        variables = {"LD_PRELOAD": str(other), "HITCUBE_CACHE": str(folder / "cache")}
        check_stage(programs["plain"], ROOT / "tests/stages/triplets", folder, **variables)
        assert any((folder / "cache").iterdir())


def test_it_exports_the_headers_functions_alone(prefix):
    library = prefix / "lib" / "libhitcube.so"
    declared = re.findall(
        r"^\w.*?\b(hitcube_\w+)\(", (prefix / "include/hitcube.h").read_text(), re.MULTILINE
    )
    assert sorted(run("nm", "-D", "--defined-only", "-j", library).split()) == sorted(declared)
    assert "llvm" not in run("nm", "-D", "--undefined-only", library).lower()
    assert re.search(r"SONAME +libhitcube\.so\.1\n", run("objdump", "-p", library))


def test_the_example_finds_every_track(prefix, tmp_path):
    build_with_cmake(prefix, prefix / "share/hitcube/example", tmp_path)
    counts = re.findall(r"(\d+) tracks; the first has 5 hits", run(tmp_path / "event_loop"))
    assert counts == ["10", "20", "30"]


SNIPPETS = re.findall(
    r"```(c|cpp)\n(.*?)```\s+```text\n(.*?)```", (ROOT / "docs/c.md").read_text(), re.DOTALL
)


@pytest.mark.parametrize(("language", "code", "printed"), SNIPPETS, ids=[it[0] for it in SNIPPETS])
def test_a_snippet_prints_what_the_manual_says(prefix, language, code, printed, tmp_path):
    source = tmp_path / f"snippet.{language}"
    source.write_text(code)
    assert run(compile_with_pkg_config(prefix, source, tmp_path / "snippet", SANITISED)) == printed
