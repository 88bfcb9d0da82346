//! The one list of stages, and each stage's crate under the stage's name.
//!
//! The crates above this one declare a module for each stage with `with_stages!`, so the compiler
//! names whatever a new stage still lacks. `cargo fmt` does not follow such declarations, but
//! `cargo xtask fmt` does. This crate is internal.

mod verify;

pub use verify::{Verdict, verify};

macro_rules! register {
    ($($stage:ident = $algorithm:ident),* $(,)?) => {
        $(pub use $algorithm as $stage;)*

        /// Calls the macro `$then` with the names of all stages, separated by commas.
        #[macro_export]
        macro_rules! with_stages {
            ($then:ident) => { $then! { $($stage),* } };
        }
    };
}

// The command lists the stages in this order.
register! {
    triplets = hitcube_triplets,
    straws = hitcube_straws,
    doublets = hitcube_doublets,
    tracks = hitcube_tracks,
    fit = hitcube_fit,
    tensor = hitcube_tensor,
}

/// Declares a public module for each stage: `with_stages!(stage_modules)`.
#[macro_export]
macro_rules! stage_modules {
    ($($stage:ident),*) => { $(pub mod $stage;)* };
}
