//! One bad event among many.

use crate::{ONE_TRACK, Sandbox};

/// 2,000 events of one track, numbered from 100, after `spoil` has seen the rows of each.
fn events(spoil: impl Fn(usize, String) -> String) -> String {
    let (header, rows) = ONE_TRACK.split_once('\n').unwrap();
    let event =
        |id: usize| spoil(id, rows.lines().map(|row| format!("{id}{}\n", &row[1..])).collect());
    format!("{header}\n{}", (100..2100).map(event).collect::<String>())
}

#[test]
fn a_bad_event_in_a_table_is_named_or_skipped_and_the_others_are_unchanged() {
    let sandbox = Sandbox::new();
    sandbox.write("hits.csv", events(|_, rows| rows));
    sandbox.succeeds("triplets hits.csv -o clean.csv");
    let clean = sandbox.read("clean.csv");
    let expected: Vec<&str> = clean.lines().filter(|row| !row.starts_with("1400,")).collect();
    for (old, new, cause) in [
        (",3.6,", ",oops,", "`x` is \"oops\", which is not a number"),
        (",3.6,", ",,", "`x` is empty"),
        (",3.6,", ",inf,", "x is inf, and must be finite"),
        (",3.6,", ",", "the row has 4 cells"),
        (",18,", ",-1,", "`module` is -1"),
        (",18,", ",99,", "99"),
    ] {
        sandbox.write(
            "hits.csv",
            events(|id, rows| if id == 1500 { rows.replace(old, new) } else { rows }),
        );
        for part in ["hits.csv: line 5603: ", cause, "(event 1500)", "--skip-bad-events"] {
            sandbox.fails("triplets hits.csv -o out.csv", 1, part);
        }
        let summary = sandbox.json("triplets hits.csv --skip-bad-events -o kept.csv");
        let [skipped] = &summary["skipped_events"].as_array().unwrap()[..] else {
            panic!("{summary}")
        };
        assert!(skipped["event"] == 1400 && skipped["event_id"] == 1500, "{skipped}");
        assert!(summary["warnings"][0].as_str().unwrap().contains(cause), "{summary}");
        assert!(sandbox.read("kept.csv").lines().eq(expected.iter().copied()));
    }
}

#[test]
fn a_fault_of_no_known_event_or_of_all_is_never_skipped() {
    let sandbox = Sandbox::new();
    sandbox.write("hits.csv", format!("{ONE_TRACK}?,16,1,1,11\n"));
    sandbox.fails("triplets hits.csv --skip-bad-events -o out.csv", 1, "line 6: `event` is");
    sandbox.write("hits.csv", events(|_, rows| rows.replace(",18,", ",99,")));
    sandbox.fails("triplets hits.csv --skip-bad-events -o out.csv", 1, "every event is bad");
}

#[test]
fn a_bad_file_among_files_of_one_event_is_skipped() {
    let sandbox = Sandbox::new();
    sandbox.write("good.csv", ONE_TRACK);
    sandbox.write("cut.json", r#"{"x": [1, 2"#);
    let text = sandbox.succeeds("triplets good.csv cut.json good.csv --skip-bad-events -o out.csv");
    assert!(text.starts_with("2 tracks in 3 events of 8 hits; 1 event skipped"), "{text}");
    assert!(sandbox.read("out.csv").contains("\n2,0,3 2 1 0,"));

    sandbox.write(
        "modules.csv",
        "lower,upper,placement,gap,phi,scattering,lever\n7,8,flat,0.2,0,0.004,30\n",
    );
    let hits = "detid,x,y,z\n8,30.2,0.01,1.5\n7,30,0,1\n";
    sandbox.write("a.csv", format!("{hits}9,30,0,1\n"));
    sandbox.write("b.csv", format!("{hits}7,\"30,0,1\n"));
    sandbox.write("c.csv", hits);
    let summary =
        sandbox.json("doublets a.csv b.csv c.csv --geometry . --skip-bad-events -o out.csv");
    assert!(summary["pairs"] == 1 && summary["skipped_events"][1]["event"] == 1, "{summary}");
    assert!(sandbox.read("out.csv").contains("\n2,1,0,7,"));
}
