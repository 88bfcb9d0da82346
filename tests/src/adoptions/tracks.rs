use hitcube::interop::{Buffer, DeviceHits, Segments};
use hitcube::tracks::{Reconstruction, Tracker};
use hitcube::{Engine, Result};

pub fn launch(engine: &Engine, word: &Buffer<u32>, float: &Buffer<f32>) -> Result<()> {
    let stage = Reconstruction::new(engine, &Default::default(), &Tracker::its2())?;
    stage.adopt(&DeviceHits::new(&Segments::from_counts(word)?, word, [float; 3])?).map(drop)
}
