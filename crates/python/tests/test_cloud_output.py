"""What other programs read in the clouds that hitcube writes."""

import datetime
import uuid

import laspy
import numpy as np
import pandas as pd
import plyfile
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import run, warns
from other_programs import (
    FORMATS,
    GRID,
    first_point_by_pdal,
    new_las,
    read,
    records,
    write_pcd,
    write_ply,
)

RED = {"red": np.uint8(255), "green": np.uint8(128), "blue": np.uint8(0)}


def convert(source, name, **options):
    """The path of the output, and the report."""
    output = source.with_name(name)
    return output, run("tensor", source, radius=1, output=output, **options)


def saved(cloud, folder, name="in.las"):
    cloud.write(folder / name)
    return folder / name


def table_of(folder, **columns):
    rows = len(next(iter(columns.values())))
    pq.write_table(pa.table(dict(zip("xyz", GRID[:rows].T, strict=True)) | columns), folder / "in")
    return folder / "in"


@pytest.mark.parametrize("extension", FORMATS)
def test_other_readers_find_the_points_and_the_new_fields(tmp_path, extension):
    output, report = convert(saved(new_las(intensity=7), tmp_path), f"out.{extension}")
    found = read(output)
    assert np.array_equal(np.transpose([found[axis] for axis in "xyz"]), GRID)
    assert found["intensity"] == [7] * 400 and found.get("nz", found.get("normal_z")) == [1] * 400
    assert found["neighbours"] == report.results["neighbours"].tolist()


@pytest.mark.parametrize("extension", ["las", "laz", "ply", "pcd", "csv", "txt"])
def test_pdal_finds_them(tmp_path, extension):
    source = saved(new_las(GRID + [1, 2, 3], intensity=7), tmp_path)
    point = first_point_by_pdal(convert(source, f"out.{extension}")[0])
    names = ["x", "y", "z", "intensity", "normalz", "neighbours"]
    assert [point[name] for name in names] == [1, 2, 3, 7, 1, 17]


def test_an_old_las_gets_a_hint_for_pdal(tmp_path):
    output, report = convert(saved(new_las(point_format=1, version="1.2"), tmp_path), "out.las")
    assert warns(report, "PDAL", "use_eb_vlr")
    assert first_point_by_pdal(output, "--readers.las.use_eb_vlr=true")["normalz"] == 1


def test_names_that_pdal_refuses_are_named(tmp_path):
    source = saved(new_las(), tmp_path)
    report = run("tensor", source, radius=[1, 1.5], output=tmp_path / "out.ply")
    assert warns(report, "PDAL", "`neighbours_r1.5`", ".laz")
    assert run("tensor", source, radius=[1, 1.5], output=tmp_path / "out.laz").warnings == []
    assert first_point_by_pdal(tmp_path / "out.laz")["nz_r1_5"] == 1


@pytest.mark.parametrize("point_format", range(11))
def test_laszip_reads_every_point_format(tmp_path, point_format):
    cloud, random = new_las(point_format=point_format), np.random.default_rng(point_format)
    for name in list(cloud.point_format.dimension_names)[3:]:
        bits = cloud.point_format.dimension_by_name(name).num_bits
        cloud[name] = random.integers(0, 2 ** min(bits, 15), len(GRID))
    expected = read(saved(cloud, tmp_path))
    found = read(convert(tmp_path / "in.las", "out.laz")[0])
    assert {name: found[name] for name in expected} == expected


def test_a_name_that_promises_copc_is_refused(tmp_path):
    with pytest.raises(ValueError, match="promises COPC"):
        convert(saved(new_las(), tmp_path), "out.copc.laz")
    (tmp_path / "tiles").mkdir()
    run("tensor", [saved(new_las(), tmp_path, "a.copc.laz")], output=tmp_path / "tiles")
    assert [path.name for path in (tmp_path / "tiles").iterdir()] == ["a.laz"]


