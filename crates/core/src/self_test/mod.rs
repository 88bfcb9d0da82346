//! Checks that a device behaves as the kernels assume.

mod arithmetic;
mod control;

use crate::{Engine, Error, MathMode, Result};

/// The outcome of one check of [`Engine::self_test`].
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Check {
    /// What was tried.
    pub name: &'static str,
    /// What went wrong, if anything did.
    pub failure: Option<String>,
}

pub(crate) fn run(engine: &Engine) -> Result<Vec<Check>> {
    let _span = tracing::info_span!("self_test").entered();
    let mut checks = arithmetic::check(engine, 1 << 16)?;
    checks.push(control::check_long_loops(engine)?);
    checks.extend(control::check_teams(engine, 40)?);
    Ok(checks)
}

/// Refuses a GPU that would give other answers than the rest.
pub(crate) fn refuse_faulty(engine: &Engine) -> Result<()> {
    let device = engine.device();
    let refuse = |checks: &[Check], fault: &str, advice: &str| {
        let failure = checks.iter().find_map(|check| Some((check.name, check.failure.as_ref()?)));
        failure.map_or(Ok(()), |(name, failure)| {
            let reason =
                format!("{device} is refused, since {fault} ({name}: {failure}); {advice}");
            Err(Error::unavailable(device.backend, reason))
        })
    };
    // Mesa's lavapipe ends a unit's loops after 65,535 turns in all, without a word.
    refuse(
        &[control::check_long_loops(engine)?],
        "it cuts long loops short and would give wrong results",
        "use a real GPU or the cpu backend",
    )?;
    refuse(
        &control::check_teams(engine, 4)?,
        "its units do not work together and would give wrong results",
        "update its driver, or use another backend",
    )?;
    if engine.options().math == MathMode::Strict {
        refuse(
            &arithmetic::check(engine, 1 << 10)?,
            "its arithmetic differs from that of other devices",
            "use another backend, or choose fast maths to accept small differences",
        )?;
    }
    Ok(())
}
