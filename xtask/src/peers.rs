//! The tensor stage beside Open3D and Warp, on the same cloud in the same run.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell::{self, output};
use crate::tools;

const PACKAGES: [&str; 6] = [
    "numpy==2.4.6",
    "scipy==1.17.1",
    "laspy==2.7.0",
    "lazrs==0.8.2",
    "open3d==0.20.0",
    "warp-lang==1.20.1",
];
/// What Open3D loads as it starts.
const LIBRARIES: [&str; 4] = ["libusb-1.0-0", "libgl1", "libegl1", "libgomp1"];
const SCRIPT: &str = "xtask/peers/cloud_peers.py";
/// They give a point 33 and 211 neighbours in the airborne sample.
const RADII: [&str; 2] = ["1.125", "2.875"];

/// The wall and CPU seconds in a report of `hitcube bench` or of the peers' script.
fn seconds(command: &mut Command) -> Result<[f64; 2]> {
    let report = output(command).with_context(|| format!("{command:?} failed"))?;
    let number = |key: &str| {
        report.split_once(&format!("\"{key}\":"))?.1.split(',').next()?.trim().parse().ok()
    };
    number("wall_s")
        .zip(number("cpu_s"))
        .map(Into::into)
        .with_context(|| format!("no times in: {report}"))
}

pub fn compare(hitcube: &Path, cloud: &Path, flags: &[String]) -> Result<()> {
    if Path::new("/etc/debian_version").exists() {
        shell::install(&LIBRARIES)?;
    }
    let (python, script) =
        (tools::python_with("peers", &PACKAGES)?, shell::workspace().join(SCRIPT));
    println!("\nSeconds from memory to memory on {}", cloud.display());
    println!("radius  hitcube wall    CPU  Open3D wall  times ours  Warp CPU  times ours");
    for radius in RADII {
        let peer = |name| {
            seconds(Command::new(&python).arg(&script).arg(cloud).args([radius, "--peers", name]))
        };
        let [wall, cpu] = seconds(
            Command::new(hitcube)
                .args(["bench", "tensor", "--json", "--radius", radius])
                .arg(cloud)
                .args(flags),
        )?;
        let ([open3d, _], [_, warp]) = (peer("open3d")?, peer("warp_cpu")?);
        println!(
            "{radius:>6}{wall:>14.3}{cpu:>7.3}{open3d:>13.3}{:>12.1}{warp:>10.3}{:>12.1}",
            open3d / wall,
            warp / cpu
        );
    }
    Ok(())
}
