//! Launches the kernels that take a caller's buffers in and out, which no built-in case does.

use hitcube::{Engine, Result};
use hitcube_core::Buffer;
use hitcube_primitives::columns;

macro_rules! launch_all {
    ($($stage:ident),*) => {
        $(mod $stage;)*

        pub fn launch(engine: &Engine) -> Result<()> {
            let word = Buffer::from_vec(engine, vec![1])?;
            let float = Buffer::from_vec(engine, vec![2.0])?;
            columns::compare_neighbours(&word, 1, false)?;
            columns::find_segments(&word, 1)?;
            columns::add_scaled(&word, 1, &word)?;
            columns::convert::<f32, f64>(&float)?;
            columns::convert::<f64, f32>(&Buffer::from_vec(engine, vec![2.0])?)?;
            $($stage::launch(engine, &word, &float)?;)*
            Ok(())
        }
    };
}
hitcube_stages::with_stages!(launch_all);
