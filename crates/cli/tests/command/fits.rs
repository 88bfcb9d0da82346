//! `hitcube fit`.

use crate::Sandbox;

/// A track of 1 GeV in -5 kG, with its hits out of order, and one of two hits.
const TRACKS: &str = "track,layer,x,y,z,sigma_y,sigma_z\n\
    70,6,39.3329,1.16053,20,5e-4,5e-4\n70,3,19.6213,0.28861,9.97273,5e-4,5e-4\n\
    8,0,2.3,0,0,5e-4,5e-4\n8,1,3.1,0,0,5e-4,5e-4\n70,0,2.33959,0.0041,1.18895,5e-4,5e-4\n";

pub fn column(table: &str, name: &str) -> Vec<String> {
    let mut rows = table.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let position = rows.next().unwrap().iter().position(|cell| *cell == name).unwrap();
    rows.map(|row| row[position].to_owned()).collect()
}

fn first_qpt(sandbox: &Sandbox) -> f64 {
    column(&sandbox.read("out.csv"), "in_qpt")[0].parse().unwrap()
}

#[test]
fn a_plain_table_is_fitted_in_any_field() {
    let sandbox = Sandbox::new();
    sandbox.write("tracks.csv", TRACKS);
    for (flags, qpt) in [("", 1.0), ("--bz 10 --precision f64", -0.5), ("--bz 0", 1.0 / 0.6)] {
        sandbox.succeeds(&format!("fit tracks.csv --no-material --backend cpu -o out.csv {flags}"));
        assert!((first_qpt(&sandbox) - qpt).abs() < 2e-3, "{flags}: {}", first_qpt(&sandbox));
    }
    let table = sandbox.read("out.csv");
    assert_eq!(
        [column(&table, "road"), column(&table, "status"), column(&table, "ndf")],
        [["70", "8"], ["ok", "too_few_hits"], ["2", "0"]]
    );
    assert_eq!(column(&table, "beam_c14")[1], "NaN");
}

#[test]
fn states_that_are_left_out_change_no_other_column() {
    let sandbox = Sandbox::new();
    sandbox.succeeds("simulate fit --tracks 100 -o roads");
    sandbox.succeeds("fit roads -o all.csv --backend cpu");
    let all = sandbox.read("all.csv");
    for (states, backend, kept, dropped) in [
        ("perigee", "cpu", &["d0", "var_d0"][..], &["in_y", "out_c14", "beam_x"][..]),
        ("beam,outer", "cpu", &["out_alpha", "beam_c14"], &["in_y", "d0"]),
        ("inner", "wgpu", &["in_alpha", "in_c14"], &["out_y", "beam_y", "d0"]),
    ] {
        let flags = format!("--states {states} --backend {backend} --plot out.svg");
        sandbox.succeeds(&format!("fit roads -o some.csv {flags}"));
        let some = sandbox.read("some.csv");
        let names: Vec<&str> = some.lines().next().unwrap().split(',').collect();
        assert!(kept.iter().chain(&["status", "chi2"]).all(|it| names.contains(it)), "{names:?}");
        assert!(!dropped.iter().any(|it| names.contains(it)), "{names:?}");
        names.iter().for_each(|name| assert_eq!(column(&some, name), column(&all, name), "{name}"));
    }
    assert_eq!(sandbox.json("verify fit roads --states outer --backend cpu")["agree"], true);
    sandbox.fails("fit roads --states middle", 2, "inner, outer, beam, perigee");
}

#[test]
fn simulated_roads_and_tables_are_scored_drawn_verified_and_timed() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "barrel.toml",
        (1..=9)
            .map(|layer| format!("[[layers]]\nradius = {}\nthickness = 0.01\n", 4 * layer))
            .collect::<String>(),
    );
    for (name, flags) in [("roads", ""), ("hits.parquet", "--bz 8 --detector barrel.toml")] {
        sandbox.succeeds(&format!("simulate fit --tracks 2000 --min-pt 0.3 -o {name} {flags}"));
        let summary = sandbox.json(&format!("fit {name} {flags} -o out.parquet --plot out.svg"));
        assert!(
            summary["statuses"]["ok"] == 2000 && summary["warnings"] == serde_json::json!([]),
            "{summary}"
        );
        assert_eq!(
            sandbox.json(&format!("fit {name} {flags} --precision f64 --backend cpu"))["statuses"]
                ["ok"],
            2000
        );
        assert!(
            (summary["score"]["pulls"]["in_qpt"]["central_width"].as_f64().unwrap() - 1.0).abs()
                < 0.1
        );
        assert!(sandbox.read("out.svg").contains("in_qpt pull"));
    }
    assert_eq!(sandbox.json("verify fit roads --backend cpu")["agree"], true);
    assert_eq!(sandbox.json("bench fit roads --repeat 3 --passes 1 --backend cpu")["items"], 6000);
    sandbox.fails("fit hits.parquet", 1, "describe yours with --detector");
    std::fs::write(
        sandbox.path("roads/cells.csv"),
        "first_layer,cell_index,inner,middle,outer\n0,0,1,1,1\n0,0,2,2,2\n",
    )
    .unwrap();
    sandbox.fails(
        "fit roads",
        1,
        "cells.csv: line 3: another row with this `first_layer` has the `cell_index` 0",
    );
}

