//! Full disks, signals and closed pipes, and users' text that looks like something else.

use std::io::Write;
use std::process::{Child, Stdio};

use crate::{ONE_TRACK, Sandbox};

#[test]
fn a_write_that_fails_midway_leaves_the_old_file_whole() {
    let mut sandbox = Sandbox::new();
    sandbox.succeeds("simulate triplets --events 20 -o hits.csv");
    sandbox.succeeds("simulate tensor --points 20000 -o cloud.laz");
    sandbox.shell_start = Some("ulimit -f 16");
    for (run, outputs) in [
        ("triplets hits.csv -o", &["old.csv", "old.csv.gz", "old.parquet"][..]),
        ("triplets hits.csv --plot", &["old.png"]),
        ("tensor cloud.laz -o", &["old.las", "old.laz", "old.ply", "old.pcd"]),
        ("simulate fit -o", &["old.csv"]),
    ] {
        for output in outputs {
            sandbox.write(output, "old");
            sandbox.fails(&format!("{run} {output}"), 1, &format!("{output}: "));
            assert_eq!(sandbox.read(output), "old");
        }
    }
}

#[test]
fn a_read_only_file_and_an_input_by_another_name_are_not_replaced() {
    let sandbox = Sandbox::new();
    sandbox.write("hits.csv", ONE_TRACK);
    std::os::unix::fs::symlink("hits.csv", sandbox.path("link.csv")).unwrap();
    sandbox.fails("triplets hits.csv -o link.csv", 1, "already reads or writes that file");
    sandbox.write("kept.csv", "old");
    let read_only = std::os::unix::fs::PermissionsExt::from_mode(0o444);
    std::fs::set_permissions(sandbox.path("kept.csv"), read_only).unwrap();
    sandbox.fails("triplets hits.csv -o kept.csv", 1, "kept.csv: it exists, and is read-only");
    assert_eq!([sandbox.read("hits.csv"), sandbox.read("kept.csv")], [ONE_TRACK, "old"]);
}

/// Starts a run that waits for its input, and signals it once it has begun its output.
fn signalled(sandbox: &Sandbox, signal: i32) -> Child {
    sandbox.write("out.csv", "old");
    let mut command = sandbox.command("triplets /dev/stdin --backend cpu -o out.csv");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    while std::fs::read_dir(&sandbox.folder).unwrap().count() < 2 {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    // By now it has locked the file too.
    std::thread::sleep(std::time::Duration::from_millis(100));
    // SAFETY: the process is our child, and has not been waited for.
    assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
    child
}

#[test]
fn a_signal_leaves_the_old_file_and_nothing_else() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGXCPU, libc::SIGUSR1] {
        let sandbox = Sandbox::new();
        let mut child = signalled(&sandbox, signal);
        let _open_input = child.stdin.take();
        assert_eq!(child.wait().unwrap().code(), Some(128 + signal));
        assert_eq!(std::fs::read_dir(&sandbox.folder).unwrap().count(), 1);
        assert_eq!(sandbox.read("out.csv"), "old");
    }
}

#[test]
fn the_next_run_clears_up_after_one_that_was_killed_but_not_one_that_lives() {
    let sandbox = Sandbox::new();
    let files = || std::fs::read_dir(&sandbox.folder).unwrap().count();
    let mut child = signalled(&sandbox, libc::SIGSTOP);
    sandbox.succeeds("simulate fit --tracks 1 -o out.csv");
    let while_alive = files();
    child.kill().and_then(|()| child.wait()).unwrap();
    sandbox.succeeds("simulate fit --tracks 1 -o out.csv");
    assert_eq!((while_alive, files()), (2, 1));
}

#[test]
fn a_run_under_nohup_outlives_its_terminal() {
    let mut sandbox = Sandbox::new();
    sandbox.shell_start = Some("trap '' HUP");
    let mut child = signalled(&sandbox, libc::SIGHUP);
    child.stdin.take().unwrap().write_all(ONE_TRACK.as_bytes()).unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(sandbox.read("out.csv").lines().count(), 2);
}

#[test]
fn a_closed_pipe_is_no_fault() {
    let sandbox = Sandbox::new();
    sandbox.write("hits.csv", ONE_TRACK);
    for arguments in ["triplets hits.csv -o out.csv", "completions bash", "--help"] {
        let (_, closed) = std::io::pipe().unwrap();
        let output = sandbox.command(arguments).stdout(closed).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
    assert_eq!(sandbox.read("out.csv").lines().count(), 2);
}

#[test]
fn text_that_looks_like_a_formula_stays_text_and_reads_back() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in.csv", "x,y,z,=name\n0,0,0,=1+1\n-1,0,0,-5\n0,1,0,a;@b\n0,0,1,''@c\n1,1,1,-\n");
    let run = |from: &str, to: &str| {
        sandbox.succeeds(&format!("tensor {from} --radius 9 --fields neighbours -o {to}"))
    };
    run("in.csv", "out.csv");
    assert_eq!(
        sandbox.read("out.csv"),
        "x,y,z,'=name,neighbours\n0.0,0.0,0.0,'=1+1,5\n-1.0,0.0,0.0,-5,5\n0.0,1.0,0.0,\"a;@b\",5\n0.0,0.0,1.0,''@c,5\n1.0,1.0,1.0,-,5\n"
    );
    run("out.csv", "between.parquet");
    run("between.parquet", "again.csv");
    assert_eq!(sandbox.read("again.csv"), sandbox.read("out.csv"));
}

#[test]
fn a_name_in_a_message_cannot_steer_the_terminal() {
    let sandbox = Sandbox::new();
    sandbox.write("in.ply", "ply\nformat \u{1b}[2J 1.0\n");
    sandbox.fails("tensor in.ply", 1, "`\u{fffd}[2J` is not a format");
}
