"""Clouds whose coordinates or counts are not what they seem, and odd files that others read."""

import decimal
import struct

import laspy
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import run, warns
from laspy.vlrs.known import WktCoordinateSystemVlr
from other_programs import GRID, new_las, read, records, write_pcd, write_ply

import hitcube

UTM = np.array([512_345.61, 5_412_345.67, 300])
PLY = "ply\nformat ascii 1.0\nelement vertex 400\n{}end_header\n"
XYZ = "".join(f"property float {axis}\n" for axis in "xyz")
PCD = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS 400\nDATA ascii\n"


def lines(points, end="\n"):
    return "".join(f"{x:.3f} {y:.3f} {z:.3f}{end}" for x, y, z in points)


def normals(report):
    return np.column_stack([report.results[name] for name in ("nx", "ny", "nz")])


def saved(cloud, path):
    cloud.write(path)
    return path


def patched(path, at, form, *values):
    data = bytearray(path.read_bytes())
    struct.pack_into(form, data, at, *values)
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("header", [PCD, PLY.format(XYZ), PLY.format(XYZ.replace("float", "int"))])
def test_digits_in_text_are_kept_whatever_the_type(tmp_path, header):
    slope = 0.4 * GRID + np.outer(GRID @ [0.12, 0.16, 0], [0, 0, 1]) + UTM
    (tmp_path / "in").write_text(header + lines(slope))
    report = run("tensor", tmp_path / "in", radius=0.35, output=tmp_path / "out.csv")
    assert np.allclose(normals(report), np.array([-0.3, -0.4, 1]) / np.sqrt(1.25), atol=1e-4)
    assert read(tmp_path / "out.csv")["y"] == slope[:, 1].round(3).tolist()


def test_a_coarse_step_gets_a_warning(tmp_path):
    points = np.random.default_rng(2).uniform(0, 1, (2000, 3)) * [10, 10, 0.1] + UTM
    path = write_ply(tmp_path / "in.ply", records(points))
    for data in (path, points.astype("f4"), points.astype("f4").astype("f8")):
        for search in ({"radius": 1}, {"knn": 20}, {}):
            assert warns(run("tensor", data, **search), "y is stored in steps of 0.5")
    assert run("tensor", points, radius=1).warnings == []
    assert run("tensor", (points - UTM).astype("f4"), knn=20).warnings == []
    path = saved(new_las((points - UTM) / 250), tmp_path / "in.las")
    assert warns(run("tensor", path, radius=0.004), "steps of 0.001")


def test_text_with_too_few_digits_gets_it_too_and_a_raster_does_not(tmp_path):
    points = np.random.default_rng(2).uniform(0, 1, (2000, 3)) * [30, 30, 0.1] + UTM
    for form, step in [("%g", "y is stored in steps of 10,"), ("%.0f", "steps of 1,")]:
        np.savetxt(tmp_path / "in.xyz", points, form)
        assert warns(run("tensor", tmp_path / "in.xyz", radius=2), step)
    raster = 4 * GRID + UTM.round() + [0.5, 0.5, 0] + points[:400] * [0, 0, 1]
    assert run("tensor", raster, knn=20).warnings == []


@pytest.mark.parametrize("marks", [("False", "True"), ("", "1")])
def test_withheld_points_of_text_stay_so_in_las(tmp_path, marks):
    rows = "".join(f"{x},{y},{z},{marks[int(x == 0)]}\n" for x, y, z in GRID)
    (tmp_path / "in.csv").write_text("x,y,z,withheld\n" + rows)
    assert run("tensor", tmp_path / "in.csv", output=tmp_path / "out.las").summary["left_out"] == 20
    assert read(tmp_path / "out.las")["withheld"] == [1] * 20 + [0] * 380


def test_points_that_are_withheld_are_no_ones_neighbours(tmp_path):
    points = np.concatenate([GRID, GRID[:100] + [0, 0, 0.5]])
    cloud = new_las(points, withheld=(points[:, 2] > 0).astype("u1"))
    run("tensor", saved(cloud, tmp_path / "in.las"), output=tmp_path / "copy.parquet")
    copy = tmp_path / "copy.parquet"
    for data in (tmp_path / "in.las", cloud, copy, pq.read_table(copy)):
        found = normals(run("tensor", data, radius=1))
        assert (found[:400] == [0, 0, 1]).all() and np.isnan(found[400:]).all()
    run("tensor", copy, output=tmp_path / "back.las")
    assert read(tmp_path / "back.las")["z"] == points[:, 2].tolist()
    kept = run("tensor", tmp_path / "in.las", radius=1, columns="withheld=")
    assert kept.summary["left_out"] == 0
    cloud.classification[:7] = 7
    kept = run("tensor", cloud, radius=1, columns="withheld=", exclude_classes=[7])
    assert kept.summary["left_out"] == 7


