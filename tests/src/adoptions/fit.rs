use hitcube::fit::{Detector, Fit};
use hitcube::interop::{Buffer, Segments};
use hitcube::{Engine, Result};

pub fn launch(engine: &Engine, word: &Buffer<u32>, float: &Buffer<f32>) -> Result<()> {
    let fit = Fit::new(engine, &Default::default(), &Detector::its2())?;
    fit.adopt(&Segments::from_counts(word)?, word, float, [float; 3], [float; 3]).map(drop)
}
