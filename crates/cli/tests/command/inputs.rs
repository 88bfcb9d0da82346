//! Input in every format, good and bad.

use std::fmt::Write;

use crate::{ONE_TRACK, Sandbox};

/// The cells of each row of a table, without its header.
fn rows(table: &str) -> Vec<Vec<&str>> {
    table.lines().skip(1).map(|row| row.split(',').collect()).collect()
}

#[test]
fn every_format_gives_the_same_tracks() {
    let sandbox = Sandbox::new();
    let tracks_from = |input: &str| {
        sandbox
            .succeeds(&format!("simulate triplets --events 12 --collisions 4 --seed 5 -o {input}"));
        let summary = sandbox.json(&format!("triplets {input} -o tracks.csv"));
        assert!(summary["score"]["categories"]["velo"]["efficiency"].as_f64().unwrap() > 0.95);
        sandbox.read("tracks.csv")
    };
    let [from_csv, gzipped, from_parquet, from_json] =
        ["hits.csv", "hits.csv.gz", "hits.parquet", "events"].map(tracks_from);
    assert!(from_csv == gzipped && from_csv == from_parquet);
    assert!(from_csv.starts_with("event,track,hits,x,y,z,tx,ty,chi2,"));
    // A table's hits are numbered through the file, and JSON's from 0 in each event.
    let fits = |table| rows(table).into_iter().map(|row| row[3..20].join(",")).collect::<Vec<_>>();
    assert!(fits(&from_csv).len() > 1000 && fits(&from_csv) == fits(&from_json));
}

#[test]
fn a_table_keeps_its_rows_ids_and_event_numbers() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", ONE_TRACK);
    sandbox.write("b.csv", "Z;Hit ID;Event;Module;X;Y\r\n86;40;3;22;8,6;17,2\r\n11;9;5;16;0;0\r\n11;10;3;16;1,1;2,2\r\n36;20;3;18;3,6;7,2\r\n");
    sandbox.write("b.csv", sandbox.read("b.csv") + "61;30;3;20;6,1;12,2\r\n");
    sandbox.succeeds("triplets a.csv b.csv a.csv -o tracks.csv");
    let table = sandbox.read("tracks.csv");
    let labels: Vec<_> = rows(&table).iter().map(|row| [row[0], row[1], row[2], row[20]]).collect();
    assert_eq!(
        labels,
        [["0", "0", "3 2 1 0", "7"], ["1", "0", "40 30 20 10", "3"], ["3", "0", "3 2 1 0", "7"]]
    );
}

#[test]
fn a_long_table_streams_and_must_then_be_sorted_by_event() {
    let sandbox = Sandbox::new();
    let mut table = String::from("event,module,x,y,z\n");
    (0..1_200_000).for_each(|row| writeln!(table, "{},15,{},1,0", row / 1000, row % 1000).unwrap());
    sandbox.write("hits.csv", &table);
    let summary = sandbox.json("triplets hits.csv");
    assert!(summary["events"] == 1200 && summary["hits"] == 1_200_000, "{summary}");
    assert!(summary["warnings"][0].as_str().unwrap().contains("are x and y in mm"));
    sandbox.write("hits.csv", table + "0,15,1,1,0\n");
    sandbox.fails(
        "triplets hits.csv -o out.csv",
        1,
        "line 1200002: event 0 goes on long after its other rows",
    );
}

#[test]
fn a_folder_is_read_in_natural_order_and_empty_events_count() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("events")).unwrap();
    sandbox.write("events/10.csv", ONE_TRACK);
    sandbox.write(
        "events/2.json",
        format!(r#"{{"module_prefix_sum": {:?}, "x": [], "y": [], "z": []}}"#, [0; 53]),
    );
    sandbox.write("events/README.md", "not an event");
    assert_eq!(sandbox.json("triplets events -o tracks.csv")["events"], 2);
    assert_eq!(rows(&sandbox.read("tracks.csv"))[0][..3], ["1", "0", "3 2 1 0"]);

    sandbox.write("none.csv", "event,module,x,y,z\n");
    assert_eq!(sandbox.json("triplets none.csv -o tracks.csv --plot none.svg")["tracks"], 0);
    assert_eq!(sandbox.read("tracks.csv").lines().count(), 1);
}

#[test]
fn another_telescope_is_given_by_its_modules() {
    let sandbox = Sandbox::new();
    sandbox
        .write("planes.toml", "module_z = [100, 130, 160, 190, 220.5]\nmodules_per_station = 1\n");
    sandbox.succeeds("simulate triplets --events 5 --detector planes.toml -o hits.csv");
    sandbox.fails("triplets hits.csv", 1, "describe the detector");
    let summary = sandbox.json("triplets hits.csv --detector planes.toml");
    assert!(
        summary["score"]["categories"]["velo"]["efficiency"].as_f64().unwrap() > 0.95,
        "{summary}"
    );
}

#[test]
fn bad_input_is_named_and_leaves_the_old_output_whole() {
    let sandbox = Sandbox::new();
    sandbox.write("out.csv", "old");
    sandbox.write("good.csv", ONE_TRACK);
    for name in ["cut.csv.gz", "cut.parquet"] {
        sandbox.succeeds(&format!("simulate triplets --events 2 -o {name}"));
        sandbox.write(name, &std::fs::read(sandbox.path(name)).unwrap()[..20_000]);
        sandbox.fails(&format!("triplets {name} -o out.csv"), 1, "truncated or damaged");
    }
    for (name, content, message) in [
        (
            "nan.csv",
            ONE_TRACK.replace("3.6", "NaN"),
            "nan.csv: line 3: x is NaN, and must be finite",
        ),
        ("huge.csv", ONE_TRACK.replace("7.2,36", "1e39,36"), "huge.csv: line 3: y is inf"),
        ("module.csv", ONE_TRACK.replace("7,18", "7,-1"), "module.csv: line 3: `module` is -1"),
        (
            "header.csv",
            ONE_TRACK.replace("module", "layer"),
            "header.csv: line 1: the header has no column `module`",
        ),
        ("empty.json", String::new(), "empty.json: the file is empty"),
        ("cut.json", r#"{"x": [1, 2"#.into(), "cut.json: the file is truncated"),
        ("cut.dat", "\u{12}\0\0\0PrPixel".into(), "cut.dat: the file is truncated"),
    ] {
        sandbox.write(name, content);
        sandbox.fails(&format!("triplets good.csv {name} -o out.csv --plot out.png"), 1, message);
    }
    sandbox.fails("triplets absent.json -o out.csv", 1, "absent.json: ");
    sandbox.fails("triplets good.csv -o nowhere/out.csv", 1, "cannot write in the folder nowhere");
    sandbox.fails("triplets good.csv -o ./good.csv", 1, "already reads or writes that file");
    assert_eq!(
        (sandbox.read("out.csv"), sandbox.read("good.csv")),
        ("old".into(), ONE_TRACK.into())
    );
}

#[test]
fn bad_usage_exits_with_2() {
    let sandbox = Sandbox::new();
    sandbox.fails("triplets", 2, "<EVENT>");
    sandbox.fails("triplets a.csv -o out.txt", 2, "must end in .csv, .csv.gz or .parquet");
    sandbox.fails("triplets a.csv --plot out.pdf", 2, "must end in .svg or .png");
    sandbox.fails("triplets a.csv --threads 0", 2, "--threads");
    sandbox.fails("triplets a.csv --backend opencl", 2, "auto, cpu, wgpu, cuda");
    sandbox.fails("simulate triplets -o a --collisions nan", 2, "from 0 to 1000");
}
