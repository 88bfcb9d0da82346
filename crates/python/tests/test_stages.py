"""Each stage gives the command's results, from whatever kind of table."""

import awkward as ak
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import uproot
from conftest import MATCHES, TABLE_STAGES, assert_same, command

import hitcube


def columns_of(table):
    return {name: table[name].to_numpy() for name in table.column_names}


def widened(table):
    wide = {pa.float32(): ">f8", pa.int64(): np.float64}
    return {
        name.upper(): table[name].to_numpy().astype(wide.get(table[name].type, np.float64))
        for name in table.column_names
    }


KINDS = {
    "pyarrow": lambda table: table,
    "chunks": lambda table: pa.Table.from_batches(table.to_batches(1000)),
    "reader": lambda table: table.to_reader(),
    "dict": columns_of,
    "other types": widened,
    "structured": lambda table: table.to_pandas().to_records(index=False),
    "pandas": lambda table: table.to_pandas(),
    "pandas with an index": lambda table: table.to_pandas().set_index(table.column_names[0]),
    "polars": pl.from_arrow,
    "awkward": ak.from_arrow,
}


@pytest.mark.parametrize("stage", TABLE_STAGES)
def test_a_path_gives_the_commands_table(samples, stage):
    assert_same(getattr(hitcube, stage)(samples.path(stage)), samples.expected(stage))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("stage", TABLE_STAGES)
def test_every_kind_of_table_gives_the_commands(samples, stage, kind):
    found = getattr(hitcube, stage)(KINDS[kind](samples.table(stage)))
    assert_same(found, samples.expected(stage))


@pytest.mark.parametrize("kind", ["path", "array", "columns first", *KINDS])
def test_a_cloud_gives_the_commands_fields(samples, kind):
    table = samples.table("tensor")
    axes = np.array([table[axis].to_numpy() for axis in "xyz"])
    special = {"path": samples.path("tensor"), "array": axes.T.copy(), "columns first": axes.T}
    features = hitcube.tensor(
        special[kind] if kind in special else KINDS[kind](table), fields="all"
    )
    expected = samples.expected("tensor", "--fields all")
    assert list(features) == expected.column_names[table.num_columns :]
    for name, values in features.items():
        np.testing.assert_array_equal(values, expected[name].to_numpy(), name)
    assert 25 < features["neighbours"].mean() < 40 and features.radius > 0


@pytest.mark.parametrize(
    ("stage", "flags", "settings"),
    [
        ("triplets", "--method original", {"method": "original"}),
        ("straws", "--preset plain", {"preset": "plain"}),
        ("doublets", "--pt-cut 2 --fields all", {"pt_cut": np.float32(2), "fields": ["all"]}),
        ("fit", "--bz 4 --precision f64", {"bz": 4, "precision": "f64"}),
        ("fit", "--states perigee", {"states": ["perigee"]}),
    ],
)
def test_settings_are_those_of_the_commands_config(samples, tmp_path, stage, flags, settings):
    run, expected = getattr(hitcube, stage), samples.expected(stage, flags)
    assert_same(run(samples.table(stage), **settings), expected)
    config = tmp_path / "config.toml"
    config.write_text(command(stage, *flags.split(), "--print-config").stdout)
    assert_same(run(samples.table(stage), config=config), expected)