def test_a_blank_among_flags_is_not_withheld(tmp_path):
    (tmp_path / "in").write_text("x,y,z,withheld\n0,0,0,True\n1,0,0,\n2,0,0,False\n")
    assert run("tensor", tmp_path / "in", radius=1).summary["left_out"] == 1


def test_a_byte_order_mark_is_passed_over_under_a_bound_on_memory(tmp_path):
    path = write_ply(tmp_path / "in.ply", records(), text=True)
    text = path.read_text()
    for encoding in ("utf-8-sig", "utf-16"):
        path.write_text(text, encoding)
        report = run("tensor", path, radius=1, memory="1G", output=tmp_path / "out.ply")
        assert report.summary["points"] == 400


METRES = 'PROJCS["p",GEOGCS["g",UNIT["degree",0.01745]],UNIT["metre",1]]'


@pytest.mark.parametrize(
    ("wkt", "warning"),
    [
        (f'COMPD_CS["c",{METRES},VERT_CS["v",UNIT["metre",1],AXIS["H",UP]]]', None),
        (f'COMPD_CS["c",{METRES},VERT_CS["v",UNIT["US survey foot",0.3048006]]]', "0.3048 m"),
        (
            (
                'COMPOUNDCRS["c",PROJCRS["p",AXIS["E",east,LENGTHUNIT["metre",1]]],'
                'VERTCRS["v",AXIS["H",up,LENGTHUNIT["foot",0.3048]]]]'
            ),
            "0.3048 m",
        ),
        (f'COMPD_CS["c",{METRES},VERT_CS["v",UNIT["metre",1],AXIS["D",DOWN]]]', "depth"),
        ('GEODCRS["g",CS[Cartesian,3],LENGTHUNIT["metre",1]]', "geocentric"),
        ('GEODCRS["g",CS[ellipsoidal,2]]', "degrees"),
        ('PROJCS["p",UNIT["metre",1],AUTHORITY["EPSG","3857"]]', "Web Mercator"),
    ],
)
def test_a_system_without_one_unit_and_z_up_gets_a_warning(tmp_path, wkt, warning):
    cloud = new_las()
    cloud.vlrs.append(WktCoordinateSystemVlr(wkt))
    report = run("tensor", saved(cloud, tmp_path / "in.las"), radius=1)
    assert warns(report, warning) if warning else report.warnings == []


@pytest.mark.parametrize(
    ("key", "code", "warning"), [(4099, 9003, "0.3048 m"), (4096, 5715, "depth")]
)
def test_geotiff_keys_say_so_too_also_in_laspy(tmp_path, key, code, warning):
    cloud = new_las(point_format=1, version="1.2")
    keys = struct.pack("<12H", 1, 1, 0, 2, 3076, 0, 1, 9001, key, 0, 1, code)
    cloud.vlrs.append(laspy.VLR("LASF_Projection", 34735, record_data=keys))
    assert warns(run("tensor", saved(cloud, tmp_path / "in.las"), radius=1), warning)
    with pytest.warns(UserWarning, match=warning):
        hitcube.tensor(laspy.read(tmp_path / "in.las"), radius=1)


def test_a_mesh_in_off_is_named(tmp_path):
    (tmp_path / "in").write_text("OFF\n400 0 0\n" + lines(GRID))
    with pytest.raises(ValueError, match="mesh in OFF"):
        hitcube.read_points(tmp_path / "in")


def test_a_far_viewpoint_gets_a_warning_and_a_files_own_a_hint(tmp_path):
    assert warns(run("tensor", GRID + UTM, radius=1, viewpoint=[0, 0, 500]), "5.44e6 away")
    assert run("tensor", GRID + UTM, radius=1, viewpoint=UTM + [0, 0, 5000]).warnings == []
    (tmp_path / "in.pcd").write_text("VIEWPOINT 0 0 -2 1 0 0 0\n" + PCD + lines(GRID))
    assert warns(run("tensor", tmp_path / "in.pcd", radius=1), 'viewpoint="file"')
    report = run("tensor", tmp_path / "in.pcd", radius=1, viewpoint="file")
    assert (normals(report) == [0, 0, -1]).all() and report.warnings == []


def test_the_order_of_a_sweep_changes_neither_its_radius_nor_its_picture(tmp_path):
    angles, sizes = np.arange(49_152) * 1e-4, np.tile([1, 100], 24_576)
    sweep = np.column_stack([sizes * np.cos(angles), sizes * np.sin(angles), 0 * angles])
    found = []
    for points in (sweep, sweep[::-1]):
        report = run("tensor", points, plot=tmp_path / "out.png", fields=["neighbours"])
        found.append((report.summary["radius"], (tmp_path / "out.png").read_bytes()))
    assert found[0] == found[1]


