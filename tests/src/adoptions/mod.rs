//! Launches the kernels that take a caller's buffers in and out, which no built-in case does.

use hitcube::{Engine, Result};
use hitcube_core::Buffer;

macro_rules! launch_all {
    ($($stage:ident),*) => {
        $(mod $stage;)*

        pub fn launch(engine: &Engine) -> Result<()> {
            let word = Buffer::from_vec(engine, vec![1])?;
            let float = Buffer::from_vec(engine, vec![2.0])?;
            $($stage::launch(engine, &word, &float)?;)*
            Ok(())
        }
    };
}
hitcube_stages::with_stages!(launch_all);
