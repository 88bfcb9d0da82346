//! `hitcube doublets`.

use crate::Sandbox;

const MODULES: &str = "lower,upper,placement,gap,phi,scattering,lever\n7,8,flat,0.2,0,0.004,30\n";
/// The second upper hit is too far aside for 0.8 GeV.
const HITS: &str = "detid,x,y,z\n8,30.2,0.01,1.5\n7,30,0,1\n8,30.2,0.06,1.5\n";

fn with_one_module() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("modules.csv", MODULES);
    sandbox.write("hits.csv", HITS);
    sandbox
}

#[test]
fn a_detector_of_ones_own_gives_its_pairs() {
    let sandbox = with_one_module();
    sandbox.write("empty.csv", "detid,x,y,z\n");
    sandbox.write(
        "saved.csv",
        "\u{feff}Run 4\r\nX (cm);Y;Z;Det ID\r\n30,2;0,01;1,5;8\r\n\r\n30;0;1;7,0\r\n",
    );
    sandbox.succeeds("doublets hits.csv empty.csv saved.csv --geometry modules.csv -o out.csv");
    let table = sandbox.read("out.csv");
    let rows: Vec<Vec<&str>> = table.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!(rows[0][..7], ["event", "lower", "upper", "detid", "dz", "dphi", "dphichange"]);
    assert_eq!(
        (rows.len(), &rows[1][..5], &rows[2][..5]),
        (3, &["0", "1", "0", "7", "-0.5"][..], &["2", "1", "0", "7", "-0.5"][..])
    );
    assert!((rows[1][6].parse::<f64>().unwrap() - 0.05f64.atan()).abs() < 1e-6);
    assert_eq!(sandbox.json("doublets hits.csv --geometry . --pt-cut 0.4")["pairs"], 2);
    sandbox.succeeds("doublets hits.csv --geometry . --fields Outer,noshift -o out.csv");
    assert!(
        sandbox.read("out.csv").contains(",dphichange,noshift_dphi,noshift_dphichange,outer_x,")
    );
}

#[test]
fn modules_that_do_not_describe_their_hits_get_a_warning() {
    let sandbox = with_one_module();
    assert_eq!(sandbox.json("doublets hits.csv --geometry .")["warnings"], serde_json::json!([]));
    for (old, new, warning) in [("7,8", "8,7", "swapped"), ("0.2", "2", "`gap` apart")] {
        sandbox.write("modules.csv", MODULES.replace(old, new));
        let summary = sandbox.json("doublets hits.csv --geometry .");
        assert!(summary["warnings"].to_string().contains(warning), "{summary}");
    }
}

#[test]
fn events_units_and_truth_are_not_mistaken() {
    let sandbox = with_one_module();
    sandbox.write(
        "two.csv",
        "eventId,detid,x,y,z\n4,7,30,0,1\n4,8,30.2,0,1\n9,7,30,0,1\n9,8,30.2,0,1\n",
    );
    assert_eq!(sandbox.json("doublets two.csv --geometry .")["pairs"], 2);
    sandbox.write("mm.csv", "detid,x,y,z,particle\n7,300,0,10,\n8,302,0,10,\n");
    let summary = sandbox.json("doublets mm.csv --geometry .");
    assert!(
        summary["warnings"][0].as_str().unwrap().contains("must be in cm")
            && summary["score"].is_null()
    );
    sandbox.write("hits.csv", "detid,x,y,z,particle\n7,30,0,1,0\n8,30.2,0,1,0\n");
    sandbox.write("particles.csv", "particle,pt\n1,0.1\n0,3\n");
    assert_eq!(sandbox.json("doublets . --geometry .")["score"]["efficiency"], 1.0);
    sandbox.write("particles.csv", "pt (MeV)\n3000\n");
    sandbox.fails("doublets . --geometry .", 1, "must be in GeV");
    sandbox.write("modules.csv", MODULES.replace("flat,0.2", "endcap,1.5"));
    sandbox.fails("doublets two.csv --geometry .", 1, "could have no pair");
}

#[test]
fn simulated_events_are_scored_drawn_verified_and_timed() {
    let sandbox = Sandbox::new();
    sandbox.succeeds(
        "simulate doublets --events 2 --collisions 10 -o hits.parquet --write-modules modules.csv",
    );
    let summary = sandbox.json("doublets hits.parquet -o built_in.csv --fields all --plot out.svg");
    assert!(
        summary["events"] == 2 && summary["score"]["efficiency"].as_f64().unwrap() > 0.95,
        "{summary}"
    );
    assert!(summary["score"]["fake_rate"].as_f64().unwrap() < 0.2);
    assert!(sandbox.read("out.svg").contains("efficiency (%)"));
    sandbox.succeeds("doublets hits.parquet -o from_table.csv --fields all --geometry modules.csv");
    assert!(sandbox.read("built_in.csv") == sandbox.read("from_table.csv"));
    assert_eq!(sandbox.json("verify doublets hits.parquet --backend cpu")["agree"], true);
    let figures = sandbox.json("bench doublets hits.parquet --repeat 2 --passes 1 --backend cpu");
    assert!(figures["items"] == 4 && figures["baseline_s"].as_f64().unwrap() > 0.0, "{figures}");
}

#[test]
fn bad_hits_and_geometries_are_named() {
    let sandbox = with_one_module();
    let run = "doublets hits.csv --geometry modules.csv -o out.csv";
    sandbox.fails(
        "doublets hits.csv",
        1,
        "line 2: the detid 8 is not in the geometry; name your detector's with --geometry",
    );
    sandbox.fails("doublets hits.csv --pt-cut 0", 2, "from 0.001");
    sandbox.fails("doublets hits.csv --geometry modules.csv -o modules.csv", 1, "already reads");
    for (row, message) in [
        ("9,30,0,1", "hits.csv: line 5: the detid 9 is not in the geometry"),
        ("-7,30,0,1", "line 5: `detid` is -7"),
        ("7,30,nan,1", "line 5: y is NaN, and must be finite"),
    ] {
        sandbox.write("hits.csv", format!("{HITS}{row}\n"));
        sandbox.fails(run, 1, message);
    }
    for (row, message) in [
        ("8,9,flat,0.2,0,0,30", "two sensors have the id 8"),
        (
            "1,2,round,0.2,0,0,30",
            "line 3: `placement` is \"round\", and must be one of flat, tilted, endcap",
        ),
        (
            "1,2,Tilted,0.2,0,0,30",
            "line 3: the module is tilted, and the table has no column `tilt`",
        ),
        ("1,2,flat,0.2,90,0,30", "line 3: `phi` is 90"),
    ] {
        sandbox.write("modules.csv", format!("{MODULES}{row}\n"));
        sandbox.fails(run, 1, message);
    }
    std::fs::remove_file(sandbox.path("modules.csv")).unwrap();
    sandbox.fails("doublets hits.csv --geometry .", 1, "the folder has no sensor_centroids.bin");
}