@pytest.mark.parametrize("extension", FORMATS)
def test_old_normals_are_replaced_under_any_name(tmp_path, extension):
    old = {"NormalX": np.float64(1), "normal y": np.float32(1), "scalar_Nz": np.float32(0)}
    output, report = convert(saved(new_las(**old), tmp_path), f"out.{extension}")
    assert all(warns(report, f"`{name}` is replaced") for name in old)
    assert not old.keys() & read(output).keys()


def test_types_that_open3d_skips_are_avoided_or_named(tmp_path):
    source = saved(new_las(point_format=1, count=np.uint32(2**32 - 1)), tmp_path)
    header = convert(source, "out.ply")[0].read_bytes().split(b"end_header")[0].decode()
    kinds = {line.split()[1] for line in header.splitlines() if line.startswith("property")}
    assert kinds == {"uchar", "uint16", "int", "float", "double"}
    assert warns(convert(source, "out.pcd")[1], "Open3D")
    assert convert(write_ply(tmp_path / "in.ply", records()), "out.pcd")[1].warnings == []


def test_the_normals_of_a_pcd_have_the_type_of_its_points(tmp_path):
    for kind, precision, size in [
        ("f4", "f32", 4),
        ("f8", "f32", 8),
        ("f4", "f64", 8),
        ("i4", "f32", 8),
    ]:
        source = write_pcd(tmp_path / "in.pcd", records(kind=kind))
        head = convert(source, "out.pcd", precision=precision, fields=["normal"])[0].read_bytes()
        assert (
            f"SIZE {size} {size} {size} 4 {size} {size} {size}\nTYPE F F F U F F F".encode() in head
        )


def test_arrays_that_pdal_misreads_are_named(tmp_path):
    cloud = new_las()
    cloud.add_extra_dim(laspy.ExtraBytesParams("pair", "2f4"))
    assert warns(convert(saved(cloud, tmp_path), "out.pcd")[1], "PDAL misreads", "`pair`")
    assert warns(convert(table_of(tmp_path, some=[[1]]), "out.ply")[1], "PDAL refuses", "`some`")


def test_a_scan_angle_is_in_degrees(tmp_path):
    output, _ = convert(saved(new_las(scan_angle=2500), tmp_path), "out.csv")
    assert set(read(output)["scan_angle"]) == {15}
    output.write_text("x,y,z,scan_angle\n0,0,0,15\n1,0,0,-30\n")
    output, report = convert(output, "out.las")
    assert read(output)["scan_angle"] == [2500, -5000] and not warns(report, "scan_angle")
    assert warns(convert(table_of(tmp_path, ScanAngle=[10.0]), "out.las")[1], "0.006 degrees")
    found = read(convert(table_of(tmp_path, ScanAngleRank=[-15]), "out.las")[0])
    assert (found["scan_angle"], found["ScanAngleRank"]) == ([-2500], [-15])
    # As laspy gives it, and as the first release wrote it.
    output, report = convert(table_of(tmp_path, scan_angle=np.int16([150])), "out.las")
    assert read(output)["scan_angle"] == [150] and warns(report, "steps of 0.006")


def test_a_mark_of_no_data_never_becomes_a_value(tmp_path):
    cloud = new_las(GRID[:2])
    cloud.add_extra_dim(laspy.ExtraBytesParams("depth", "i2", no_data=[-9999]))
    cloud["depth"] = [-9999, 5]
    source = saved(cloud, tmp_path)
    assert read(convert(source, "out.parquet")[0])["depth"] == [None, 5]
    assert str(read(convert(source, "out.ply")[0])["depth"]) == "[nan, 5.0]"


