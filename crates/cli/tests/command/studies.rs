//! Residuals, outliers, telescopes, truth and units, from the command.

use crate::fits::column;
use crate::{ONE_TRACK, Sandbox};

const TELESCOPE: &str = "module_z = [0, 100, 200, 300, 400, 500]\nmodules_per_station = 1\nresolution = 0.005\n\
    [[planes]]\nmodule = 2\nunder_test = true\nshift = [1, 0]\n";
/// In cm. The hit in module 3 is 0.1 mm off, and the second event has none in the module under test.
const BEAM: &str = "event,hit_id,module,x (cm),y,z\n\
    4,10,0,0.2,0,0\n4,11,1,0.2,0,10\n4,12,2,0.101,0,20\n4,13,3,0.21,0,30\n4,14,4,0.2,0,40\n4,15,5,0.2,0,50\n\
    9,20,0,0,0,0\n9,21,1,0,0,10\n9,22,3,0,0,30\n";

#[test]
fn a_telescope_names_its_outliers_and_its_hits_under_test() {
    let sandbox = Sandbox::new();
    sandbox.write("planes.toml", TELESCOPE);
    sandbox.write("hits.csv", BEAM);
    let run = "triplets hits.csv --detector planes.toml --preset parallel --backend cpu";
    sandbox.fails(run, 1, "is in cm, and must be in mm");
    let summary = sandbox
        .json(&format!("{run} --length-unit cm --outliers 16 --residuals hits.out.csv -o out.csv"));
    assert_eq!(summary["residuals"][2]["matched"], 0.5);
    let (tracks, rows) = (sandbox.read("out.csv"), sandbox.read("hits.out.csv"));
    assert_eq!(
        ["hits", "outliers", "test_hits", "n_hits"].map(|name| column(&tracks, name)),
        [["15 14 11 10", "22 21 20"], ["13", ""], ["12", "-1"], ["4", "3"]]
    );
    assert_eq!(column(&rows, "hit"), ["15", "14", "13", "11", "10", "12", "22", "21", "20", "-1"]);
    let residuals: Vec<f64> =
        column(&rows, "residual_x").iter().map(|it| it.parse().unwrap()).collect();
    assert!(
        (residuals[2] - 0.01).abs() < 1e-6
            && (residuals[5] - 0.001).abs() < 1e-6
            && residuals[9].is_nan(),
        "{residuals:?}"
    );
}

#[test]
fn hits_under_test_do_not_count_for_the_score_and_a_coarse_device_is_warned_of() {
    let sandbox = Sandbox::new();
    sandbox.write("planes.toml", format!("{TELESCOPE}resolution = [0.02, 3]\n"));
    sandbox.succeeds("simulate triplets --detector planes.toml --beam 5 --events 20 -o hits.csv");
    let summary =
        sandbox.json("triplets hits.csv --detector planes.toml --preset parallel --backend cpu");
    assert_eq!(summary["score"]["categories"]["velo"]["hit_efficiency"], 1.0);
    assert!(summary["warnings"][0].as_str().unwrap().contains("`match_distance`"), "{summary}");
}

#[test]
fn wrong_planes_errors_and_times_are_named() {
    let sandbox = Sandbox::new();
    sandbox.write("hits.csv", ONE_TRACK);
    for (more, message) in [
        ("[[planes]]\nmodule = 6", "the module 6, and the modules are 0 to 5"),
        ("[[planes]]\nmodule = 2", "the module 2 twice"),
        ("resolution = [1, 2, 3]", "one number, or a list"),
        ("resolution = 0", "`resolution of module 2` is 0"),
        ("rotaton = 1", "did you mean `rotation`?"),
    ] {
        sandbox.write("planes.toml", format!("{TELESCOPE}{more}\n"));
        sandbox.fails("triplets hits.csv --detector planes.toml", 1, message);
    }
    let with = |name: &str, cell: &str| {
        ONE_TRACK.replace('\n', &format!(",{cell}\n")).replacen(cell, name, 1)
    };
    for (table, flags, message) in [
        (with("sigma_x", "0.01"), "", "give both sigma_x and sigma_y"),
        (with("sigma_x,sigma_y", "-1,1"), "", "line 2: sigma_x is -1 mm"),
        (with("time", "1.7e18"), "--time-window 0.1", "too few digits"),
        (with("time", "noon"), "--time-window 0.1", "line 2: `time`"),
        (ONE_TRACK.into(), "--preset parallel --vertices v.csv", "a parallel beam has no vertices"),
        (ONE_TRACK.into(), "--momentum 5", "the detector has no `thickness`"),
        (ONE_TRACK.into(), "--residuals hits.csv", "already reads"),
    ] {
        sandbox.write("hits.csv", table);
        sandbox.fails(&format!("triplets hits.csv -o out.csv --backend cpu {flags}"), 1, message);
    }
    sandbox.write("hits.csv", with("time", "noon"));
    assert_eq!(sandbox.json("triplets hits.csv --backend cpu")["tracks"], 1);
}

#[test]
fn the_fit_takes_ids_and_particles_only_from_columns_of_numbers() {
    let sandbox = Sandbox::new();
    let table = |particle: &str| {
        let row = |(layer, x)| format!("5,{layer},{x},0,0,{},{particle}\n", 70 + layer);
        "track_id,layer,x,y,z,hit_id,particle\n".to_owned()
            + &String::from_iter((0..3).zip([2.3, 3.1, 3.9]).map(row))
    };
    sandbox.write("tracks.csv", table("8"));
    sandbox.succeeds("fit tracks.csv --bz 0 --backend cpu -o out.csv");
    assert_eq!(
        ["hits", "particle"].map(|name| column(&sandbox.read("out.csv"), name)),
        [["70 71 72"], ["8"]]
    );
    sandbox.write("tracks.csv", table("pion"));
    let summary = sandbox.json("fit tracks.csv --bz 0 --backend cpu");
    assert!(
        summary["matching"].is_null()
            && summary["notes"].to_string().contains("`particle` is ignored"),
        "{summary}"
    );
}

#[test]
fn files_with_and_without_truth_share_one_table() {
    let sandbox = Sandbox::new();
    sandbox.write("plain.csv", ONE_TRACK);
    sandbox.write("known.csv", ONE_TRACK.replace('\n', ",3\n").replacen(",3", ",particle", 1));
    sandbox.succeeds(
        "triplets plain.csv known.csv plain.csv --backend cpu -o out.csv --particles particles.csv",
    );
    let table = sandbox.read("out.csv");
    assert_eq!(
        ["particle", "purity", "ghost"].map(|name| column(&table, name)),
        [["-1", "3", "-1"], ["NaN", "1.0", "NaN"], ["0"; 3]]
    );
    assert_eq!(
        ["event", "event_id", "found"].map(|name| column(&sandbox.read("particles.csv"), name)),
        [["1"], ["7"], ["1"]]
    );
}
