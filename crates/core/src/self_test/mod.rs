//! Checks that a device behaves as the kernels assume.

mod arithmetic;
mod control;

use crate::{Engine, Error, Result};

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
    let mut checks = arithmetic::check(engine)?;
    checks.push(control::check_long_loops(engine)?);
    checks.extend(control::check_teams(engine)?);
    Ok(checks)
}

/// Mesa's lavapipe ends a unit's loops after 65,535 turns in all, without a word.
pub(crate) fn refuse_short_loops(engine: &Engine) -> Result<()> {
    let device = engine.device();
    match control::check_long_loops(engine)?.failure {
        None => Ok(()),
        Some(failure) => Err(Error::unavailable(
            device.backend,
            format!(
                "{device} is refused, since it cuts long loops short and would give wrong \
                 results ({failure}); use a real GPU or the cpu backend"
            ),
        )),
    }
}
