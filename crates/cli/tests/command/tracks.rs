//! `hitcube tracks`. A run takes seconds to compile its kernels, so few of these get that far.

use hitcube::tracks::{Measurements, Tracker};
use hitcube_jobs::tracks::library::{read_events, read_tracker};

use crate::Sandbox;

/// Two hits on the innermost barrel of TrackML, and one on a disk.
const PLAIN: &str = "hit_id,layer,x,y,z\n1,802,3.25,0.5,1\n2,802,0.5,3.25,-2\n3,902,4,3,60\n";
const TRACKML: &str = "hit_id,x,y,z,volume_id,layer_id,module_id\n3,40,30,600,9,2,1\n1,32.5,5,10,8,2,1\n2,5,32.5,-20,8,2,7\n";
const MEASUREMENTS: &str = "measurement_id,geometry_id,local0,local1,var_local0,var_local1\n1,11,5,10,4e-4,9e-4\n2,12,-5,-20,4e-4,9e-4\n3,13,30,0,4e-4,9e-4\n";
const MODULES: &str = "geometry_id,volume_id,layer_id,cx,cy,cz,rot_xu,rot_yu,rot_zu,rot_xv,rot_yv,rot_zv\n\
    11,8,2,32.5,0,0,0,1,0,0,0,1\n12,8,2,0,32.5,0,-1,0,0,0,0,1\n13,9,2,40,0,600,0,1,0,1,0,0\n";

fn with_each_format() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("plain.csv", PLAIN);
    sandbox.write("event7-hits.csv", TRACKML);
    sandbox.write("event8-measurements.csv", MEASUREMENTS);
    sandbox.write("detectors.csv", MODULES);
    sandbox
}

fn read(sandbox: &Sandbox, name: &str) -> Measurements {
    read_events(sandbox.path(name), &Tracker::trackml()).unwrap()
}

/// The layers of ITS2 without their places.
fn unplaced_layers() -> String {
    let layer = |id| {
        format!(
            "[[layers]]\nid = {id}\nresolution = [5e-4, 5e-4]\nthickness = {}\n",
            if id < 3 { 0.005 } else { 0.01 }
        )
    };
    format!("[field]\nbz = -5\n{}", (0..7).map(layer).collect::<String>())
}

#[test]
fn each_format_gives_the_same_hits_in_the_order_of_their_ids() {
    let sandbox = with_each_format();
    sandbox.write("saved.csv", "\u{feff}Run 4\r\nX (cm);Y;Z;Layer;Hit ID\r\n4;3;60;902;9\r\n0,5;3,25;-2;802;5\r\n3,25;0,5;1;802;4\r\n");
    sandbox.write("renamed.txt", TRACKML);
    let plain = read(&sandbox, "plain.csv");
    for name in ["saved.csv", "event7-hits.csv", "renamed.txt", "event8-measurements.csv", "."] {
        assert_eq!(read(&sandbox, name).events(), plain.events(), "{name}");
    }
    let disk = read(&sandbox, ".").planes().unwrap()[2];
    assert_eq!((disk.axes(), disk.sigmas()), ([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0]], [0.002, 0.003]));
}

#[test]
fn a_tracker_is_surveyed_and_every_output_agrees() {
    let sandbox = Sandbox::new();
    sandbox.write("layers.toml", unplaced_layers());
    let point = |(r, z): (i32, i32)| format!("{r},{z},-5,0\n");
    sandbox.write(
        "map.csv",
        format!("r,z,bz,br\n{}", [(0, 0), (50, 100), (0, 100), (50, 0)].map(point).concat()),
    );
    sandbox.succeeds("simulate tracks --detector its2 --events 2 --collisions 10 -o hits.csv");
    let summary = sandbox.json(
        "tracks hits.csv --detector layers.toml --field-map map.csv -o tracks.csv --vertices vertices.csv --submission submission.csv \
         --write-detector placed.toml --plot event.svg",
    );
    let score = &summary["score"];
    assert!(
        score["efficiency"].as_f64().unwrap() > 0.97 && score["fake_rate"].as_f64().unwrap() < 0.02,
        "{summary}"
    );
    assert_eq!(
        (&summary["warnings"], &summary["bz"]),
        (&serde_json::json!([]), &serde_json::json!(-5.0))
    );
    assert!(sandbox.read("event.svg").contains("r (cm)"));
    for (placed, known) in read_tracker(sandbox.path("placed.toml"))
        .unwrap()
        .layers()
        .iter()
        .zip(Tracker::its2().layers())
    {
        assert!((placed.surface.position - known.surface.position).abs() < 0.1, "{placed:?}");
    }

    let [tracks, vertices, submission] =
        ["tracks.csv", "vertices.csv", "submission.csv"].map(|name| sandbox.read(name));
    for (table, key) in [(&tracks, "tracks"), (&vertices, "vertices"), (&submission, "hits")] {
        assert_eq!(summary[key], table.lines().count() - 1, "{key}");
    }
    let submitted: Vec<&str> = submission.lines().skip(1).collect();
    let mut hits_on_tracks = 0;
    for row in tracks.lines().skip(1).map(|line| line.split(',').collect::<Vec<_>>()) {
        for hit in row[2].split(' ').inspect(|_| hits_on_tracks += 1) {
            assert_eq!(
                submitted[hit.parse::<usize>().unwrap()],
                format!("{},{hit},{}", row[0], row[1].parse::<u32>().unwrap() + 1)
            );
        }
    }
    assert_eq!(submitted.iter().filter(|row| !row.ends_with(",0")).count(), hits_on_tracks);
}

