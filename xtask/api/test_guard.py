"""The guard, on a small workspace. All cases of a table share a build, each in its own module."""

import contextlib
import io
import re
from pathlib import Path

import pytest

from changes import BREAKS, COMPATIBLE
from guard import guard
from rustdoc import Crate
from workspace import Refusal, Workspace, run

FEATURES = 'default = ["a"]\na = []\nb = ["dep:second"]'
#: Each set of features costs a run of rustdoc.
ONE_FEATURE = 'default = ["a"]\na = ["dep:second"]'


def write_package(
    root: Path, name: str, source: str, tables: str = "", version: str = "1.0.0"
) -> None:
    (root / name / "src").mkdir(parents=True, exist_ok=True)
    (root / name / "src/lib.rs").write_text(f"#![allow(warnings)]\n{source}")
    package = f'[package]\nname = "{name}"\nversion = "{version}"\nedition = "2024"\n'
    (root / name / "Cargo.toml").write_text(package + tables)


def build(
    root: Path,
    cases: dict[str, str],
    is_new: bool,
    features: str = FEATURES,
    foreign: str = "0.3.0",
) -> Workspace:
    internal = facade = ""
    for name, case in cases.items():
        source = re.sub("«(.*?)[|](.*?)»", r"\2" if is_new else r"\1", case)
        inside, _, outside = source.partition("//facade")
        internal += f"pub mod {name} {{ {inside} }}\n"
        outside = outside or "pub use inner::*;"
        facade += f"pub mod {name} {{ use ::internal::{name} as inner; {outside} }}\n"
    write_package(root, "foreign", "pub struct Foreign;", version=foreign)
    # The guard must tell two versions of a crate apart.
    write_package(root / "old", "foreign", "", version="0.1.0")
    dependencies = '[dependencies]\nforeign.path = "../old/foreign"'
    write_package(root, "second", "pub use foreign; pub struct Moved;", dependencies)
    dependencies = f'foreign = {{ path = "../foreign", version = "{foreign}" }}'
    dependencies = f'[dependencies]\nsecond.path = "../second"\n{dependencies}'
    write_package(root, "internal", f"use second; {internal}", dependencies)
    dependencies = 'internal.path = "../internal"\nsecond = { path = "../second", optional = true }'
    write_package(root, "facade", facade, f"[dependencies]\n{dependencies}\n[features]\n{features}")
    (root / "facade/src/main.rs").write_text("fn main() {}")
    members = 'members = ["facade", "internal", "second"]\nexclude = ["foreign", "old"]'
    (root / "Cargo.toml").write_text(f'[workspace]\nresolver = "3"\n{members}')
    run(["cargo", "generate-lockfile", "--offline"], root)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CARGO_TARGET_DIR", str(root / "target"))
        return Workspace(root, "facade")


def outcome(workspace: Workspace, is_release: bool = False) -> tuple[bool, str]:
    with contextlib.redirect_stdout(io.StringIO()) as report:
        passed = guard(workspace, workspace.root / "released.txt", is_release)
    return passed, report.getvalue()


def release(root: Path, cases: dict[str, str], features: str = FEATURES) -> None:
    assert outcome(build(root, cases, False, features), is_release=True)[0]


@pytest.fixture(scope="module")
def report_of_breaks(tmp_path_factory: pytest.TempPathFactory) -> str:
    root = tmp_path_factory.mktemp("breaks")
    cases = {name: source for name, (source, _) in BREAKS.items()}
    release(root, cases)
    released = (root / "released.txt").read_text()
    passed, report = outcome(build(root, cases, is_new=True), is_release=True)
    assert not passed
    assert (root / "released.txt").read_text() == released, "a release must lose no line"
    return report


@pytest.mark.parametrize("name", BREAKS)
def test_a_break_is_reported(name: str, report_of_breaks: str) -> None:
    expected = BREAKS[name][1].replace("@", f"facade::{name}")
    assert re.search(f"^- .*{re.escape(expected)}", report_of_breaks, re.MULTILINE)


def test_compatible_changes_pass_and_can_be_released(tmp_path: Path) -> None:
    release(tmp_path, COMPATIBLE)
    after = build(tmp_path, COMPATIBLE, True, FEATURES + "\nc = []", foreign="0.3.1")
    passed, report = outcome(after, is_release=True)
    assert passed, report
    assert "feature c\n" in (tmp_path / "released.txt").read_text()


def test_features_and_versions_of_public_dependencies_must_stay(tmp_path: Path) -> None:
    cases = {"case": "pub fn f(_: foreign::Foreign) {}"}
    release(tmp_path, cases, ONE_FEATURE)
    passed, report = outcome(build(tmp_path, cases, True, 'default = ["dep:second"]', "0.4.0"))
    assert not passed
    assert re.findall("^- (.*)", report, re.MULTILINE) == [
        "dependency foreign 0.3",
        "feature a",
        "feature default enables a",
    ]


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("//facade pub use second::Moved;", "unresolved import"),
        ('//facade #[cfg(not(feature = "a"))] pub fn f() {}', "features must only add"),
        (
            "mod m { pub struct A; } mod n { pub struct A; } pub fn f(_: m::A, _: n::A) {}",
            "export or rename",
        ),
    ],
)
def test_refusals(source: str, reason: str, tmp_path: Path) -> None:
    with pytest.raises(Refusal, match=reason):
        release(tmp_path, {"case": source}, ONE_FEATURE)


def test_an_unknown_format_is_refused() -> None:
    with pytest.raises(Refusal, match="JSON format 1,"):
        Crate({"format_version": 1})
