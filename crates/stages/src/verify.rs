//! Comparing a stage's results on several engines with its reference.

use hitcube_core::{Compare, Comparison, Engine, Result, Stage};

/// How one engine did on an input.
#[derive(Debug, Clone, serde::Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// Its output against the reference's.
    pub reference: Comparison,
    /// Its output against that of the first engine that agreed with the reference.
    pub first_device: Comparison,
}

impl Verdict {
    /// Whether both comparisons agree.
    pub fn agrees(&self) -> bool {
        self.reference.agrees() && self.first_device.agrees()
    }
}

/// Runs `input` on each engine, and compares the outputs with the reference and each other, as
/// `hitcube verify` does.
pub fn verify<S: Stage>(
    engines: &[Engine],
    build: impl Fn(&Engine) -> Result<S>,
    input: &S::Input,
) -> Vec<Result<Verdict>> {
    let (mut reference, mut first) = (None, None);
    let verdict = |engine| {
        let stage = build(engine)?;
        let output = stage.run(input)?;
        let expected = match &reference {
            Some(expected) => expected,
            None => reference.insert(stage.reference(input)?),
        };
        let verdict = Verdict {
            reference: output.compare(expected),
            first_device: output.compare(first.as_ref().unwrap_or(&output)),
        };
        if verdict.reference.agrees() {
            first.get_or_insert(output);
        }
        Ok(verdict)
    };
    engines.iter().map(verdict).collect()
}
