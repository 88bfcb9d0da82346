"""Doubtful inputs get the same warnings from the command and from Python.

The suite's `files.rs` compares Rust with the same lists, in which an option stands in braces.
"""

import json
import re
import warnings

import pyarrow.csv
import pytest
from conftest import STAGES, command

import hitcube

CASES = [
    case | {"stage": listed.parts[-3], "input": listed.with_name(case["input"])}
    for listed in sorted(STAGES.glob("*/doubtful/cases.json"))
    for case in json.loads(listed.read_text())
]
each_case = pytest.mark.parametrize("case", CASES, ids=lambda it: f"{it['stage']}, {it['name']}")


def as_flag(name, value=None):
    flag = "--json" if name == "summary" else "--" + name.replace("_", "-")
    return flag if value is None else f"{flag} {value}"


def as_keyword(name, value=None):
    return f"`{name}`" if value is None else f'`{name}="{value}"`'


def listed(case, spell):
    def replace(match):
        return str(case["input"]) if match[1] == "input" else spell(*match[1].split("="))

    return [re.sub(r"\{(.*?)\}", replace, warning) for warning in case["warnings"]]


def keywords_of(case):
    options = case.get("options", {})
    files = {
        key: case["input"].with_name(value)
        for key, value in options.items()
        if isinstance(value, str)
    }
    return case.get("config", {}) | options | files


def raised_by(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call()
    assert all((it.category, it.filename) == (UserWarning, __file__) for it in caught)
    return [str(it.message) for it in caught]


def test_each_stage_has_a_sound_case_and_several_doubtful_ones():
    for stage in command("stages").stdout.split():
        counts = sorted(len(case["warnings"]) for case in CASES if case["stage"] == stage)
        assert counts[0] == 0 and counts[-3] > 0, stage


@each_case
def test_the_command_gives_the_listed_warnings(case):
    flags = []
    for key, value in keywords_of(case).items():
        flags += [as_flag(key)] if value is True else [as_flag(key), value]
    done = command(case["stage"], case["input"], *flags, "--json", "--backend", "cpu")
    assert json.loads(done.stdout)["warnings"] == listed(case, as_flag)
    assert done.stderr.splitlines() == [f"warning: {it}" for it in listed(case, as_flag)]


@each_case
def test_python_gives_the_listed_warnings(case):
    stage, path, keywords = (
        getattr(hitcube, case["stage"]),
        case["input"],
        keywords_of(case),
    )
    expected = listed(case, as_keyword)
    assert raised_by(lambda: stage(path, **keywords)) == expected
    assert raised_by(lambda: hitcube.run(stage, path, **keywords)) == expected
    assert raised_by(lambda: list(hitcube.stream(stage, path, **keywords))) == expected

    def as_in_memory(warning):
        """A table has rows from 0 where its file has lines from 2."""
        place = re.escape(str(path)) + r": line (\d+)"
        warning = re.sub(place, lambda line: f"the hits: row {int(line[1]) - 2}", warning)
        return warning.replace(str(path), "the cloud")

    table = pyarrow.csv.read_csv(path)
    assert raised_by(lambda: stage(table, **keywords)) == list(map(as_in_memory, expected))