def test_colours_keep_their_numbers_with_a_warning_or_are_scaled(tmp_path):
    def colour(source, name, **options):
        output, report = convert(source, name, **options)
        found = read(output)
        channels = [found[it][0] for it in ("red", "green", "blue", "rgb") if it in found]
        return channels, warns(report, "scale_colours")

    ply = write_ply(tmp_path / "in.ply", records(**RED))
    las = saved(new_las(point_format=7, red=65535, green=32896, blue=0), tmp_path)
    pcd = write_pcd(tmp_path / "in.pcd", records(rgb=np.uint32(0xFF8000).view("f4")))
    floats = write_ply(tmp_path / "f.ply", records(red=1.0, green=128 / 255, blue=0.0))
    assert colour(ply, "out.las") == ([255, 128, 0], True)
    assert colour(las, "out.ply") == ([65535, 32896, 0], True)
    assert colour(pcd, "out.ply") == ([0xFF8000], True)
    assert colour(las, "out.laz") == colour(las, "out.csv") == ([65535, 32896, 0], False)
    narrow = saved(new_las(point_format=7, **RED), tmp_path, "narrow.las")
    assert colour(narrow, "out.las") == ([255, 128, 0], False)
    for source in (ply, pcd, floats, narrow):
        assert colour(source, "out.las", scale_colours=True) == ([65535, 32896, 0], False)
    for source in (las, pcd, floats):
        assert colour(source, "out.ply", scale_colours=True) == ([255, 128, 0], False)
    for source in (ply, las):
        assert colour(source, "out.pcd", scale_colours=True) == ([0xFF8000], False)


def test_a_missing_colour_is_scaled_to_0(tmp_path):
    source = table_of(tmp_path, red=[None, 9], green=[9, 9], blue=[9, 9])
    output, report = convert(source, "out.las", scale_colours=True)
    assert read(output)["red"] == [0, 9 * 257] and warns(report, "missing become 0")


