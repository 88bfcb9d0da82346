//! `#[kernel]`: a struct of named arguments for each kernel.

use heck::ToUpperCamelCase;
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Error, FnArg, ItemFn, PatType, Result, Type, TypeParam};

fn is_lane_count(generic: &TypeParam) -> bool {
    generic.bounds.to_token_stream().to_string() == "Size"
}

/// What the host passes for `parameter`.
fn argument_type(parameter: &PatType) -> TokenStream {
    let is_comptime = parameter.attrs.iter().any(|it| it.path().is_ident("comptime"));
    let own = match &*parameter.ty {
        Type::Reference(reference) => &*reference.elem,
        other => other,
    };
    match own {
        _ if is_comptime => quote!(#own),
        Type::Slice(_) => quote!(BufferArg),
        _ => quote!(<#own as LaunchArg>::RuntimeArg),
    }
}

pub fn expand(kernel: ItemFn) -> Result<TokenStream> {
    let (function, visibility) = (&kernel.sig.ident, &kernel.vis);
    let name = function
        .to_string()
        .strip_suffix("_kernel")
        .map(|stem| format_ident!("{}", stem.to_upper_camel_case(), span = function.span()))
        .ok_or_else(|| Error::new_spanned(function, "a kernel's name ends in `_kernel`"))?;

    let (mut fields, mut arguments) = (Vec::new(), Vec::new());
    for input in &kernel.sig.inputs {
        let FnArg::Typed(parameter) = input else {
            return Err(Error::new_spanned(input, "a kernel is a free function"));
        };
        let (field, kind) = (&parameter.pat, argument_type(parameter));
        arguments.push(match &*field.to_token_stream().to_string() {
            "work" => quote!(teams.work),
            "math" => quote!(engine.math()),
            _ => {
                fields.push(quote!(#visibility #field: #kind));
                quote!(self.#field)
            }
        });
    }

    // A type that a field mentions belongs to the struct, and any other to `launch`.
    let mentioned = quote!(#(#fields)*).to_string();
    let is_mentioned = |generic: &&TypeParam| {
        mentioned.split(|it: char| !it.is_alphanumeric()).any(|word| generic.ident == word)
    };
    let types = || kernel.sig.generics.type_params().filter(|generic| !is_lane_count(generic));
    let (own, others): (Vec<_>, Vec<_>) = types().partition(is_mentioned);
    let [all_names, own_names, other_names] = [&types().collect(), &own, &others]
        .map(|list| list.iter().map(|generic| &generic.ident).collect::<Vec<_>>());

    let has_lanes = kernel.sig.generics.type_params().any(is_lane_count);
    let lanes = has_lanes.then(|| quote!(lanes.0,));
    let body = quote! {
        let teams = engine.teams_on(items.into());
        let _launching = engine.start_launch();
        // SAFETY: the caller vouches for every index.
        unsafe {
            #function::launch_unchecked::<#(#all_names),*>(
                engine.client(), teams.cubes, teams.units, #lanes #(#arguments),*
            );
        }
    };
    let launch = quote!(#visibility unsafe fn launch<#(#others),*>(self, engine: &Engine, items: impl Into<LaunchGrid>));
    let launchers = if has_lanes {
        quote! {
            #[allow(dead_code)]
            #launch {
                let lanes = LaneCount(engine.lanes());
                // SAFETY: the caller vouches for every index.
                unsafe { self.launch_with_lanes::<#(#other_names),*>(engine, items, lanes) }
            }

            #visibility unsafe fn launch_with_lanes<#(#others),*>(
                self, engine: &Engine, items: impl Into<LaunchGrid>, lanes: LaneCount,
            ) { #body }
        }
    } else {
        quote!(#launch { #body })
    };
    Ok(quote! {
        #[cube(launch_unchecked)]
        #kernel

        #visibility struct #name<#(#own),*> { #(#fields),* }

        impl<#(#own),*> #name<#(#own_names),*> { #launchers }
    })
}
