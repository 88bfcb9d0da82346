//! Clouds in tiles, and clouds under a bound on memory.

use std::collections::HashMap;

use crate::Sandbox;

/// Searches whose results do not depend on the order of a sum.
const SEARCHES: [&str; 3] = [
    "--knn 8,20 --fields normal,roughness,kth_distance",
    "--radius 0.8,1.5 --fields kth_distance,height_range",
    "--knn 10 --min-radius 0.7 --radius 3 --fields kth_distance",
];

/// A survey with strays and a pile, as the rows of `whole.csv`.
fn survey(sandbox: &Sandbox) -> Vec<String> {
    sandbox.succeeds("simulate tensor --points 8000 -o simulated.csv");
    let text = sandbox.read("simulated.csv");
    let position = |row: &str| row.splitn(4, ',').take(3).collect::<Vec<_>>().join(",");
    let mut rows: Vec<String> = text.lines().skip(1).map(position).collect();
    rows.extend(["0.0,0.0,0.0", "484019.0,6632009.0,900.0", "NaN,0.0,0.0"].map(String::from));
    rows.extend(vec![rows[0].clone(); 30]);
    write(sandbox, "whole.csv", &rows);
    rows
}

fn write<'a>(sandbox: &Sandbox, name: &str, rows: impl IntoIterator<Item = &'a String>) {
    sandbox.write(name, rows.into_iter().fold("x,y,z\n".to_owned(), |text, row| text + row + "\n"));
}

/// Cuts `rows` into nine tiles in `folder`, each with the points within `buffer` around it.
fn cut(sandbox: &Sandbox, rows: &[String], folder: &str, buffer: f64) {
    std::fs::create_dir(sandbox.path(folder)).unwrap();
    let cuts = [[484_013.0, 484_026.0], [6_632_007.0, 6_632_013.0]];
    for tile in 0..9 {
        let holds = |row: &&String| {
            row.split(',').zip(cuts).zip([tile % 3, tile / 3]).all(|((value, cuts), cell)| {
                let cell_of = |shift: f64| {
                    cuts.partition_point(|&cut| cut < value.parse::<f64>().unwrap() + shift)
                };
                (cell_of(-buffer)..=cell_of(buffer)).contains(&cell)
            })
        };
        write(sandbox, &format!("{folder}/{tile}.csv"), rows.iter().filter(holds));
    }
}

/// Holds each row of the nine tiles in `out` to that of the same point in `whole-out.csv`.
fn assert_as_in_whole(sandbox: &Sandbox, least_rows: usize) {
    let (whole, mut rows) = (sandbox.read("whole-out.csv"), 0);
    let position = |row: &str| row.splitn(4, ',').take(3).collect::<String>();
    let expected: HashMap<String, &str> = whole.lines().map(|row| (position(row), row)).collect();
    for tile in (0..9).map(|tile| sandbox.read(&format!("out/{tile}.csv"))) {
        tile.lines().for_each(|row| assert_eq!(row, expected[&position(row)]));
        rows += tile.lines().count() - 1;
    }
    assert!(rows >= least_rows);
}

#[test]
fn tiles_get_the_neighbours_of_the_whole_cloud_even_if_they_overlap() {
    let sandbox = Sandbox::new();
    let rows = survey(&sandbox);
    cut(&sandbox, &rows, "tiles", 0.0);
    cut(&sandbox, &rows, "buffered", 0.6);
    sandbox.write("tiles/empty.csv", "x,y,z\n");
    for search in SEARCHES {
        sandbox.succeeds(&format!("tensor whole.csv {search} -o whole-out.csv"));
        let summary = sandbox.json(&format!("tensor tiles {search} -o out --plot tiles.png"));
        assert!(summary["tiles"] == 10 && summary["points"] == rows.len(), "{summary}");
        assert!(!summary["warnings"].to_string().contains("overlap"), "{summary}");
        assert_as_in_whole(&sandbox, rows.len());
        assert_eq!(sandbox.read("out/empty.csv").lines().count(), 1);
        let summary = sandbox.json(&format!("tensor buffered {search} -o out"));
        assert!(
            summary["warnings"].to_string().contains("each shared point counts once"),
            "{summary}"
        );
        assert_as_in_whole(&sandbox, rows.len() + 1000);
    }
    let radius = |cloud: &str| sandbox.json(&format!("tensor {cloud}"))["radius"].clone();
    assert_eq!(radius("tiles"), radius("whole.csv"));
}

