//! Two stages as one, with the data between them on the device.

use crate::{Compare, Comparison, Engine, EngineExt, Error, Result, Stage};

/// Makes the input of the stage `B` from the input and the output of the stage `A`.
pub trait Link<A: Stage, B: Stage>: Sync {
    /// For one batch, on the device.
    fn on_device(
        &self,
        next: &B,
        input: &A::DeviceInput,
        results: &A::DeviceOutput,
    ) -> Result<B::DeviceInput>;

    /// For a whole input, in plain Rust. Only [`Stage::reference`] calls it.
    fn on_host(&self, next: &B, input: &A::Input, output: &A::Output) -> Result<Box<B::Input>>;
}

/// A stage that runs `A` and then `B` on each batch of `A`. Its output is the pair of theirs.
/// Either may itself be a chain.
#[derive(Debug, Clone)]
pub struct Chain<A, B, L> {
    first: A,
    second: B,
    link: L,
}

impl<A: Stage, B: Stage, L: Link<A, B>> Chain<A, B, L> {
    /// Joins two stages that are on one device.
    pub fn new(first: A, link: L, second: B) -> Result<Self> {
        if !first.engine().shares_device(second.engine()) {
            let [one, other] = [first.engine(), second.engine()].map(Engine::device);
            let reason = format!("its stages are on two devices, {one} and {other}");
            return Err(Error::input("the chain", reason));
        }
        Ok(Self { first, second, link })
    }

    /// The stage that runs first.
    pub fn first(&self) -> &A {
        &self.first
    }

    /// The stage that runs second.
    pub fn second(&self) -> &B {
        &self.second
    }
}

impl<A: Stage, B: Stage, L: Link<A, B>> Stage for Chain<A, B, L> {
    const NAME: &'static str = "chain";

    type Input = A::Input;
    type Output = (A::Output, B::Output);
    type Batch = A::Batch;
    type DeviceInput = A::DeviceInput;
    type DeviceOutput = (A::DeviceOutput, B::DeviceOutput);

    fn engine(&self) -> &Engine {
        self.first.engine()
    }

    fn batches(&self, input: &A::Input) -> Result<Vec<A::Batch>> {
        self.first.batches(input)
    }

    fn split(&self, input: &A::Input, batch: &A::Batch) -> Option<[A::Batch; 2]> {
        self.first.split(input, batch)
    }

    fn lone_event(&self, batch: &A::Batch) -> Option<usize> {
        self.first.lone_event(batch)
    }

    fn share(&self, input: &A::Input, batch: &A::Batch) -> f64 {
        self.first.share(input, batch)
    }

    fn upload(&self, input: &A::Input, batch: &A::Batch) -> Result<A::DeviceInput> {
        self.first.upload(input, batch)
    }

    fn process(&self, input: &A::DeviceInput) -> Result<Self::DeviceOutput> {
        let early = self.first.process(input)?;
        let late = self.second.process(&self.link.on_device(&self.second, input, &early)?)?;
        Ok((early, late))
    }

    fn download(&self, results: &Self::DeviceOutput, output: &mut Self::Output) -> Result<()> {
        // A failure of any kernel shows in the last results, while the output is still untouched.
        self.second.download(&results.1, &mut output.1)?;
        // Half of the batch is in the output now, so no pool may try the batch again.
        self.first.download(&results.0, &mut output.0).map_err(|cause| {
            Error::input("the chain", format!("only a part of a batch's results arrived: {cause}"))
        })
    }

    fn reference(&self, input: &A::Input) -> Result<Self::Output> {
        let early = self.first.reference(input)?;
        let late = self.second.reference(&*self.link.on_host(&self.second, input, &early)?)?;
        Ok((early, late))
    }
}

/// The rows of both outputs count together.
impl<A: Compare, B: Compare> Compare for (A, B) {
    fn compare(&self, other: &Self) -> Comparison {
        let (early, late) = (self.0.compare(&other.0), self.1.compare(&other.1));
        Comparison {
            rows: early.rows + late.rows,
            differing_rows: early.differing_rows + late.differing_rows,
            first_difference: early.first_difference.or(late.first_difference),
            marginal_rows: early.marginal_rows + late.marginal_rows,
            float_error: early.float_error.max(late.float_error),
        }
    }
}
