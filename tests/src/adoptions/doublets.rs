use hitcube::doublets::Doublets;
use hitcube::interop::{Buffer, Segments};
use hitcube::{Engine, Result};

pub fn launch(engine: &Engine, word: &Buffer<u32>, float: &Buffer<f32>) -> Result<()> {
    let geometry = hitcube_truth::doublets::default_geometry();
    let finder = Doublets::new(engine, &Default::default(), &geometry)?;
    finder.adopt(&Segments::from_counts(word)?, word, [float; 3]).map(drop)
}
