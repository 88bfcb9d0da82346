use hitcube::interop::Buffer;
use hitcube::straws::Straws;
use hitcube::{Engine, Result, Stage};

pub fn launch(engine: &Engine, word: &Buffer<u32>, _: &Buffer<f32>) -> Result<()> {
    let finder = Straws::new(engine, &Default::default(), &Default::default())?;
    finder.process(&finder.adopt(word, word)?)?.column::<f32>("k").map(drop)
}