#[test]
fn bad_hits_are_named() {
    let sandbox = with_each_format();
    for (name, text, message) in [
        (
            "bad.csv",
            format!("{PLAIN}4,5,1,1,1\n"),
            "bad.csv: line 5: the detector has no layer 5; name yours with --detector",
        ),
        ("bad.csv", format!("{PLAIN}4,802,nan,1,1\n"), "line 5: x is NaN"),
        (
            "bad.csv",
            format!("layer,x,y,z\n{}", "802,32.5,5,10\n".repeat(10)),
            "10 of 10 hits lie far from their layers; x, y and z must be in cm",
        ),
        (
            "bad.csv",
            "layer,x,y,z,sigma_u,sigma_v\n802,3.2,0,0,0,1\n".into(),
            "line 2: sigma_u and sigma_v are 0 and 1",
        ),
        ("bad.csv", "detid,x,y,z\n7,30,0,1\n".into(), "hits with a detid need --geometry"),
        (
            "event7-hits.csv",
            format!("{TRACKML}1,5,32.5,0,8,2,7\n"),
            "line 3 and line 5 have the same hit id, 1 (event 7)",
        ),
        (
            "event8-measurements.csv",
            format!("{MEASUREMENTS}4,14,0,0,1,1\n"),
            "line 5: the table of detectors has no module 14",
        ),
        (
            "event8-measurements.csv",
            format!("{MEASUREMENTS}4,13,0,0,1,0\n"),
            "line 5: the finder needs both local coordinates",
        ),
    ] {
        sandbox.write(name, text);
        sandbox.fails(&format!("tracks {name} -o out.csv --vertices vertices.csv"), 1, message);
    }
    sandbox.write("event7-hits.csv", TRACKML);
    sandbox.write("event7-truth.csv", "hit_id,particle_id\n9,1\n");
    sandbox.fails("tracks event7-hits.csv", 1, "event7-truth.csv: line 2: the event has no hit 9");
    sandbox.fails("tracks event7-hits.csv --submission event7-truth.csv", 1, "already reads");
    sandbox.fails("tracks plain.csv -o out.csv --vertices out.csv", 1, "already reads or writes");
}

#[test]
fn bad_detectors_and_fields_are_named() {
    let sandbox = with_each_format();
    sandbox.fails("tracks plain.csv --bz 0", 1, "`triplets` finds straight tracks");
    sandbox.fails(
        "tracks plain.csv --detector atlas",
        1,
        "the built-in detectors are trackml, acts, its2, cms",
    );
    sandbox.write("few.csv", "layer,x,y,z\n0,2.3,0,0\n");
    sandbox.write("layers.toml", unplaced_layers());
    sandbox.fails(
        "tracks few.csv --detector layers.toml --write-detector out.toml",
        1,
        "layer 0 has 1 hit in the first events",
    );
    sandbox.write("layers.toml", unplaced_layers() + "position = 39\n");
    sandbox.fails(
        "tracks few.csv --detector layers.toml",
        1,
        "layers[6] needs `shape`, `position` and `range`",
    );
    for (rows, message) in [
        ("0,0,20,0\n0,300,20,0\n110,0,20,0\n", "needs one for each pair"),
        ("0,0,20,0\n0,30,20,0\n11,0,20,0\n11,30,20,0\n", "the layers reach r = 103"),
    ] {
        sandbox.write("map.csv", format!("r,z,bz,br\n{rows}"));
        sandbox.fails("tracks plain.csv --field-map map.csv", 1, message);
    }
}

#[test]
fn the_fit_takes_a_whole_tracker() {
    let sandbox = Sandbox::new();
    // A track of 1.2 GeV through a barrel and four disks of TrackML.
    let (radius, slope) = (200.0f64, 7.0);
    let hit = |(id, (volume, layer, z)): (usize, (u32, u32, f64))| {
        let turn = z / slope / radius;
        format!(
            "{id},{},{},{},{volume},{layer},1\n",
            10.0 * radius * turn.sin(),
            10.0 * radius * (turn.cos() - 1.0),
            10.0 * z
        )
    };
    let hits: String = [(9, 4, 70.0), (8, 2, 23.0), (9, 2, 60.0), (9, 6, 82.0), (9, 8, 96.0)]
        .into_iter()
        .enumerate()
        .map(hit)
        .collect();
    sandbox.write("event1-hits.csv", format!("hit_id,x,y,z,volume_id,layer_id,module_id\n{hits}"));
    sandbox.write("candidates.csv", "hit_id,track_id\n0,1\n1,1\n2,1\n3,1\n4,1\n");
    sandbox
        .succeeds("fit event1-hits.csv --detector trackml --candidates candidates.csv -o fits.csv");
    let table = sandbox.read("fits.csv");
    let [names, values] =
        [0, 1].map(|line| table.lines().nth(line).unwrap().split(',').collect::<Vec<_>>());
    let value = |name: &str| {
        values[names.iter().position(|it| *it == name).unwrap()].parse::<f64>().unwrap()
    };
    assert_eq!((value("ok"), value("ndf"), value("charge")), (1.0, 5.0, 1.0));
    assert!(
        (value("pt") - 1.2).abs() < 0.06
            && value("d0").abs() < 0.005
            && (value("eta") - slope.asinh()).abs() < 1e-3,
        "{table}"
    );
}
