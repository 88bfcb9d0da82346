//! Builds and installs all that the benchmarks run, and hands over to their script.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::shell::{self, run};
use crate::{library, python, tools};

/// The peers of the stages `tensor` and `tracks`.
const PACKAGES: &[&str] = &[
    "pyacts==48.1.0",
    "pandas==3.1.2",
    "numpy==2.4.6",
    "scipy==1.17.1",
    "laspy==2.7.0",
    "lazrs==0.8.2",
    "open3d==0.20.0",
    "pgeof==0.3.4",
    "plyfile==1.1.5",
    "pykdtree==1.4.3",
    "small_gicp==1.0.1",
    "warp-lang==1.20.1",
];
/// What Open3D loads as it starts.
const LIBRARIES: [&str; 4] = ["libusb-1.0-0", "libgl1", "libegl1", "libgomp1"];

pub fn measure(stages: &[String]) -> Result<()> {
    let data = shell::data_folder()?;
    if Path::new("/etc/debian_version").exists() {
        shell::install(&LIBRARIES)?;
    }
    let (peers, wheel) = (tools::python_with("peers", PACKAGES)?, python::with_wheel()?);
    shell::build("hitcube")?;
    shell::build("device-peaks")?;
    let mut script = Command::new(&peers);
    script.arg(shell::workspace().join("xtask/bench/main.py")).args(stages);
    let programs = Some(shell::target()?.join("release"));
    for (flag, path) in [
        ("--programs", programs),
        ("--peers", Some(peers)),
        ("--wheel", Some(wheel)),
        ("--data", data),
    ] {
        script.args(path.into_iter().flat_map(|path| [flag.into(), path]));
    }
    script.env("HITCUBE_PREFIX", library::pack_native()?.with_file_name("hitcube"));
    script.envs(tools::test_environment()?).env("PYTHONDONTWRITEBYTECODE", "1");
    run(script.current_dir(shell::fresh_folder("bench")?))
}