def test_tracks_takes_a_detector_by_name_and_trackmls_table(samples, tmp_path):
    hits, expected = samples.table("tracks"), samples.expected("tracks")
    found = hitcube.tracks(hits, detector="trackml", vertices=tmp_path / "vertices.parquet")
    assert_same(found, expected)
    vertices = pq.read_table(tmp_path / "vertices.parquet")
    assert pc.sum(vertices["tracks"]).as_py() == (found["vertex"].to_numpy() >= 0).sum() > 0

    own = columns_of(hits.filter(pc.field("event") == 0))
    event = {name: 10.0 * own[name].astype(float) for name in "xyz"}
    event |= {"volume_id": own["layer"] // 100, "layer_id": own["layer"] % 100}
    event["hit_id"] = np.arange(len(own["x"]))
    backwards = {name: values[::-1] for name, values in event.items()}
    assert_same(hitcube.tracks(backwards), expected.filter(pc.field("event") == 0))
    with pytest.raises(ValueError, match="the hits: row 0: the detector has no layer"):
        hitcube.tracks(hits, detector="its2")


def test_keywords_win_over_the_config_key_by_key(samples):
    hits, config = samples.table("straws"), {"selection": {"road_width": 0.3, "clone_share": 0.9}}
    merged = hitcube.straws(hits, config=config, selection={"road_width": 0.6})
    assert_same(merged, hitcube.straws(hits, selection={"road_width": 0.6, "clone_share": 0.9}))
    assert len(merged) != len(hitcube.straws(hits, selection={"road_width": 0.6}))


@pytest.mark.parametrize("stage", ["triplets", "doublets", "fit"])
def test_shuffled_rows_and_ids_are_named_as_the_command_does(samples, tmp_path, stage):
    table = samples.table(stage)
    order = np.random.default_rng(1).permutation(len(table))
    for shuffled in [table.take(order), table.take(order).append_column("hit_id", [order * 3])]:
        pq.write_table(shuffled, tmp_path / "in.parquet")
        command(stage, tmp_path / "in.parquet", "-o", tmp_path / "out.parquet")
        expected = pq.read_table(tmp_path / "out.parquet")
        assert_same(getattr(hitcube, stage)(shuffled, truth=True), expected)
        plain = expected.select([name for name in expected.column_names if name not in MATCHES])
        assert_same(getattr(hitcube, stage)(shuffled), plain)


def test_events_of_lists_come_from_root_files(samples, tmp_path):
    table = samples.table("triplets")
    counts = pc.value_counts(table["event"]).field("counts").to_numpy()
    branches = {name: ak.unflatten(table[name].to_numpy(), counts) for name in ["module", *"xyz"]}
    with uproot.recreate(tmp_path / "run.root") as file:
        file["hits"] = branches | {"vertices": ak.unflatten(np.arange(12.0), 1)}
    with uproot.open(tmp_path / "run.root") as file:
        assert_same(hitcube.triplets(file["hits"].arrays()), samples.expected("triplets"))


@pytest.mark.filterwarnings("ignore:there is no score")
def test_straws_ignores_doubtful_columns_that_it_does_not_need(samples):
    hits = columns_of(samples.table("straws"))
    hits |= {"isochrone [mm]": hits["true_x"], "Event": hits["event"]}
    assert_same(hitcube.straws(hits), samples.expected("straws"))


@pytest.mark.parametrize("call", [hitcube.fit, lambda *a, **k: hitcube.run("fit", *a, **k)])
def test_trackml_options_mean_the_same_in_every_call(samples, call, tmp_path):
    tracks = samples.path("fit")
    with pytest.raises(FileNotFoundError):
        call(tracks, trackml={"candidates": tmp_path / "absent.csv"})
    # This error comes after the options have been accepted.
    with pytest.raises(ValueError, match="no TrackML event"):
        call(tracks, trackml={"max_tgl": float("inf"), "min_hits": None})


def test_geometries_may_be_tables_or_files_that_change(samples, tmp_path):
    tubes = tmp_path / "tubes.parquet"
    command("simulate", "straws", "--events", 1, "-o", tmp_path / "h.csv", "--write-tubes", tubes)
    hits, table = samples.table("straws"), pq.read_table(tubes)
    for given in [tubes, table.to_pandas()]:
        assert_same(hitcube.straws(hits, tubes=given), samples.expected("straws"))
    pq.write_table(table.filter(pc.field("sector_id") != 0), tubes)
    with pytest.raises(ValueError, match="is not in the detector"):
        hitcube.straws(hits, tubes=tubes)

    z = np.array([100.0, 120.0, 140.0])
    hits = {"event": [5, 5, 5], "module": [0, 1, 2], "x": z / 10, "y": z / 20, "z": z}
    tracks = hitcube.triplets(hits, detector={"module_z": z, "modules_per_station": 1})
    assert tracks.select(["hits", "event_id"]).to_pylist() == [{"hits": [2, 1, 0], "event_id": 5}]


def test_a_cloud_is_written_again_and_may_have_a_halo(samples, tmp_path):
    path = samples.path("tensor")
    whole = hitcube.tensor(path, radius=1, precision="f16", output=tmp_path / "out.parquet")
    assert whole["nz"].dtype == np.float16
    written = pq.read_table(tmp_path / "out.parquet")
    np.testing.assert_array_equal(written["neighbours"], whole["neighbours"])
    points = hitcube.read_points(path)
    part = hitcube.tensor(points[:500], halo=points[500:], radius=1, fields=[])
    np.testing.assert_array_equal(part.pop("neighbours"), whole["neighbours"][:500])
    assert not part
    with pytest.raises(ValueError, match="this run reads that file"):
        hitcube.tensor(path, output=path)


@pytest.mark.parametrize("stage", TABLE_STAGES)
def test_no_rows_give_an_empty_table_with_its_columns(samples, stage):
    found = getattr(hitcube, stage)(samples.table(stage).slice(0, 0))
    assert (len(found), found.column_names) == (0, samples.expected(stage).column_names)


def test_no_points_give_empty_arrays():
    assert hitcube.tensor([])["nx"].shape == (0,)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_hits_in_mm_get_a_warning(samples):
    for stage, message in [("doublets", "must be in cm"), ("fit", "`detector` describes")]:
        columns = columns_of(samples.table(stage))
        with pytest.warns(UserWarning, match=message):
            getattr(hitcube, stage)(columns | {axis: 10 * columns[axis] for axis in "xyz"})