@pytest.mark.parametrize("name", ["in.las", "in.laz"])
@pytest.mark.parametrize("point_format", [1, 6])
def test_counts_that_contradict_are_treated_alike(tmp_path, name, point_format):
    path = saved(new_las(point_format=point_format), tmp_path / name)
    for count, message in [(250, "but the file holds more"), (600, "600")]:
        with pytest.raises(ValueError, match=message):
            hitcube.read_points(patched(patched(path, 107, "<I", 0), 247, "<Q", count))
    patched(patched(path, 107, "<I", 250), 247, "<Q", 400)
    assert warns(run("tensor", path, radius=1), "400 points", "250")


@pytest.mark.parametrize("point_format", [1, 6])
def test_laz_is_read_without_its_table_of_chunks(tmp_path, point_format):
    points = np.tile(GRID, (130, 1)) + np.repeat(np.arange(130), 400)[:, None] * [0, 0, 2]
    path = saved(new_las(points, point_format), tmp_path / "in.laz")
    (start,) = struct.unpack_from("<I", path.read_bytes(), 96)
    (table,) = struct.unpack_from("<Q", path.read_bytes(), start)
    data = patched(path, start, "<Q", start).read_bytes()
    path.write_bytes(data[:table])
    with pytest.warns(UserWarning, match="table of chunks is missing"):
        assert np.array_equal(hitcube.read_points(path), points)
    path.write_bytes(data[: table - 5])
    with pytest.raises(ValueError, match="truncated"):
        hitcube.read_points(path)


def test_las_15_stays_itself(tmp_path):
    path = saved(new_las(version="1.5"), tmp_path / "in.las")
    run("tensor", path, radius=1, output=tmp_path / "out.laz")
    cloud = laspy.read(tmp_path / "out.laz")
    assert cloud.header.version == "1.5" and (cloud.nz == 1).all() and (cloud.xyz == GRID).all()


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "lz4", "zstd"])
def test_parquet_is_read_in_every_codec(tmp_path, codec):
    pq.write_table(pa.table(list(GRID.T), list("xyz")), tmp_path / "in", compression=codec)
    assert np.array_equal(hitcube.read_points(tmp_path / "in"), GRID)


def test_parquet_may_have_decimals_and_units(tmp_path):
    decimals = [[decimal.Decimal(f"{it:.3f}") for it in axis] for axis in (GRID + UTM).T]
    table = pa.table(decimals, ["x (m)", "y (m)", "z (m)"])
    pq.write_table(table, tmp_path / "in")
    assert np.array_equal(hitcube.read_points(tmp_path / "in"), (GRID + UTM).round(3))
    assert (normals(run("tensor", table, radius=1)) == [0, 0, 1]).all()
    report = run("tensor", tmp_path / "in", radius=1, output=tmp_path / "out.csv")
    assert warns(report, "without their unit, m")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(
    "text",
    [
        PLY.format(XYZ) + lines(GRID),
        PLY.format(XYZ + "property uchar red\n") + lines(GRID, "\n9\n"),
        PCD + lines(GRID),
        "# .PCD v.5\nCOLUMNS x y z\nPOINTS 400\nDATA ascii\n" + lines(GRID),
        "x y z\n" + lines(GRID),
    ],
    ids=["ply", "wrapped rows", "pcd", "no size", "table"],
)
def test_text_is_read_with_any_line_ending(tmp_path, text, end):
    (tmp_path / "in").write_bytes(text.replace("\n", end).encode())
    assert np.array_equal(hitcube.read_points(tmp_path / "in"), GRID)


@pytest.mark.parametrize("header", [PCD, PLY.format(XYZ), "x y z\n"])
def test_nan_may_be_spelt_as_on_windows(tmp_path, header):
    (tmp_path / "in").write_text(header + "-nan(ind) 1.#QNAN -1.#IND00\n" + lines(GRID[1:]))
    points = hitcube.read_points(tmp_path / "in")
    assert np.isnan(points[0]).all() and np.array_equal(points[1:], GRID[1:])


@pytest.mark.parametrize("write", [write_ply, write_pcd])
@pytest.mark.parametrize("memory", [None, "1M"])
def test_padding_may_follow_the_points_and_more_points_may_not(tmp_path, write, memory):
    path, options = write(tmp_path / "in", records()), {"output": tmp_path / "out.ply"}
    data = path.read_bytes()
    path.write_bytes(data + bytes(500))
    assert run("tensor", path, memory=memory, **options).summary["points"] == 400
    path.write_bytes(data + data[-12:])
    with pytest.raises(ValueError, match="is a count too small"):
        run("tensor", path, memory=memory, **options)