#[test]
fn a_trackml_event_is_fitted_from_a_submission_in_its_own_units() {
    let sandbox = Sandbox::new();
    // 2 GeV in 20 kG bends on a circle of 3335.64 mm.
    let hit = |(id, x): (u32, f64)| {
        format!(
            "{id},{x},{},{},8,{},1\n",
            (3335.64f64.powi(2) - x * x).sqrt() - 3335.64,
            x / 2.0,
            2 * id
        )
    };
    let hits: String = (1..).zip([32.0, 72.0, 116.0, 172.0]).map(hit).collect();
    sandbox.write(
        "event000000005-hits.csv",
        format!("hit_id,x,y,z,volume_id,layer_id,module_id\n{hits}9,50,0,600,9,2,1\n"),
    );
    sandbox.fails("fit event000000005", 1, "name one with --modules");
    let modules: String = (1..=4).map(|layer| format!("8,{},1,-1,0\n", 2 * layer)).collect();
    sandbox
        .write("detectors.csv", format!("volume_id,layer_id,module_id,rot_xw,rot_yw\n{modules}"));
    sandbox.fails("fit .", 1, "name your candidates with --candidates");
    sandbox
        .write("mine.csv", "event_id,hit_id,track_id\n5,4,3\n5,1,3\n5,9,3\n5,2,3\n5,3,3\n6,77,3\n");
    let summary =
        sandbox.json("fit event000000005-hits.csv --candidates mine.csv --no-material -o out.csv");
    assert!(
        summary["bz"] == 20.0 && summary["notes"][0].as_str().unwrap().contains("1 hit outside"),
        "{summary}"
    );
    assert!((first_qpt(&sandbox) - 0.5).abs() < 1e-3, "{}", first_qpt(&sandbox));
    sandbox.write("mine.csv", "hit_id,track_id\n77,3\n");
    sandbox.fails("fit . --candidates mine.csv", 1, "mine.csv: line 2: the event has no hit 77");
}

#[test]
fn doubtful_tables_are_refused_or_warned_of() {
    let sandbox = Sandbox::new();
    for (table, message) in [
        (TRACKS.replace("sigma_y", "sigma_x"), "give sigma_y and sigma_z"),
        (TRACKS.replace(",x,", ",x [mm],"), "must be in cm"),
        (
            "event,track,layer,x,y,z\n1,4,0,2,0,0\n2,4,1,3,0,0\n".into(),
            "line 3: track 4 is in the events 1 and 2",
        ),
    ] {
        sandbox.write("tracks.csv", table);
        sandbox.fails("fit tracks.csv -o out.csv", 1, message);
    }
    sandbox.write("tracks.csv", "track,layer,x,y,z\n1,0,23.4,0,0\n1,1,31.4,0,0\n1,2,39.2,0,0\n");
    assert!(
        sandbox.json("fit tracks.csv")["warnings"][0].as_str().unwrap().contains("must be in cm")
    );
    sandbox.fails("fit tracks.csv --min-pt 1", 1, "no TrackML event");
    sandbox.fails("fit tracks.csv -o tracks.csv", 1, "already reads");
}

#[test]
fn a_long_table_is_streamed_with_the_results_of_one_that_is_read_whole() {
    let sandbox = Sandbox::new();
    sandbox.succeeds("simulate fit --tracks 30000 -o grouped.csv");
    let grouped = sandbox.read("grouped.csv");
    let mut rows: Vec<&str> = grouped.lines().collect();
    // The first track's second row comes last, so that the table has to be read whole.
    let moved = rows.remove(2);
    sandbox.write("apart.csv", format!("{}\n{moved}\n", rows.join("\n")));
    let run = |name: &str| sandbox.json(&format!("fit {name}.csv --backend cpu -o {name}.out.csv"));
    let (streamed, whole) = (run("grouped"), run("apart"));
    assert!(
        streamed["devices"][0]["batches"].as_u64() > Some(1) && whole["devices"][0]["batches"] == 1
    );
    assert!(streamed["roads"] == 30000 && streamed["score"] == whole["score"]);
    // The hits are named by their rows, which differ.
    let without_hits = |name: &str| {
        Vec::from_iter(
            sandbox.read(name).lines().map(|it| it.rsplit_once(',').unwrap().0.to_owned()),
        )
    };
    assert!(without_hits("grouped.out.csv") == without_hits("apart.out.csv"));
    let last_row = |name: &str| {
        column(&sandbox.read(name), "hits")[29_999]
            .rsplit(' ')
            .next()
            .unwrap()
            .parse::<usize>()
            .unwrap()
    };
    assert_eq!(
        [last_row("grouped.out.csv"), last_row("apart.out.csv")],
        [rows.len() - 1, rows.len() - 2]
    );

    let cells: Vec<&str> = rows[150_000].splitn(3, ',').collect();
    let spoilt = format!("{},99,{}", cells[0], cells[2]);
    rows[150_000] = &spoilt;
    sandbox.write("bad.csv", rows.join("\n"));
    sandbox.fails("fit bad.csv --backend cpu -o out.csv", 1, "line 150001: `layer` is 99");
}
