"""Simulated input, and what the installed command makes of it."""

import subprocess
import sys
import tomllib
import warnings
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import hitcube
from hitcube._jobs import _describe

STAGES = Path(__file__).parents[3] / "tests" / "stages"
SIMULATIONS = {
    folder.name: tomllib.loads((folder / "samples.toml").read_text())["simulated"]["small"]
    for folder in sorted(STAGES.iterdir())
}
TABLE_STAGES = [stage for stage in SIMULATIONS if _describe(stage).group is not None]
MATCHES = ["particle", "purity", "ghost", "clone"]


def command(*arguments, check=True):
    program = Path(sys.executable).with_name("hitcube")
    words = [str(argument) for argument in arguments]
    return subprocess.run([program, *words], check=check, capture_output=True, text=True)


class Samples:
    def __init__(self, folder):
        self.folder = folder

    def path(self, stage):
        path = self.folder / f"{stage}.parquet"
        if not path.exists():
            command("simulate", stage, *SIMULATIONS[stage].split(), "-o", path)
        return path

    def table(self, stage):
        return pq.read_table(self.path(stage))

    def expected(self, stage, flags="", truth=False):
        """The command's table. A stage's function gives the match columns only if asked to."""
        output = self.folder / f"{stage} {flags} out.parquet"
        if not output.exists():
            command(stage, self.path(stage), *flags.split(), "-o", output)
        table = pq.read_table(output)
        if truth or "purity" not in table.column_names:
            return table
        return table.drop_columns(["event", *MATCHES] if stage == "straws" else MATCHES)


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    return Samples(tmp_path_factory.mktemp("samples"))


def assert_same(found, expected):
    """Equal names, types and values, where NaN equals NaN."""
    assert found.column_names == expected.column_names
    assert len(found) == len(expected) > 0
    for name in found.column_names:
        assert found[name].type == expected[name].type or "list" in str(found[name].type)
        assert str(found[name].to_pylist()) == str(expected[name].to_pylist()), name


def run(stage, data, **keywords):
    """The report of a run, which lists its warnings and does not raise them."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return hitcube.run(stage, data, engine="cpu", **keywords)


def warns(report, *words):
    """Whether one of its warnings has all the words."""
    return any(all(word in warning for word in words) for warning in report.warnings)
