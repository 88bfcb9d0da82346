//! Holding a stage to the promise of the same answer everywhere.
//!
//! [`check`] is all that a test needs. It gives each backend's output, for a snapshot:
//!
//! ```
//! use hitcube::tensor::{Config, Tensor};
//!
//! let cloud: Vec<_> = (0..100).map(|at| [f64::from(at % 10), f64::from(at / 10), 0.0]).collect();
//! for (backend, features) in hitcube::testing::check(|it| Tensor::new(it, &Config::default()), &cloud)? {
//!     // insta::assert_debug_snapshot!(format!("plane@{backend}"), features.neighbours());
//!     assert_eq!(features.len(), 100, "on {backend}");
//! }
//! # Ok::<(), hitcube::Error>(())
//! ```

use std::borrow::Borrow;
use std::num::NonZeroUsize;

pub use hitcube_stages::{Verdict, verify};

use crate::{
    BackendChoice, Compare, Comparison, Engine, EngineOptions, Error, Pool, Result, Schedule, Stage,
};

/// The best device of each backend that `HITCUBE_BACKENDS` names, as in `cpu,wgpu`. Without that
/// variable, the backends are those that have a device which opens, a software one included.
pub fn engines(options: &EngineOptions) -> Result<Vec<Engine>> {
    if let Ok(names) = std::env::var("HITCUBE_BACKENDS") {
        return crate::open_all(names.split(','), options);
    }
    let found: Vec<Engine> =
        BackendChoice::ALL.iter().flat_map(|&backend| crate::open(backend, options)).collect();
    if found.is_empty() { Ok(vec![crate::open(BackendChoice::Auto, options)?]) } else { Ok(found) }
}

/// Runs `input` on each of [`engines`], and gives the outputs with their backends' names. It is an
/// error unless all agree with the reference and each other, also in small batches on a pool.
pub fn check<S: Stage>(
    build: impl Fn(&Engine) -> Result<S>,
    input: &(impl Borrow<S::Input> + ?Sized),
) -> Result<Vec<(&'static str, S::Output)>> {
    let input = input.borrow();
    let mut options = EngineOptions::default();
    let all = engines(&options)?;
    let (reference, mut outputs) =
        (build(&all[0])?.reference(input)?, Vec::<(_, S::Output)>::new());
    for engine in &all {
        let output = build(engine)?.run(input)?;
        expect_agreement(
            &output.compare(&reference),
            &format!("{} and the reference", engine.device()),
        )?;
        if let Some((first, expected)) = outputs.first() {
            expect_agreement(
                &output.compare(expected),
                &format!("{} and {first}", engine.device()),
            )?;
        }
        outputs.push((engine.device().backend, output));
    }
    let pooled =
        |options: &EngineOptions| Pool::new(engines(options)?, Schedule::RoundRobin)?.build(&build);
    // The smallest batch size, by powers of four, that leaves few enough batches to be quick.
    options.batch_size = Some(NonZeroUsize::MIN);
    while pooled(&options)?.first().batches(input)?.len() > MOST_BATCHES
        && options.batch_size < NonZeroUsize::new(1 << 30)
    {
        options.batch_size = options.batch_size.and_then(|size| NonZeroUsize::new(4 * size.get()));
    }
    let in_pieces = pooled(&options)?.run(input)?;
    expect_agreement(&in_pieces.compare(&outputs[0].1), "small batches and large ones")?;
    Ok(outputs)
}

const MOST_BATCHES: usize = 32;

fn expect_agreement(comparison: &Comparison, pair: &str) -> Result<()> {
    let Comparison { rows, differing_rows, float_error, .. } = comparison;
    match &comparison.first_difference {
        _ if comparison.agrees() => Ok(()),
        Some(place) => {
            let reason = format!("{pair} differ, in {differing_rows} of {rows} rows");
            Err(with_position(Error::input(place, reason), place))
        }
        None => Err(Error::input(
            "the floats",
            format!("{pair} differ by {float_error:.1} times the tolerance"),
        )),
    }
}

/// Sets the event or the row of `error`, if `place` starts with one, as in "event 3" or "point 7".
fn with_position(error: Error, place: &str) -> Error {
    let mut words = place.split([' ', ',', ':']);
    match (words.next(), words.next().and_then(|number| number.parse().ok())) {
        (Some("event"), Some(event)) => error.in_event(event),
        (Some("row" | "point" | "road" | "track"), Some(row)) => error.at_row(row),
        _ => error,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_disagreement_has_its_event_or_its_row() {
        for (place, expected) in [
            ("event 3, hits 1 and 2", (Some(3), None)),
            ("point 7", (None, Some(7))),
            ("the counts", (None, None)),
        ] {
            let mut comparison = Comparison::default();
            comparison.add_difference(1, || place.into());
            let error = expect_agreement(&comparison, "two devices").unwrap_err();
            assert_eq!((error.event(), error.row()), expected, "{error}");
        }
    }
}
