use hitcube::interop::{Buffer, Segments};
use hitcube::triplets::{Detector, Triplets};
use hitcube::{Engine, Result};

pub fn launch(engine: &Engine, word: &Buffer<u32>, float: &Buffer<f32>) -> Result<()> {
    let telescope = Detector::new(vec![1.0, 2.0, 3.0], 1)?;
    let finder = Triplets::new(engine, &Default::default(), &telescope)?;
    finder.adopt(&Segments::from_counts(word)?, word, [float; 3]).map(drop)
}
