use hitcube::fit::{Detector, Fit};
use hitcube::interop::{Buffer, Segments};
use hitcube::{Engine, Result};
use hitcube_stages::fit::GlobalHits;

pub fn launch(engine: &Engine, word: &Buffer<u32>, float: &Buffer<f32>) -> Result<()> {
    let fit = Fit::new(engine, &Default::default(), &Detector::its2())?;
    let double = Buffer::from_vec(engine, vec![2.0])?;
    let hits = GlobalHits {
        layer: word.clone(),
        alpha: None,
        x: double.clone(),
        y: double.clone(),
        z: float.clone(),
        errors: [double.clone(), double],
        are_variances: false,
        cov_yz: float.clone(),
    };
    fit.adopt_global(&Segments::from_counts(word)?, &hits).map(drop)
}