#[test]
fn a_bound_on_memory_changes_no_byte_in_any_format() {
    let sandbox = Sandbox::new();
    survey(&sandbox);
    let bytes = |name: &str| std::fs::read(sandbox.path(name)).unwrap();
    for (format, search) in
        ["csv", "las", "laz", "ply", "pcd", "parquet"].into_iter().zip(SEARCHES.iter().cycle())
    {
        sandbox.succeeds(&format!("tensor whole.csv --radius 1 --fields planarity -o in.{format}"));
        sandbox.succeeds(&format!("tensor in.{format} {search} -o free.{format}"));
        let summary =
            sandbox.json(&format!("tensor in.{format} {search} --memory 1M -o bound.{format}"));
        assert!(summary["parts"].as_u64().unwrap() > 6, "{summary}");
        assert!(bytes(&format!("free.{format}")) == bytes(&format!("bound.{format}")), "{format}");
    }
    sandbox.fails(
        "tensor in.ply --memory 1M -o out.laz",
        1,
        "becomes LAS only when it is held whole",
    );
    sandbox.fails("tensor in.ply --memory 1M --radius 30", 1, "do not fit; raise --memory");
    sandbox.fails("tensor in.ply --memory 2", 1, "give it a unit");
    sandbox.fails(
        "tensor in.ply --memory 1G --knn 9 --propagate",
        1,
        "needs the whole cloud at once",
    );
    let header = "ply\nformat ascii 1.0\nelement vertex 50000\nproperty float x\nproperty float y\nproperty float z\nend_header\n";
    sandbox.write("text.ply", header.to_owned() + &"0 0 0\n".repeat(50_000));
    sandbox.fails("tensor text.ply --memory 1M", 1, "it can only be read whole");
}

#[test]
fn queries_get_the_same_from_one_cloud_its_tiles_and_its_parts() {
    let sandbox = Sandbox::new();
    let rows = survey(&sandbox);
    cut(&sandbox, &rows, "tiles", 0.0);
    sandbox.write(
        "at.csv",
        "x,y,z,name\n484013,6632007,105,a\n484030,6632010,103,b\n5,5,5,c\nNaN,0,0,d\n",
    );
    for search in SEARCHES {
        let results = ["whole.csv", "tiles", "whole.csv --memory 1M"].map(|cloud| {
            sandbox.succeeds(&format!("tensor {cloud} {search} --at at.csv -o found.csv"));
            sandbox.read("found.csv")
        });
        assert!(results[0].starts_with("x,y,z,name,neighbours") && results[0].lines().count() == 5);
        assert!(results[0] == results[1] && results[0] == results[2], "{results:?}");
    }
}

#[test]
fn a_damaged_or_foreign_tile_stops_the_run_and_earlier_outputs_survive() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("tiles")).unwrap();
    sandbox.succeeds("simulate tensor --points 300 -o plain.las");
    let plain = std::fs::read(sandbox.path("plain.las")).unwrap();
    // A record of GeoTIFF keys is put before the points.
    let in_system = |code: u16| {
        let keys = [1, 1, 0, 1, 3072, 0, 1, code].map(u16::to_le_bytes).concat();
        let label =
            [&b"\0\0LASF_Projection\0"[..], &34735u16.to_le_bytes(), &[16, 0], &[0; 32], &keys]
                .concat();
        let mut file = [&plain[..375], &label, &plain[375..]].concat();
        let start = u32::from_le_bytes(file[96..100].try_into().unwrap()) + label.len() as u32;
        file[96..100].copy_from_slice(&start.to_le_bytes());
        file[100] += 1;
        file
    };
    sandbox.write("tiles/a.las", in_system(2154));
    sandbox.write("tiles/b.las", &plain);
    assert!(
        sandbox.json("tensor tiles --knn 9 -o out")["warnings"]
            .to_string()
            .contains("taken to be the same")
    );
    let finished = std::fs::read(sandbox.path("out/a.las")).unwrap();
    sandbox.write("tiles/b.las", in_system(25832));
    sandbox.fails(
        "tensor tiles --knn 5 -o out",
        1,
        "b.las: its coordinate system is EPSG:25832, and that of",
    );
    sandbox.write("tiles/b.las", &plain[..2000]);
    sandbox.fails("tensor tiles --knn 5 -o out", 1, "b.las: the file is truncated");
    sandbox.fails("tensor tiles --knn 5 -o elsewhere", 1, "b.las");
    assert!(std::fs::read(sandbox.path("out/a.las")).unwrap() == finished);
    assert_eq!(std::fs::read_dir(sandbox.path("out")).unwrap().count(), 2);
    sandbox.fails("tensor tiles -o tiles", 1, "already reads or writes that file");
    sandbox.fails("tensor tiles -o one.laz", 1, "this must name a folder");
}

#[test]
fn notes_beside_tiles_are_passed_over_and_names_must_differ() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("tiles")).unwrap();
    sandbox.succeeds("simulate tensor --points 300 -o tiles/a.las");
    sandbox.write("tiles/README.txt", "Flown in spring.\n");
    sandbox.write("tiles/index.csv", "x,y,z\n1,2,3\n");
    let summary = sandbox.json("tensor tiles --radius 0.3 --decimals 2 -o out");
    assert_eq!(summary["points"], 300);
    for warning in ["passed over 2 files", "the no-data value -1.28,"] {
        assert!(summary["warnings"].to_string().contains(warning), "{summary}");
    }
    sandbox.fails("tensor tiles out -o both", 1, "would both be written to both/a.las");
    sandbox.fails("tensor tiles --sensor 0,0,9", 2, "use --viewpoint");
}