def test_pandas_index_and_arrows_types_survive_or_are_named(tmp_path):
    frame = pd.DataFrame(GRID[:3], pd.RangeIndex(1000, 1003, name="point_id"), list("xyz"))
    frame["kind"] = pd.Categorical(["a", "b", "a"])
    frame["took"] = pd.to_timedelta([1, 2, 3], "ms")
    frame["when"] = pd.date_range("2026-01-01", periods=3, tz="Europe/Zurich")
    frame["count"] = pd.array([1, None, 3], "Int32")
    frame.assign(nx=pd.array([1, 2, None], "Int64")).to_parquet(tmp_path / "in")
    output, _ = convert(tmp_path / "in", "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(output)[frame.columns], frame)
    report = convert(tmp_path / "in", "out.csv")[1]
    assert all(warns(report, f"`{name}`") for name in ("point_id", "took", "when"))

    columns = {
        "id": pa.array([uuid.UUID(int=5).bytes], pa.uuid()),
        "pair": pa.array([[1, 2]], pa.list_(pa.int8(), 2)),
        "day": pa.array([datetime.date(2026, 1, 2)]),
        "text": pa.array(["a"], pa.large_string()),
        "rank": pa.array(["low"]).cast(pa.dictionary(pa.int8(), pa.string(), ordered=True)),
    }
    output, report = convert(table_of(tmp_path, **columns), "out.parquet")
    kept = list(columns)[:-1]
    assert pq.read_table(output, columns=kept) == pq.read_table(tmp_path / "in", columns=kept)
    assert warns(report, "order of the categories of `rank`")


def test_nulls_inside_lists_stay_missing(tmp_path):
    source = table_of(tmp_path, marks=[[1, None, 3], None])
    output, report = convert(source, "out.csv")
    assert read(output)["marks"] == ["1 NaN 3", ""] and warns(report, "`marks` are missing")
    vertices = plyfile.PlyData.read(convert(source, "out.ply")[0])["vertex"]
    assert str(vertices["marks"][0].tolist()) == "[1.0, nan, 3.0]"


@pytest.mark.parametrize(
    ("write", "before", "comment"),
    [(write_ply, b"element", b"comment fa\xe7ade.jpg \n"), (write_pcd, b"FIELDS", b"# \xe7a\n")],
)
def test_comments_keep_their_bytes(tmp_path, write, before, comment):
    source = write(tmp_path / "in", records())
    source.write_bytes(source.read_bytes().replace(before, comment + before, 1))
    extension = write.__name__[-3:]
    assert comment in convert(source, f"out.{extension}")[0].read_bytes()
    assert warns(convert(source, "out.csv")[1], "comments")


def test_other_coordinates_leave_x_y_and_z_as_they_are(tmp_path):
    source = table_of(tmp_path, above=GRID[:, 0])
    output, report = convert(source, "out.las", columns={"z": "above"})
    assert np.allclose(report.results["nz"], np.sqrt(0.5)) and warns(report, "`y` and `above`")
    assert (read(output)["z"], read(output)["above"]) == ([0] * 400, GRID[:, 0].tolist())


def test_colours_have_one_range_over_pieces_and_tiles(tmp_path):
    points = np.random.default_rng(1).uniform(0, 40, (6000, 3))
    grey = np.repeat([0, 255], [5000, 1000])
    late = saved(new_las(points, 7, red=grey, green=grey, blue=grey), tmp_path)
    assert warns(convert(late, "out.ply", memory="8M")[1], "scale_colours")
    assert read(convert(late, "out.ply", memory="8M", scale_colours=True)[0])["red"][-1] == 255
    tiles = [
        saved(new_las(GRID + at, 7, red=red), tmp_path, f"{red}.las")
        for at, red in [(0, 200), (9, 60_000)]
    ]
    (tmp_path / "out").mkdir()
    run("tensor", tiles, radius=1, output=tmp_path / "out", scale_colours=True)
    assert read(tmp_path / "out/200.las")["red"][0] == 200


@pytest.mark.parametrize("between", ["ply", "csv"])
def test_a_packed_colour_is_known_in_a_wider_type(tmp_path, between):
    wide, _ = convert(write_pcd(tmp_path / "in", records(rgb=np.uint32(0xFF8000))), f"a.{between}")
    assert warns(convert(wide, "out.pcd")[1], "scale_colours")
    assert read(convert(wide, "out.las", scale_colours=True)[0])["green"][0] == 128 * 257
    output, _ = convert(wide, "out.pcd", scale_colours=True)
    assert read(output)["rgb"][0] == 0xFF8000 and b"TYPE F F F U " in output.read_bytes()


def test_a_compressed_pcd_gets_a_hint_for_pdal(tmp_path):
    head = b"FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS 1\nDATA binary_compressed\n"
    (tmp_path / "in").write_bytes(head + np.uint32([13, 12]).tobytes() + bytes([11]) + bytes(12))
    assert warns(convert(tmp_path / "in", "out.pcd")[1], "compressed", "PDAL")


def test_a_late_gap_in_a_list_never_spoils_a_ply(tmp_path):
    points = np.random.default_rng(1).uniform(0, 40, (3, 6000))
    marks = [[1, 2]] * 5999 + [[1, None]]
    pq.write_table(pa.table([*points, marks], names=[*"xyz", "marks"]), tmp_path / "in")
    with pytest.raises(ValueError, match="`marks` changes its type"):
        convert(tmp_path / "in", "out.ply", memory="8M")


def test_pandas_index_follows_a_column_that_is_renamed(tmp_path):
    pd.DataFrame(GRID, columns=[*"XYZ"]).set_index(["X", "Y"]).to_parquet(tmp_path / "in")
    found = pd.read_parquet(convert(tmp_path / "in", "out.parquet")[0])
    assert found.index.names == ["x", "y"] and found.index[1] == (0, 0.25)


def test_a_normalised_height_is_no_normal(tmp_path):
    assert read(convert(table_of(tmp_path, normZ=[1.5]), "out.las")[0])["normZ"] == [1.5]
    source = table_of(tmp_path, normX=[1], normY=[0], normZ=[0])
    assert "normZ" not in read(convert(source, "out.las")[0])


def test_a_column_in_another_unit_is_no_standard_field(tmp_path):
    source = table_of(tmp_path, **{"scan_angle (rad)": [0.3], "gps_time [s]": [1.5]})
    found = read(convert(source, "out.las")[0])
    assert [found[it] for it in ("scan_angle", "scan_angle (rad)", "gps_time")] == [
        [0],
        [0.3],
        [1.5],
    ]


def test_a_name_that_is_made_to_fit_becomes_no_second_z(tmp_path):
    output, _ = convert(table_of(tmp_path, Δz=[1.5]), "out.ply")
    assert read(convert(output, "again.parquet")[0])["source__z"] == [1.5]
