"""Stages that are built once, and tables in place of the paths of geometries."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from conftest import TABLE_STAGES, assert_same

import hitcube


@pytest.mark.parametrize("name", TABLE_STAGES)
def test_threads_share_a_stage_and_get_the_commands_results(samples, name):
    stage, table = hitcube.Stage(name), samples.table(name)
    with ThreadPoolExecutor(3) as threads:
        for found in threads.map(stage, [table, samples.path(name), table]):
            assert_same(found, samples.expected(name))
    assert_same(stage.run(table).results, samples.expected(name, truth=True))
    assert_same(pa.concat_tables(stage.stream(table)), samples.expected(name, truth=True))


def test_a_stage_of_clouds_takes_each_form(samples):
    stage, path = hitcube.Stage(hitcube.tensor, knn=[6, 9]), samples.path("tensor")
    expected = hitcube.tensor(path, knn=[6, 9])
    for cloud in (path, hitcube.read_points(path), samples.table("tensor")):
        np.testing.assert_equal(dict(stage(cloud)), dict(expected))


def test_settings_are_checked_and_read_once(samples, tmp_path):
    with pytest.raises(ValueError, match="radius"):
        hitcube.Stage("tensor", radius=-1)
    config = tmp_path / "config.toml"
    config.write_text("pt_cut = 2.0")
    stage = hitcube.Stage("doublets", config=config)
    config.unlink()
    assert_same(stage(samples.table("doublets")), samples.expected("doublets", "--pt-cut 2"))


def test_a_stage_keeps_further_tables_for_its_report(samples):
    report = hitcube.Stage("triplets", vertices=True).run(samples.table("triplets"))
    assert_same(
        report.vertices, hitcube.run("triplets", samples.table("triplets"), vertices=True).vertices
    )


def test_a_field_map_may_be_a_table(samples, tmp_path):
    r, z = (it.ravel() for it in np.meshgrid([0.0, 60, 120], [-320.0, 0, 320]))
    field, hits = (
        pa.table({"r": r, "z": z, "bz": 18 - abs(z) / 100, "br": 0 * r}),
        samples.table("tracks"),
    )
    pyarrow.csv.write_csv(field, tmp_path / "field.csv")
    found = hitcube.tracks(hits, field_map=field)
    assert_same(found, hitcube.tracks(hits, field_map=tmp_path / "field.csv"))
    assert found["qop"] != samples.expected("tracks")["qop"]


def test_stacked_modules_may_be_a_table(tmp_path):
    modules = tmp_path / "modules.parquet"
    hits = hitcube.simulate("doublets", events=1, collisions=5, write_modules=modules)
    found = hitcube.tracks(hits, geometry=pq.read_table(modules))
    assert_same(found, hitcube.tracks(hits, geometry=modules))


def test_trackmls_candidates_and_modules_may_be_tables(tmp_path):
    radii, ones = np.array([32.0, 72.0, 116.0, 172.0]), np.ones(4, int)
    angles = np.arcsin(radii / 4000)
    cos, sin = np.cos(angles), np.sin(angles)
    ids = {"volume_id": 8 * ones, "layer_id": [2, 4, 6, 8], "module_id": ones}
    hits = {"hit_id": [1, 2, 3, 4], "x": radii * cos, "y": radii * sin, "z": radii / 2, **ids}
    planes = {"rot_xw": cos, "rot_yw": sin}
    tables = {"candidates": {"hit_id": hits["hit_id"], "track_id": ones}, "modules": ids | planes}
    for name, table in {"event000000001-hits": hits, **tables}.items():
        pyarrow.csv.write_csv(pa.table(table), tmp_path / f"{name}.csv")
    event = tmp_path / "event000000001-hits.csv"
    expected = hitcube.fit(event, trackml={name: tmp_path / f"{name}.csv" for name in tables})
    assert expected["status"].to_pylist() == ["ok"]
    assert_same(hitcube.fit(event, trackml=tables), expected)
    assert_same(hitcube.Stage("fit", trackml=tables)(event), expected)


@pytest.mark.parametrize("rows", [0, 1])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in TABLE_STAGES),
        ("triplets", {"outliers": 9, "vertices": {"find": True}}),
        ("fit", {"outliers": 9}),
        ("doublets", {"fields": "all"}),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_a_quiet_event_has_the_columns_of_any_other(samples, name, settings, rows):
    stage, table = hitcube.Stage(name, **settings), samples.table(name)
    assert stage(table[:rows]).schema == stage(table).schema


def test_no_points_have_lists_too():
    assert hitcube.tensor([], knn=4, lists=True).indices.shape == (0, 4)


def test_a_geometry_may_have_stray_entries(samples, tmp_path):
    hitcube.simulate("doublets", events=1, collisions=1, write_modules=tmp_path / "modules.parquet")
    geometry = {"name": "mine", **pq.read_table(tmp_path / "modules.parquet").to_pydict()}
    assert len(hitcube.doublets(samples.table("doublets"), geometry=geometry)) == len(
        samples.expected("doublets")
    )
