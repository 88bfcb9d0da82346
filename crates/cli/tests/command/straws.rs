//! `hitcube straws`.

use crate::Sandbox;

#[test]
fn a_simulated_stream_is_scored_drawn_verified_and_timed() {
    let sandbox = Sandbox::new();
    sandbox.succeeds(
        "simulate straws --events 200 --event-gap 2000 -o hits.csv --write-tubes tubes.parquet",
    );
    let summary = sandbox.json("straws hits.csv -o built_in.csv --plot out.svg");
    assert!(
        summary["score"]["efficiency"].as_f64().unwrap() > 0.8
            && summary["warnings"].as_array().unwrap().is_empty(),
        "{summary}"
    );
    assert!(sandbox.read("out.svg").contains("The first "));
    let table = sandbox.read("built_in.csv");
    assert!(table.starts_with("track,pair,phi,k,t0,t1,hits,z,"));

    // A track's hits are rows of the input, and lie within its time.
    let hits = sandbox.read("hits.csv");
    let times: Vec<i64> =
        hits.lines().skip(1).map(|line| line.split(',').nth(1).unwrap().parse().unwrap()).collect();
    for cells in table.lines().skip(1).map(|line| line.split(',').collect::<Vec<_>>()) {
        let start: i64 = cells[4].parse().unwrap();
        assert!(
            cells[6]
                .split(' ')
                .all(|row| (times[row.parse::<usize>().unwrap()] - start).abs() <= 245)
        );
    }
    sandbox.succeeds(
        "straws hits.csv -o other.csv --tubes tubes.parquet --tube-search all --bunch-length 300",
    );
    assert!(sandbox.read("other.csv") == table);
    assert_eq!(sandbox.json("verify straws hits.csv --backend cpu --preset plain")["agree"], true);
    assert_eq!(
        sandbox.json("bench straws hits.csv --repeat 2 --passes 1 --backend cpu")["items"],
        2 * times.len()
    );
}

#[test]
fn bad_hits_and_tubes_are_named() {
    let sandbox = Sandbox::new();
    for (table, flags, message) in [
        (
            "tube,time\n1,5\n70000,6\n",
            "",
            "hits.csv: line 3: the tube 70000 is not in the detector",
        ),
        (
            "tube,time\n1,5000\n2,3000\n3,2999\n",
            "",
            "hits.csv: line 4: its time, 2999, is more than one bunch length",
        ),
        ("tube,time (us)\n1,5\n", "", "must be in ns"),
        ("tube,time\n1,5.5\n", "", "line 2: `time` is 5.5, and must be a whole number"),
        ("tube,t\n1,5\n", "", "the header has no column `time`"),
        ("tube,time\n1,5\n", "--event-gap 50", "it has times of its own"),
        ("EvtNum,detID,isochrone\n0,1,0.2\n", "", "give the time between events with --event-gap"),
        ("EvtNum,detID,isochrone\n0,1,0.2\n", "--event-gap 50", "name its table with --tubes"),
    ] {
        sandbox.write("hits.csv", table);
        sandbox.fails(&format!("straws hits.csv -o out.csv {flags}"), 1, message);
    }
    sandbox.write("hits.csv", "tube,time\n");
    assert_eq!(sandbox.json("straws hits.csv -o out.csv")["tracks"], 0);
    sandbox.write(
        "tubes.csv",
        "tube_id,layer_id,sector_id,x,y,z,tube_length,angle\n1,1,0,-26,177,350,1500,0\n",
    );
    sandbox.fails("straws hits.csv --tubes tubes.csv", 1, "lengths must be in cm");
    sandbox.write(
        "tubes.csv",
        "tube_id,layer_id,sector_id,x,y,z,tube_length,angle\n1,1,6,-2.6,17.7,35,150,0\n",
    );
    sandbox.fails("straws hits.csv --tubes tubes.csv", 1, "tubes.csv: line 2: `sector` is 6");
}

#[test]
fn likely_mistakes_get_a_warning_and_steps_may_be_left_out() {
    let sandbox = Sandbox::new();
    sandbox.succeeds("simulate straws --events 100 --event-gap 2000 -o hits.csv");
    let rewrite = |row: &dyn Fn(&[&str]) -> String| {
        let table = sandbox.read("hits.csv");
        let lines = table.lines().map(|line| row(&line.split(',').collect::<Vec<_>>()) + "\n");
        sandbox.write("other.csv", lines.collect::<String>());
        sandbox.json("straws other.csv")
    };
    let [with_steps, without] = [
        rewrite(&|cells| cells.join(",")),
        rewrite(&|cells| [&cells[..4], &cells[5..]].concat().join(",")),
    ]
    .map(|summary| summary["score"]["particles"].as_f64().unwrap());
    assert!((without / with_steps - 1.0).abs() < 0.1, "{without} {with_steps}");
    let summary = rewrite(&|cells| cells[..4].join(","));
    assert!(summary["warnings"][0].as_str().unwrap().contains("there is no score"));

    sandbox.write("piled.csv", "event,tube,time\n0,1,5\n0,2,90\n1,1,7\n2,5,0\n");
    assert!(sandbox.json("straws piled.csv")["warnings"][0].as_str().unwrap().contains("one time"));
}
