use hitcube::interop::Buffer;
use hitcube::tensor::{Config, Tensor};
use hitcube::{Engine, Result};

pub fn launch(engine: &Engine, _: &Buffer<u32>, float: &Buffer<f32>) -> Result<()> {
    let mut config = Config::default();
    config.radius = Some(1.0);
    Tensor::new(engine, &config)?.adopt([float; 3])?;
    config.knn = vec![3];
    Tensor::new(engine, &config)?.adopt([float; 3]).map(drop)
}
