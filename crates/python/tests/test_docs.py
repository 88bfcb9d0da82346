"""The manual's commands and Python run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
#: How the commands start that `.ci/run` runs itself, or through `cargo xtask`.
RUN_BY_CI = (
    *(f"cargo xtask {task}" for task in ["demo", "test", "wheel", "library", "bundle"]),
    "cargo install",
    "cargo test",
    "INSTA_UPDATE=always cargo test",
    "pip install target/wheels/",
    "tar xf hitcube-bundle",
    "hitcube-bundle/run.sh",
)
#: A batch system that runs each job on this machine.
SLURM = {
    "sbatch": 'cp "$1" job.sh; setsid bash job.sh >job.log 2>&1 & echo "Submitted batch job $!"',
    "scancel": 'kill -- "-$1"',
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def run(words, folder):
    search_path = os.pathsep.join(
        [str(Path(sys.executable).parent), str(folder), os.environ["PATH"]]
    )
    environment = os.environ | {
        "PATH": search_path,
        "DASK_JOBQUEUE__SLURM__SCHEDULER_OPTIONS": "{'host': '127.0.0.1', 'dashboard_address': '127.0.0.1:0'}",
    }
    subprocess.run(words, cwd=folder, env=environment, check=True, timeout=600)


@pytest.mark.parametrize(
    "snippet", [it for page in PAGES for it in blocks(page, "python")], ids=lambda _: "snippet"
)
def test_a_snippet_runs(snippet, tmp_path):
    for name, script in SLURM.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{script}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "snippet.py").write_text(snippet)
    run([sys.executable, "snippet.py"], tmp_path)


@pytest.mark.parametrize("page", [it for it in PAGES if blocks(it, "sh")], ids=lambda it: it.name)
def test_a_pages_commands_run_in_order(page, tmp_path):
    for settings in blocks(page, "toml"):
        if name := re.match(r"# (\w+\.toml)\n", settings):
            (tmp_path / name[1]).write_text(settings, "utf-8")
    for line in "".join(blocks(page, "sh")).splitlines():
        if not line.startswith(RUN_BY_CI):
            assert line.startswith("hitcube ")
            run(["sh", "-c", line], tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda it: it.name)
def test_a_pages_links_lead_somewhere(page):
    for name, section in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if section:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert section in anchors, name
