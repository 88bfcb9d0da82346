//! The command, as a user meets it.

mod bad_events;
#[cfg(unix)]
mod cache;
mod clouds;
mod devices;
mod doublets;
#[cfg(unix)]
mod faults;
mod fits;
mod inputs;
mod interface;
#[cfg(target_os = "linux")]
mod interpreted;
#[cfg(target_os = "linux")]
mod limits;
mod reports;
#[cfg(target_os = "linux")]
mod sharing;
mod stored;
mod straws;
mod studies;
mod tiles;
mod tracks;

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Output};

/// A folder of its own to run the command in.
struct Sandbox {
    folder: tempfile::TempDir,
    environment: Vec<(&'static str, std::ffi::OsString)>,
    /// What a shell does before each command, such as setting a limit.
    shell_start: Option<&'static str>,
}

impl Sandbox {
    fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), environment: Vec::new(), shell_start: None }
    }

    fn set(&mut self, name: &'static str, value: impl AsRef<OsStr>) {
        self.environment.push((name, value.as_ref().to_owned()));
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn command(&self, arguments: &str) -> Command {
        let program = env!("CARGO_BIN_EXE_hitcube");
        let mut command = Command::new(self.shell_start.map_or(program, |_| "sh"));
        if let Some(start) = self.shell_start {
            command.args(["-c", &format!("{start}; exec \"$@\""), "sh", program]);
        }
        command.args(arguments.split_whitespace()).current_dir(&self.folder);
        command.envs(self.environment.iter().cloned());
        command
    }

    fn run(&self, arguments: &str) -> Output {
        self.command(arguments).output().unwrap()
    }

    /// What a command that must succeed prints.
    fn succeeds(&self, arguments: &str) -> String {
        let output = self.run(arguments);
        assert!(
            output.status.success(),
            "{arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    fn json(&self, arguments: &str) -> serde_json::Value {
        serde_json::from_str(&self.succeeds(&format!("{arguments} --json"))).unwrap()
    }

    /// Holds a command to an exit status and a message, without a panic or a file left behind.
    fn fails(&self, arguments: &str, status: i32, message: &str) {
        let files = || std::fs::read_dir(&self.folder).unwrap().count();
        let (before, output) = (files(), self.run(arguments));
        let complaint = String::from_utf8_lossy(&output.stderr);
        assert!(
            complaint.contains(message) && !complaint.contains("panicked"),
            "{arguments}: {complaint}"
        );
        assert_eq!(
            (output.status.code(), files()),
            (Some(status), before),
            "{arguments}: {complaint}"
        );
    }
}

/// A table of one event with one track, in modules 16 to 22 of the VELO.
const ONE_TRACK: &str =
    "event,module,x,y,z\n7,16,1.1,2.2,11\n7,18,3.6,7.2,36\n7,20,6.1,12.2,61\n7,22,8.6,17.2,86\n";
