//! `hitcube devices`.

use anyhow::{Result, bail};
use hitcube::{BackendChoice, DeviceInfo, DeviceKind, Engine, Error};
use serde_json::json;

use crate::flags::Common;
use crate::report;

/// A device that was found, and the attempt to open it.
pub type Attempt = (DeviceInfo, hitcube::Result<Engine>);

/// Tries every device that the flags allow, backend by backend.
pub fn survey(common: &Common) -> Vec<(BackendChoice, hitcube::Result<Vec<Attempt>>)> {
    let open_all = |backend: BackendChoice| {
        let mut devices = hitcube::devices(backend)?;
        let count = devices.len();
        devices.retain(|device| common.allows_device(device));
        if devices.is_empty() {
            let reason = format!("there is no such device; it has {count}, numbered from 0");
            return Err(Error::unavailable(backend.name(), reason));
        }
        let attempt = |device: DeviceInfo| {
            let mut options = common.options();
            options.device = Some(device.index);
            (device, hitcube::open(backend, &options))
        };
        Ok(devices.into_iter().map(attempt).collect())
    };
    BackendChoice::ALL
        .iter()
        .copied()
        .filter(|&backend| common.allows_backend(backend))
        .map(|backend| (backend, open_all(backend)))
        .collect()
}

/// An error without the words that name its backend.
pub fn reason(error: &Error) -> String {
    match error {
        Error::Unavailable { reason, .. } => reason.clone(),
        other => other.to_string(),
    }
}

fn describe((device, engine): &Attempt, is_auto: bool) -> String {
    let kind = if device.kind == DeviceKind::Software { ", software" } else { "" };
    let mark = if is_auto { "  <- auto" } else { "" };
    let details = match engine.as_ref().map(Engine::limits) {
        Err(error) => format!("unusable: {}", reason(error)),
        Ok(limits) => format!(
            "{} MiB a buffer, {} bindings, {} units a cube, {} KiB shared, {}",
            limits.buffer_bytes >> 20,
            limits.bindings.map_or("any number of".into(), |count| count.to_string()),
            limits.cube_units,
            limits.shared_bytes >> 10,
            if limits.f64 { "f64" } else { "no f64" }
        ),
    };
    let id = format!("{}:{}", device.backend, device.index);
    format!("{id:<8}{} ({}{kind}){mark}\n{:8}{details}", device.name, device.api, "")
}

pub fn run(common: &Common) -> Result<()> {
    let auto = hitcube::open(BackendChoice::Auto, &common.options()).ok();
    let (mut lines, mut devices, mut absent) = (Vec::new(), Vec::new(), Vec::new());
    for (backend, found) in survey(common) {
        match found {
            Err(error) if backend == common.backend => bail!(error),
            Err(error) => {
                lines.push(format!("{backend:<8}absent: {}", reason(&error)));
                absent.push(json!({ "backend": backend.name(), "reason": reason(&error) }));
            }
            Ok(attempts) => {
                for attempt @ (device, engine) in &attempts {
                    let is_auto = auto.as_ref().is_some_and(|auto| auto.device() == device);
                    lines.push(describe(attempt, is_auto));
                    let mut entry = json!(device);
                    entry["auto"] = json!(is_auto);
                    entry["limits"] = json!(engine.as_ref().ok().map(Engine::limits));
                    entry["unusable"] = json!(engine.as_ref().err().map(reason));
                    devices.push(entry);
                }
            }
        }
    }
    #[allow(unused_mut, reason = "only the cpu backend adds to it")]
    let mut summary = json!({ "devices": devices, "absent": absent });
    #[cfg(feature = "cpu")]
    if common.allows_backend(BackendChoice::Cpu) {
        let cache = hitcube_cpu::cache_folder();
        summary["cache"] = json!(cache.as_ref().ok().map(|folder| folder.to_string_lossy()));
        lines.push(match cache {
            Ok(folder) => format!("The CPU's compiled kernels are kept in {}", folder.display()),
            Err(reason) => format!("The CPU's compiled kernels are not kept: {reason}"),
        });
    }
    report::print(common, &summary, &lines.join("\n"))
}
