"""Which column serves which role: by the user's choice, by name, or with a warning."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import uproot
from conftest import SIMULATIONS, TABLE_STAGES, assert_same, command, run, warns

import hitcube

TELESCOPE = {"module_z": [0, 100, 200, 300], "modules_per_station": 1}
POINTS = np.random.default_rng(1).uniform(0, 20, (60, 3)).round(3) + [484_000, 6_632_000, 100]


def entry(modules, **keys):
    count = len(modules)
    z = [100.0 * module for module in modules]
    return {**keys, "module": modules, "x": [5.0] * count, "y": [1.0] * count, "z": z}


def flat(entries):
    return ak.to_dataframe(ak.Array(entries)).reset_index(drop=True)


def forms(table, folder):
    """`table` in memory, as it is lent and as it is copied, and as a Parquet file."""
    pq.write_table(table, folder / "hits.parquet")
    yield hitcube.triplets(table, detector=TELESCOPE)
    yield run("triplets", table, detector=TELESCOPE).results
    yield run("triplets", folder / "hits.parquet", detector=TELESCOPE).results


def text(folder, lines, name="in.txt"):
    (folder / name).write_text("\n".join(lines) + "\n")
    return folder / name


def rows(form="{x} {y} {z}"):
    return [form.format(n=n, x=x, y=y, z=z) for n, (x, y, z) in enumerate(POINTS, 1)]


def read(path, **keywords):
    """The points of a file, and the report."""
    report = run("tensor", path, radius=30, output=path.with_name("out.parquet"), **keywords)
    return hitcube.read_points(path.with_name("out.parquet")), report


@pytest.mark.parametrize("stage", TABLE_STAGES)
def test_any_column_serves_any_role_by_name_or_by_position(samples, tmp_path, stage):
    table, expected = samples.table(stage), samples.expected(stage, truth=True)
    names = table.column_names
    renamed = table.rename_columns([f"c {at}" for at in range(len(names))])
    by_name = dict(zip(names, renamed.column_names, strict=True))
    report = run(stage, renamed, columns=by_name)
    assert_same(report.results, expected)
    assert sorted(report.summary["columns"].values()) == sorted(renamed.column_names)
    assert_same(getattr(hitcube, stage)(renamed, columns=by_name), samples.expected(stage))

    options = pa.csv.WriteOptions(include_header=False)
    pa.csv.write_csv(table, tmp_path / "bare.csv", options)
    places = ",".join(f"{name}={at}" for at, name in enumerate(names, 1))
    command(stage, tmp_path / "bare.csv", "--columns", places, "-o", tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")[0] == expected[0]


def test_a_wrong_choice_is_named():
    hits = flat([entry([0, 1, 2, 3], event=1)])
    for columns, message in [
        ({"ex": "x"}, "has the role `ex`; the roles are event, module"),
        ({"x": "px"}, 'gives `x` to "px", which is neither'),
        ({"x": 0}, "position from 1"),
        ({"x": "y", "y": "y"}, "one column to both `x` and `y`"),
        ({"event": "x", "evt": "y"}, "gives `event` twice"),
        ({"x": None}, "no column `x`"),
    ]:
        with pytest.raises(ValueError, match=message):
            hitcube.triplets(hits, detector=TELESCOPE, columns=columns)
    with pytest.raises(ValueError, match="`x` is in cm, and must be in mm"):
        hitcube.triplets(hits.rename(columns={"x": "x_cm"}), columns={"x": "x_cm"})
    report = run("triplets", hits, detector=TELESCOPE, columns={"time": "x"})
    assert warns(report, "no effect for `time`")


def test_positions_leave_a_header_and_its_units_as_they_are(tmp_path):
    keywords = {"detector": TELESCOPE, "columns": "event=1,module=2,x=3,y=4,z=5"}
    path = text(tmp_path, ["a,b,c,d,e", "1,1,cm,cm,cm", *(f"1,{n},5,1,{10 * n}" for n in range(4))])
    with pytest.raises(ValueError, match="`x` is in cm.*length_unit"):
        run("triplets", path, **keywords)
    assert run("triplets", path, length_unit="cm", **keywords).summary["hits"] == 4
    for lines in (["5,10"], ["a,b", "5,10"]):
        assert run("straws", text(tmp_path, lines), columns="tube=1,time=2").summary["hits"] == 1
    assert warns(run("straws", text(tmp_path, ["0,1", "9,5"]), columns="time=1,tube=2"), "pandas")


@pytest.mark.parametrize("end", [",", ""])
def test_positions_keep_a_header_whose_last_columns_are_blank(tmp_path, end):
    lines = [f"1,{n},5,1,{10 * n},{run}{end}" for run in (1, 2) for n in range(4)]
    path = text(tmp_path, ["a,b,c (cm),d (cm),e (cm),run,note", *lines])
    keywords = {"detector": TELESCOPE, "columns": "event=1,module=2,x=3,y=4,z=5"}
    with pytest.raises(ValueError, match="`x` is in cm"):
        run("triplets", path, **keywords)
    assert run("triplets", path, length_unit="cm", **keywords).summary["events"] == 2
    path = text(tmp_path, ["a,b,c,d,e", *lines])
    assert warns(run("triplets", path, length_unit="cm", **keywords), "line 1", "taken for a title")


@pytest.mark.parametrize(
    "above", [["name,E,N,H", "P1,,,"], ["name,E,N,H", "#1,3,4,2"], ["#1,3,4,2"]]
)
def test_positions_take_no_row_for_a_title(tmp_path, above):
    path = text(tmp_path, [*above, *rows("P{n},{x},{y},{z}")])
    assert np.array_equal(read(path, columns="x=2,y=3,z=4")[0][1:], POINTS)


def test_a_choice_between_two_columns_of_particles_keeps_their_meaning(samples):
    table, expected = samples.table("triplets"), samples.expected("triplets", truth=True)
    table = table.append_column("particle_id", [table["particle"].to_numpy() + 1])
    summaries = []
    for columns in ["particle=particle_id", "particle_id=", "particle=particle"]:
        report = run("triplets", table, columns=columns)
        assert report.results.column_names == expected.column_names
        summaries.append(report.summary | dict.fromkeys(["columns", "unused_columns", "wall_s"]))
    assert summaries[0] == summaries[1] == summaries[2]


def test_runs_with_names_are_told_apart_over_files(tmp_path):
    paths = [tmp_path / f"{at}.csv" for at in range(4)]
    for path, name in zip(paths, ["A", "#12", "A", ""], strict=True):
        flat([entry([0, 1, 2, 3], run=name, event=1)]).to_csv(path, index=False)
    report = run("triplets", paths, detector=TELESCOPE)
    assert report.results["run"].to_pylist() == [-2, -3, -2, -1] and warns(report, "blank `run`")


def test_rows_of_straws_with_one_number_are_two_events(tmp_path):
    path, table = tmp_path / "hits.parquet", tmp_path / "tubes.parquet"
    command("simulate", "straws", "--events", 1, "-o", path, "--write-tubes", table)
    tubes = pq.read_table(path)["tube"].to_pylist()
    lists = {"event": [1, 1], "tube": [tubes] * 2, "isochrone": [[0.1] * len(tubes)] * 2}
    times = run("straws", pa.table(lists), tubes=table, event_gap=5000).results["t0"].to_numpy()
    assert set((times / 5000).round()) == {1, 2}


def test_truth_that_lists_particles_is_left_out_with_a_warning():
    hits = pa.Table.from_pylist([entry([0, 1, 2, 3], particle_id=[1], particle_pt=[2.0])])
    assert warns(run("triplets", hits, detector=TELESCOPE), "`particle_id` is ignored")


def test_chosen_coordinates_have_one_unit(tmp_path):
    path = text(tmp_path, ["x_m y_m z_ft", *rows()])
    with pytest.raises(ValueError, match="one unit, and are in m and ft"):
        read(path, columns="x=x_m,y=y_m,z=z_ft")


def test_a_word_in_brackets_that_is_no_unit_needs_a_choice():
    hits = flat([entry([0, 1, 2, 3])]).rename(columns={"x": "x (global)"})
    with pytest.raises(ValueError, match="if that is no unit"):
        hitcube.triplets(hits, detector=TELESCOPE)
    assert len(hitcube.triplets(hits, detector=TELESCOPE, columns={"x": "x (global)"})) == 1


def test_runs_of_straws_that_share_their_times_are_named(samples):
    hits = samples.table("straws").select(["tube", "time"])
    for runs, overlap in [
        (np.arange(len(hits)) % 2, True),
        (hits["time"].to_numpy() // 500, False),
    ]:
        report = run("straws", hits.append_column("run", [runs]))
        assert warns(report, "runs overlap") == overlap


def test_another_table_has_roles_of_its_own(tmp_path):
    hits, tubes = tmp_path / "hits.csv", tmp_path / "tubes.parquet"
    command(
        "simulate", "straws", *SIMULATIONS["straws"].split(), "-o", hits, "--write-tubes", tubes
    )
    renamed = pq.read_table(tubes).rename_columns({"angle": "stereo"})
    report = run("straws", hits, tubes=renamed, columns={"tubes.angle": "stereo"})
    assert_same(report.results, run("straws", hits).results)
    assert report.summary["columns"]["tubes.angle"] == "stereo"


def test_the_summary_says_which_column_served_which_role(tmp_path):
    path = text(tmp_path, ["Evt,module,x,y,z,adc", "1,0,5,1,0,7"], "hits.csv")
    report = run("triplets", path, detector=TELESCOPE)
    assert "columns: event=Evt, module, x, y, z; not used: adc" in str(report)
    assert report.summary["unused_columns"] == ["adc"]


def test_an_event_is_its_run_and_its_number(tmp_path):
    keys = [(run, event) for run in (100, 101) for event in range(3)]
    hits = flat([entry([0, 1, 2, 3], run=run, event=event) for run, event in keys])
    for table in (hits, hits.sort_values("module", kind="stable")):
        for found in forms(pa.Table.from_pandas(table, preserve_index=False), tmp_path):
            assert list(zip(*found.select(["run", "event_id"]).to_pydict().values())) == keys
            assert found["event"].to_pylist() == list(range(6))
    hits["run"] = hits["run"].map({100: "2026A", 101: "2026B"})
    hits.to_csv(tmp_path / "runs.csv")
    assert run("triplets", tmp_path / "runs.csv", detector=TELESCOPE).summary["events"] == 6
    merged = run("triplets", hits, detector=TELESCOPE, columns={"run": None})
    assert merged.summary["events"] == 3


def test_a_row_of_lists_is_an_event_and_keeps_its_id(tmp_path):
    def events(entries):
        table = ak.to_arrow_table(ak.Array(entries), extensionarray=False)
        found = [it.select(["event", "event_id", "hits"]) for it in forms(table, tmp_path)]
        assert found[0] == found[1] == found[2]
        return [tuple(row.values()) for row in found[0].to_pylist()]

    assert events([entry([0, 1], run=1, event=7), entry([2, 3], run=2, event=7)]) == []
    assert events([entry([0, 1], event=7), entry([2, 3], event=7)]) == []
    whole = [0, 1, 2, 3]
    found = events([entry(whole, event=101), entry([], event=102), entry(whole, event=103)])
    assert [(event, number, sorted(hits)) for event, number, hits in found] == [
        (0, 101, whole),
        (2, 103, [4, 5, 6, 7]),
    ]
    found = events([entry(whole, event_id=7001), entry(whole, event_id=7005)])
    assert [row[:2] for row in found] == [(0, 7001), (1, 7005)]
    assert [row[:2] for row in events([entry([]), entry(whole)])] == [(1, 1)]


def test_a_row_of_lists_is_a_track_and_keeps_its_id(samples):
    hits = samples.table("fit").select(["track", "layer", "x", "y", "z", "cov_yy", "cov_zz"])
    lists = hits.to_pandas().groupby("track").agg(list).head(3).reset_index(drop=True)
    lists["track_id"] = [7001, 7005, 7005]
    found = hitcube.fit(lists)
    assert found["road"].to_pylist() == [7001, 7005, 7005]
    assert found["status"].to_pylist() == ["ok"] * 3


def test_a_default_is_named_where_an_unused_column_could_have_served(samples):
    hits = flat([entry([0, 1, 2, 3], trigger=1), entry([0, 1, 2, 3], trigger=2)])
    assert warns(run("triplets", hits, detector=TELESCOPE), "one event", '"trigger"')
    for choice, events in [("trigger", 2), (None, 1)]:
        report = run("triplets", hits, detector=TELESCOPE, columns={"event": choice})
        assert (report.summary["events"], report.warnings) == (events, [])
    table = samples.table("fit").rename_columns({"cov_yy": "err_y", "cov_zz": "err_z"})
    assert warns(run("fit", table), "resolution", '"err_y"')
    table = samples.table("fit").rename_columns({"cov_yz": "corr"})
    assert warns(run("fit", table), "not correlated", '"corr"')


def test_a_column_without_a_name_may_be_the_event(tmp_path):
    path = text(tmp_path, ["7,802,3.3,0,0", "8,802,3.3,0,0"])
    assert warns(run("tracks", path, columns="layer=2,x=3,y=4,z=5"), "one event", '"column_1"')


@pytest.mark.parametrize("pair", [("event", "evt"), ("X", "x"), ("trackID", "particle_id")])
def test_two_candidates_for_one_role_are_an_error(pair):
    hits = flat([entry([0, 1, 2, 3], event=1)])
    hits[list(pair)] = 1
    with pytest.raises(ValueError, match="could both be"):
        run("triplets", hits, detector=TELESCOPE)


def test_two_candidates_are_an_error_in_every_format_of_clouds(tmp_path):
    pq.write_table(pa.table({name: [1.0] for name in "xyzX"}), tmp_path / "in.parquet")
    ply = ["ply", "format ascii 1.0", "element vertex 1", *(f"property float {n}" for n in "xyzX")]
    for path in [
        tmp_path / "in.parquet",
        text(tmp_path, ["x,y,z,X", "1,2,3,4"]),
        text(tmp_path, [*ply, "end_header", "1 2 3 4"], "in.ply"),
        text(tmp_path, ["FIELDS x y z X", "POINTS 1", "DATA ascii", "1 2 3 4"], "in.pcd"),
    ]:
        with pytest.raises(ValueError, match='"x" and "X", could both be `x`'):
            hitcube.read_points(path)
        assert hitcube.read_points(path, columns={"x": 4})[0, 0] in (1, 4)


@pytest.mark.parametrize(
    "lines",
    [
        ["Easting,Northing,Elevation", *rows("{x},{y},{z}")],
        ["x,y,z", "m,m,m", *rows("{x},{y},{z}")],
        ["//X Y Z", "60", *rows()],
        ['"x" "y" "z"', *rows('"{n}" {x} {y} {z}')],
        ["Point ID\tEast\tNorth\tHeight\tCode", *rows("{n}\t{x}\t{y}\t{z}")],
        ["25", *rows()[:25], "35", *rows()[25:]],
        ["Fields north of the road", "Data taken at night", "x y z", *rows()],
        ['{"source": "daq"}', "x y z", *rows()],
    ],
    ids=["survey", "units", "count", "R", "short rows", "two scans", "like PCD", "like JSON"],
)
def test_tables_of_other_programs_are_read(tmp_path, lines):
    assert np.array_equal(read(text(tmp_path, lines))[0], POINTS)


def test_a_count_that_the_rows_do_not_reach_is_named(tmp_path):
    assert warns(read(text(tmp_path, ["60", *rows()[:40]]))[1], "counts 60 points, and 40 follow")
    with pytest.raises(ValueError, match="line 42: the row has 1 cell"):
        read(text(tmp_path, ["60", *rows()[:40], "4840"]))


def test_no_row_is_taken_for_a_title(tmp_path):
    points, _ = read(text(tmp_path, ["1,2,", "4,5,6", "7,8,9", "4,6,6", "1,1,1"]))
    assert len(points) == 5 and np.isnan(points[0, 2])
    for first, message in [("1,2,oops", 'line 1: `z` is "oops"'), ("1,2", "line 1: the row has 2")]:
        with pytest.raises(ValueError, match=message):
            read(text(tmp_path, [first, "4,5,6"]))


@pytest.mark.parametrize(
    ("lines", "doubt"),
    [
        (rows("{n},{x},{y},{z},GND"), "only whole numbers"),
        ([row.replace(".", ",") for row in rows("{x},{y},{z}")], "decimal comma"),
        (rows("{n}.5 {x} {y} {z}"), "as a time does"),
        (rows("1700000000.5 {x} {y} {z}"), "as a time is"),
        (["0,1,2", *rows("{x},{y},{z}")], "pandas"),
        (["Point ID E N H", *rows("{n} {x} {y} {z}")], "line 1 may be a header"),
    ],
)
def test_a_doubtful_reading_by_position_gets_a_warning(tmp_path, lines, doubt):
    assert warns(read(text(tmp_path, lines))[1], "by their positions", doubt)


def test_positions_settle_a_table_without_a_header(tmp_path):
    path = text(tmp_path, rows("{n},{x},{y},{z},GND"))
    points, report = read(path, columns="x=2,y=3,z=4")
    assert np.array_equal(points, POINTS) and report.warnings == []
    assert read(text(tmp_path, rows()))[1].warnings == []


def test_a_format_is_known_by_its_content(samples, tmp_path):
    pa.csv.write_csv(samples.table("fit"), tmp_path / "event1-hits.csv")
    assert run("fit", tmp_path / "event1-hits.csv").summary["roads"] == len(samples.expected("fit"))
    for name in ("hits.json", "hits.dat", "hits.parquet"):
        flat([entry([0, 1, 2, 3], event=1)]).to_csv(tmp_path / name)
        assert len(hitcube.triplets(tmp_path / name, detector=TELESCOPE)) == 1
    for name in ("in.las", "in.ply", "in.pcd"):
        assert np.array_equal(hitcube.read_points(text(tmp_path, rows(), name)), POINTS)
    with uproot.recreate(tmp_path / "run.csv") as file:
        file["hits"] = {"x": np.zeros(3)}
    for stage in SIMULATIONS:
        with pytest.raises(ValueError, match="ROOT file.*uproot"):
            run(stage, tmp_path / "run.csv")


def piped(data, *arguments):
    program = Path(sys.executable).with_name("hitcube")
    done = subprocess.run(
        [program, *arguments, "--json"], input=data, capture_output=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) | {"wall_s": 0}


@pytest.mark.parametrize("stage", SIMULATIONS)
def test_a_dash_is_the_standard_input(samples, stage):
    path = samples.path(stage)
    assert piped(gzip.compress(path.read_bytes()), stage, "-") == piped(b"", stage, path)


def test_trackml_is_known_in_a_pipe():
    hits = b"hit_id,x,y,z,volume_id,layer_id,module_id\n1,32,0,0,8,2,1\n"
    assert piped(hits, "tracks", "-")["columns"]["volume_id"] == "volume_id"


def test_files_of_a_folder_that_are_passed_over_are_named(tmp_path):
    for name in ("a.csv", "b.txt"):
        flat([entry([0, 1, 2, 3], event=1)]).to_csv(tmp_path / name)
    assert warns(run("triplets", tmp_path, detector=TELESCOPE), "passed over 1 file", "b.txt")


def test_a_duration_keeps_its_unit(tmp_path):
    hits = pa.table({"tube": [1], "time": pa.array([5], pa.duration("us"))})
    pq.write_table(hits, tmp_path / "hits.parquet")
    with pytest.raises(ValueError, match="`time` is in us, and must be in ns"):
        hitcube.straws(tmp_path / "hits.parquet")


def test_a_small_file_of_vast_lists_is_refused_unread(tmp_path):
    lists = pa.ListArray.from_arrays([0, 4_000_001], np.zeros(4_000_001, "i1"))
    pq.write_table(pa.table(dict.fromkeys(["module", *"xyz"], lists)), tmp_path / "hits.parquet")
    with pytest.raises(ValueError, match="more than 4000000 items each"):
        hitcube.triplets(tmp_path / "hits.parquet")
