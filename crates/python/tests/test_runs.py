"""Reports, streams and simulations are the command's."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import SIMULATIONS, TABLE_STAGES, assert_same, command

import hitcube


@pytest.mark.parametrize("stage", SIMULATIONS)
def test_a_report_has_the_commands_summary_output_and_picture(samples, tmp_path, stage):
    path, own, theirs = samples.path(stage), tmp_path / "own.svg", tmp_path / "theirs.svg"
    expected = json.loads(command(stage, path, "--json", "--plot", theirs).stdout)
    report = hitcube.run(stage, path, output=tmp_path / "out.parquet", plot=own)
    assert len(report.summary) > 3 and report.summary.items() <= expected.items()
    assert report.score == expected.get("score") and report.warnings == []
    assert own.read_text() == theirs.read_text()
    assert_same(pq.read_table(tmp_path / "out.parquet"), samples.expected(stage, truth=True))
    first, _, *rest = command(stage, path).stdout.splitlines()
    assert str(report).splitlines() == [first, *rest]


@pytest.mark.parametrize("stage", TABLE_STAGES)
def test_a_table_in_memory_is_scored_as_its_file(samples, stage):
    report = hitcube.run(stage, samples.table(stage))
    assert report.score is not None
    assert report.summary == hitcube.run(stage, samples.path(stage)).summary
    assert_same(report.results, samples.expected(stage, truth=True))


@pytest.mark.parametrize("stage", SIMULATIONS)
def test_a_simulation_is_the_commands(samples, stage):
    words = SIMULATIONS[stage].split()
    options = {flag[2:]: int(value) for flag, value in zip(words[::2], words[1::2], strict=True)}
    assert_same(hitcube.simulate(stage, **options), samples.table(stage))


@pytest.mark.parametrize(
    ("stage", "size"), [("triplets", {"events": 400}), ("straws", {"events": 6000})]
)
def test_a_stream_gives_the_results_in_several_chunks(tmp_path, stage, size):
    path, engine = tmp_path / "in.parquet", hitcube.Engine("cpu", threads=1)
    hitcube.simulate(stage, output=path, **size)
    stream = hitcube.stream(stage, path, engine=engine)
    first = next(stream)
    assert stream.report is None
    chunks = [first, *stream]
    assert len(chunks) > 1 and sum(map(len, chunks)) == stream.report.summary["tracks"]
    assert_same(pa.concat_tables(chunks), getattr(hitcube, stage)(pq.read_table(path), truth=True))
    assert list(stream) == []


def test_a_stream_that_is_closed_or_fails_ends_and_leaves_no_file(samples, tmp_path):
    (features,) = hitcube.stream(hitcube.tensor, samples.path("tensor"))
    assert len(features["nx"]) == len(samples.table("tensor"))
    closed = hitcube.stream("triplets", samples.path("triplets"), plot=tmp_path / "a.svg")
    closed.close()
    bad = {"event": [0], "module": [99], "x": [1.0], "y": [1.0], "z": [1.0]}
    failed = hitcube.stream("triplets", bad, plot=tmp_path / "b.svg")
    with pytest.raises(ValueError, match="`skip_bad_events` would leave this event out"):
        next(failed)
    assert list(closed) == list(failed) == list(tmp_path.iterdir()) == []


def test_a_straws_file_may_be_in_any_order(samples, tmp_path):
    table = samples.table("straws")
    shuffled = table.take(np.random.default_rng(1).permutation(len(table)))
    pq.write_table(shuffled, tmp_path / "in.parquet")
    assert_same(hitcube.straws(tmp_path / "in.parquet"), hitcube.straws(shuffled))
    with pytest.raises(ValueError, match="sort the hits by time"):
        hitcube.run("straws", tmp_path / "in.parquet")


def test_bad_events_are_skipped_and_the_others_keep_their_numbers(samples):
    table, expected = samples.table("triplets"), samples.expected("triplets", truth=True)
    columns = {name: table[name].to_numpy() for name in table.column_names}
    columns["x"] = np.where(columns["event"] == 3, np.inf, columns["x"])
    with pytest.warns(UserWarning, match=r"x is inf, and must be finite \(event 3\)"):
        report = hitcube.run("triplets", columns, skip_bad_events=True)
    assert [skipped["event"] for skipped in report.summary["skipped_events"]] == [3]
    assert_same(report.results, expected.filter(expected["event"].to_numpy() != 3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hitcube.run("triplet", "."), "the stages are triplets, straws"),
        (lambda: hitcube.run("tensor", [], output="a.laz"), "`output` is for a cloud that"),
        (lambda: hitcube.simulate("triplets", event=3), "`event` is unknown; there are events"),
        (lambda: hitcube.simulate("triplets", events=0), "`events` is 0"),
        (lambda: hitcube.simulate("straws", event_gap="long"), "`event_gap`: invalid type"),
        (lambda: hitcube.simulate("fit", min_pt=3, max_pt=2), "`min_pt` is above `max_pt`"),
        (lambda: hitcube.simulate("fit", config={"mass": -1}), "`mass` is -1"),
        (lambda: hitcube.straws({"tube": [1], "time": [1]}, preset="best"), "`preset`: "),
    ],
)
def test_mistakes_name_their_keyword(call, message):
    with pytest.raises(ValueError, match=message):
        call()
