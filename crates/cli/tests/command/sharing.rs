//! Sharing the machine: threads, and memory that runs out.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use crate::Sandbox;

/// The value of `key` in the status of each thread of `process`.
fn of_threads(process: &str, key: &str) -> Vec<String> {
    let threads = std::fs::read_dir(format!("/proc/{process}/task")).unwrap();
    let statuses =
        threads.filter_map(|it| std::fs::read_to_string(it.ok()?.path().join("status")).ok());
    statuses
        .filter_map(|status| {
            Some(status.lines().find_map(|line| line.strip_prefix(key))?.trim().into())
        })
        .collect()
}

#[test]
fn threads_are_not_pinned_and_sleep_while_there_is_no_input() {
    let sandbox = Sandbox::new();
    sandbox.succeeds("simulate straws --events 9000 -o hits.csv");
    let mut command = sandbox.command("straws /dev/stdin --backend cpu");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(sandbox.read("hits.csv").as_bytes()).unwrap();
    let process = child.id().to_string();
    let wake_ups = || {
        of_threads(&process, "voluntary_ctxt_switches:")
            .iter()
            .map(|it| it.parse::<i64>().unwrap())
            .sum::<i64>()
    };
    let is_idle = |_| {
        let before = wake_ups();
        std::thread::sleep(Duration::from_millis(500));
        wake_ups() - before < 50
            && of_threads(&process, "State:").iter().all(|it| it.starts_with('S'))
    };
    assert!((0..120).any(is_idle));
    let cores = |process| BTreeSet::from_iter(of_threads(process, "Cpus_allowed_list:"));
    assert_eq!(cores(&process), cores("self"));
    assert!(child.wait().unwrap().success());
}

/// One module, and between two small events one that has 25 million pairs.
fn hot_module() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "modules.csv",
        "lower,upper,placement,gap,phi,scattering,lever\n7,8,flat,0.2,0,0.004,30\n",
    );
    let event = |(id, copies)| format!("{id},7,30,0,1\n{id},8,30.2,0.01,1.1\n").repeat(copies);
    sandbox.write(
        "hits.csv",
        "event,detid,x,y,z\n".to_owned() + &[(4, 1), (5, 5000), (6, 2)].map(event).concat(),
    );
    sandbox
}

#[test]
fn an_event_that_does_not_fit_in_memory_is_named_or_skipped() {
    let mut sandbox = hot_module();
    let run = "doublets hits.csv --geometry modules.csv --backend cpu --threads 2";
    // A pair takes 28 bytes.
    sandbox.shell_start = Some("ulimit -d 950000");
    assert_eq!(sandbox.json(run)["pairs"], 25_000_005);
    sandbox.shell_start = Some("ulimit -d 600000");
    for part in ["hits.csv: event 5: out of memory", "--skip-bad-events would"] {
        sandbox.fails(&format!("{run} -o out.csv"), 1, part);
    }
    let summary = sandbox.json(&format!("{run} --skip-bad-events"));
    assert!(summary["pairs"] == 5 && summary["skipped_events"][0]["event_id"] == 5, "{summary}");
}

#[test]
fn however_little_memory_there_is_a_failure_is_one_line() {
    let sandbox = Sandbox::new();
    sandbox.succeeds("simulate tensor --points 1000000 -o in.las");
    for megabytes in [24, 32, 48, 64, 96, 128, 160, 200, 250] {
        let mut command = std::process::Command::new("sh");
        let line = format!(
            "ulimit -d {megabytes}000; exec \"$0\" tensor in.las --backend cpu --threads 2 -o out.las"
        );
        command.args(["-c", &line, env!("CARGO_BIN_EXE_hitcube")]).current_dir(&sandbox.folder);
        let output = command.output().unwrap();
        let complaint = String::from_utf8_lossy(&output.stderr);
        let is_one_line = complaint.lines().count() == 1
            && complaint.contains("memory")
            && !complaint.contains("backend");
        let has_output = std::fs::remove_file(sandbox.path("out.las")).is_ok();
        assert!(
            has_output && megabytes > 100 || is_one_line && output.status.code() == Some(1),
            "{megabytes}: {output:?}"
        );
        assert_eq!(sandbox.folder.path().read_dir().unwrap().count(), 1);
    }
}
