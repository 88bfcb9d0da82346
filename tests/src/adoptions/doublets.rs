use hitcube::doublets::Doublets;
use hitcube::interop::{Buffer, Segments};
use hitcube::{Engine, Result, Stage};

pub fn launch(engine: &Engine, word: &Buffer<u32>, float: &Buffer<f32>) -> Result<()> {
    let tracker = hitcube_truth::doublets::Tracker::new();
    let finder = Doublets::new(engine, &Default::default(), tracker.geometry())?;
    let no_events = finder.upload(&Default::default(), &(0..0))?;
    finder.process(&no_events)?.column::<u32>("module_ends")?;
    finder.adopt(&Segments::from_counts(word)?, word, [float; 3]).map(drop)
}
