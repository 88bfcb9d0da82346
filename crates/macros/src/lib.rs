//! The attributes that declare hitcube's kernels and records.
//!
//! This crate is internal. `hitcube_core::prelude` re-exports it.

mod kernel;
mod record;

use proc_macro::TokenStream;
use syn::punctuated::Punctuated;
use syn::{Ident, Token, parse_macro_input};

// Every crate of hitcube depends on this one, so all are compiled again in another checkout.
const _: Option<&str> = option_env!("HITCUBE_CHECKOUT");

/// Declares an unchecked CubeCL kernel that is launched with named arguments.
///
/// `fn sort_hits_kernel` gets a struct `SortHits`, with a field for each parameter:
///
/// ```text
/// unsafe { SortHits { len, keys: keys.arg() }.launch(engine, items) };
/// ```
///
/// The engine supplies the parameters `work` and `math`, and the number of lanes of a generic
/// `Size`. `launch_with_lanes` takes another number of lanes.
#[proc_macro_attribute]
pub fn kernel(_options: TokenStream, item: TokenStream) -> TokenStream {
    kernel::expand(parse_macro_input!(item)).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Declares a layout once, for the host and for kernels. See `hitcube_core::record`.
#[proc_macro_attribute]
pub fn record(options: TokenStream, item: TokenStream) -> TokenStream {
    let options = parse_macro_input!(options with Punctuated::<Ident, Token![,]>::parse_terminated);
    record::expand(&Vec::from_iter(options), parse_macro_input!(item))
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}
