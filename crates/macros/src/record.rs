//! `#[record]`: the host struct, the field addresses and the lanes of one layout.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Attribute, Error, Expr, Ident, ItemStruct, Result, Type, Visibility};

struct Field<'a> {
    docs: &'a [Attribute],
    name: &'a Ident,
    element: &'a Type,
    /// The length of an array.
    len: Option<&'a Expr>,
    is_float: bool,
}

struct Record<'a> {
    visibility: &'a Visibility,
    name: &'a Ident,
    /// The float type of all fields, if the record is generic.
    float: Option<&'a Ident>,
    fields: Vec<Field<'a>>,
}

pub fn expand(options: &[Ident], item: ItemStruct) -> Result<TokenStream> {
    let record = Record::parse(&item)?;
    if let Some(option) = options.iter().find(|it| *it != "packed" && *it != "lanes") {
        return Err(Error::new_spanned(option, "the options are `packed` and `lanes`"));
    } else if !options.is_empty() && record.fields.iter().any(|field| field.len.is_some()) {
        return Err(Error::new_spanned(&item.ident, "`packed` and `lanes` take no arrays"));
    }
    let [is_packed, has_lanes] = ["packed", "lanes"].map(|it| options.iter().any(|own| own == it));
    let (host, addresses) = (record.host(&item), record.addresses());
    let packed = is_packed.then(|| record.packed()).transpose()?;
    let lanes = has_lanes.then(|| record.lanes(is_packed));
    Ok(quote!(#host #addresses #packed #lanes))
}

impl<'a> Record<'a> {
    fn parse(item: &'a ItemStruct) -> Result<Self> {
        let float = item.generics.type_params().next().map(|generic| &generic.ident);
        let field = |field: &'a syn::Field| {
            let (element, len) = match &field.ty {
                Type::Array(array) => (&*array.elem, Some(&array.len)),
                scalar => (scalar, None),
            };
            let kind = element.to_token_stream().to_string();
            let is_allowed = float.map_or(kind == "u32" || kind == "f32", |float| *float == kind);
            let name = field.ident.as_ref().filter(|_| is_allowed).ok_or_else(|| {
                Error::new_spanned(
                    field,
                    "fields are named, and all `u32` or `f32`, or all generic",
                )
            })?;
            Ok(Field { docs: &field.attrs, name, element, len, is_float: kind != "u32" })
        };
        let fields = item.fields.iter().map(field).collect::<Result<_>>()?;
        Ok(Self { visibility: &item.vis, name: &item.ident, float, fields })
    }

    fn names(&self) -> Vec<&Ident> {
        self.fields.iter().map(|field| field.name).collect()
    }

    /// Whether a kernel can hold the record as one value.
    fn is_flat(&self) -> bool {
        self.float.is_none() && self.fields.iter().all(|field| field.len.is_none())
    }

    /// The type of the buffer's elements.
    fn word(&self) -> TokenStream {
        self.float.map_or(quote!(u32), |float| quote!(#float))
    }

    /// The position of each field among the record's words, and then their number.
    fn offsets(&self) -> Vec<TokenStream> {
        let mut offsets = vec![quote!(0usize)];
        for field in &self.fields {
            let (before, len) = (&offsets[offsets.len() - 1], field.len);
            offsets.push(len.map_or(quote!(#before + 1), |len| quote!(#before + #len)));
        }
        offsets
    }

    fn host(&self, item: &ItemStruct) -> TokenStream {
        let (name, names, own) = (self.name, self.names(), self.float);
        let bound = own.map(|float| quote!(<#float: bytemuck::Pod>));
        let words = self.offsets().pop();
        let in_kernels =
            self.is_flat().then(|| quote!(#[derive(CubeType)] #[expand(derive(Clone, Copy))]));
        quote! {
            #[derive(Debug, Clone, Copy, PartialEq)]
            #in_kernels
            #[repr(C)]
            #item

            // SAFETY: all fields are plain numbers, for which zeros are valid.
            unsafe impl #bound bytemuck::Zeroable for #name<#own> {}
            // SAFETY: all fields are plain numbers of one size, so there is no padding.
            unsafe impl #bound bytemuck::Pod for #name<#own> {}

            impl<#own> Record for #name<#own> {
                const WORDS: u32 = (#words) as u32;
                const NAMES: &'static [&'static str] = &[#(stringify!(#names)),*];
            }
        }
    }

    /// `…Fields`, with the address of each field.
    fn addresses(&self) -> TokenStream {
        let (visibility, name, own, word) = (self.visibility, self.name, self.float, self.word());
        let bound = self.float.map(|float| quote!(<#float: Scalar>));
        let (addresses, names) = (format_ident!("{name}Fields"), self.names());
        let mut offsets = self.offsets();
        let words = offsets.pop();
        let kinds = self.fields.iter().map(|field| match field.len {
            Some(_) => quote!(ArrayField),
            None => quote!(Field),
        });
        let kinds: Vec<_> = kinds.collect();
        let elements: Vec<_> = self.fields.iter().map(|field| field.element).collect();
        let constructor = |stride: TokenStream, step: TokenStream| {
            quote!(#addresses::<#own> {#(
                #names: #kinds::<#elements, #word>::new(start, #stride, comptime![(#offsets) as u32], #step)
            ),*})
        };
        let rows = constructor(quote!(1u32), quote!(comptime![(#words) as u32]));
        let columns = constructor(quote!(stride), quote!(1u32));
        let whole = self.is_flat().then(|| {
            quote! {
                #[cube]
                #[allow(dead_code)]
                impl #addresses {
                    /// The record in `row`.
                    pub fn get(&self, memory: &[u32], row: u32) -> #name {
                        #name { #(#names: self.#names.get(memory, row)),* }
                    }

                    /// Sets the record in `row`.
                    pub fn set(&self, memory: &mut [u32], row: u32, record: #name) {
                        #(self.#names.set(memory, row, record.#names);)*
                    }
                }
            }
        });
        quote! {
            #whole

            /// The address of each field of the record.
            #[derive(CubeType, Clone, Copy)]
            #[expand(derive(Clone, Copy))]
            #visibility struct #addresses #bound { #(pub #names: #kinds<#elements, #word>),* }

            #[cube]
            #[allow(dead_code, clippy::unused_self, clippy::identity_op)]
            impl #bound #name<#own> {
                /// Records that stand one after the other, from the word `start`.
                pub fn rows(start: u32) -> #addresses<#own> { #rows }

                /// A column for each field, `stride` words apart, from the word `start`.
                pub fn columns(start: u32, stride: u32) -> #addresses<#own> { #columns }
            }
        }
    }

    /// The words of each vector of a packed record, and the number of its vectors.
    fn vectors(&self) -> (usize, usize) {
        let width = self.fields.len().min(4);
        (width, self.fields.len() / width)
    }

    /// The index of vector `part` of the record at `index`, where `splat` makes a constant.
    fn vector_index(&self, part: usize, splat: impl Fn(u32) -> TokenStream) -> TokenStream {
        let (count, offset) = (splat(self.vectors().1 as u32), splat(part as u32));
        match (self.vectors().1, part) {
            (1, _) => quote!(index),
            (_, 0) => quote!(index * #count),
            _ => quote!(index * #count + #offset),
        }
    }

    fn packed(&self) -> Result<TokenStream> {
        let (name, names, (width, count)) = (self.name, self.names(), self.vectors());
        if self.float.is_some() || !width.is_power_of_two() || width * count != names.len() {
            return Err(Error::new_spanned(name, "a packed record has 2, 4, 8, 12… words"));
        }
        let parts: Vec<_> = (0..count).map(|part| format_ident!("part{part}")).collect();
        let indices: Vec<_> = (0..count).map(|it| self.vector_index(it, |n| quote!(#n))).collect();
        let loads = self.fields.iter().enumerate().map(|(at, Field { element, .. })| {
            let (part, word) = (&parts[at / width], at % width);
            quote!(#element::reinterpret(#part.extract(#word)))
        });
        let stores = names.chunks(width).zip(&parts).map(|(names, part)| {
            let (first, rest, words) = (names[0], &names[1..], 1..width);
            quote! {
                let mut #part = Vector::<u32, Const<#width>>::new(u32::reinterpret(self.#first));
                #(#part.insert(#words, u32::reinterpret(self.#rest));)*
            }
        });
        Ok(quote! {
            impl PackedRecord for #name {
                type Vector = Vector<u32, Const<#width>>;
            }

            #[cube]
            #[allow(dead_code)]
            impl #name {
                /// The record at `index`.
                pub fn load(records: &[Packed<#name>], index: u32) -> #name {
                    #(let #parts = records[(#indices) as usize];)*
                    #name { #(#names: #loads),* }
                }

                /// Stores the record at `index`.
                pub fn store(&self, records: &mut [Packed<#name>], index: u32) {
                    #(#stores records[(#indices) as usize] = #parts;)*
                }
            }
        })
    }

    /// `…Lanes`, with a record in each lane.
    fn lanes(&self, is_packed: bool) -> TokenStream {
        let (visibility, names) = (self.visibility, self.names());
        let lanes = format_ident!("{}Lanes", self.name);
        let (bound, own) = match self.float {
            Some(float) => (quote!(<#float: Float, N: Size>), quote!(<#float, N>)),
            None => (quote!(<N: Size>), quote!(<N>)),
        };
        let declarations =
            self.fields.iter().map(|Field { docs, name, element, is_float, .. }| {
                let kind = if *is_float { quote!(Number<#element, N>) } else { quote!(Words<N>) };
                quote!(#(#docs)* pub #name: #kind)
            });
        // Builds the struct from a vector for each field.
        let make = |value: &dyn Fn(&Field) -> TokenStream| {
            let values = self.fields.iter().map(|field| {
                let value = value(field);
                if field.is_float { quote!(math.number(#value)) } else { value }
            });
            quote!(#lanes::#own { #(#names: #values),* })
        };
        let scatter = self.float.is_none().then(|| {
            let addresses = format_ident!("{}Fields", self.name);
            let values = self.lane_values();
            quote! {
                /// Stores each lane's record at its row.
                pub fn scatter(&self, fields: #addresses, memory: &mut [u32], rows: Words<N>) {
                    #(fields.#names.scatter::<N>(memory, rows, #values);)*
                }
            }
        });
        let access = match self.float {
            Some(_) => TokenStream::new(),
            None if is_packed => self.packed_lanes(make),
            None => self.column_lanes(make),
        };
        let element = self.fields[0].element;
        let in_order = self.fields.iter().all(|field| field.is_float).then(|| {
            quote! {
                /// The fields, in the order of their declaration.
                pub fn in_order(&self) -> Sequence<Number<#element, N>> {
                    let mut all = Sequence::<Number<#element, N>>::new();
                    #(all.push(self.#names);)*
                    all
                }
            }
        });
        quote! {
            /// A record in each lane.
            #[derive(CubeType, Clone, Copy)]
            #[expand(derive(Clone, Copy))]
            #visibility struct #lanes #bound { #(#declarations),* }

            #[cube]
            #[allow(dead_code)]
            impl #bound #lanes #own { #access #scatter #in_order }
        }
    }

    /// The vector of each field of a `…Lanes`.
    fn lane_values(&self) -> Vec<TokenStream> {
        let values = self.fields.iter().map(|Field { name, is_float, .. }| match is_float {
            true => quote!(self.#name.lanes),
            false => quote!(self.#name),
        });
        values.collect()
    }

    fn packed_lanes(
        &self,
        make: impl Fn(&dyn Fn(&Field) -> TokenStream) -> TokenStream,
    ) -> TokenStream {
        let (name, names, lanes) = (self.name, self.names(), format_ident!("{}Lanes", self.name));
        let gathers = names.chunks(4).enumerate().map(|(part, names)| {
            let index = self.vector_index(part, |n| quote!(words::<N>(#n)));
            quote!(let (#(#names),*) = lanes::gather_quads::<N>(math, records, #index);)
        });
        let gathered =
            make(&|Field { name, element, .. }| quote!(Vector::<#element, N>::reinterpret(#name)));
        let repeated =
            make(&|Field { name, element, .. }| quote!(Vector::<#element, N>::new(record.#name)));
        quote! {
            /// The record at each lane's index.
            pub fn gather(math: &Math, records: &[Packed<#name>], index: Words<N>) -> #lanes<N> {
                #(#gathers)*
                #gathered
            }

            /// The record at `index`, in every lane.
            pub fn broadcast(math: &Math, records: &[Packed<#name>], index: u32) -> #lanes<N> {
                let record = #name::load(records, index);
                #repeated
            }
        }
    }

    fn column_lanes(
        &self,
        make: impl Fn(&dyn Fn(&Field) -> TokenStream) -> TokenStream,
    ) -> TokenStream {
        let (names, lanes) = (self.names(), format_ident!("{}Lanes", self.name));
        let addresses = format_ident!("{}Fields", self.name);
        let math = self.fields.iter().any(|field| field.is_float).then(|| quote!(math: &Math,));
        let loaded = make(&|Field { name, .. }| quote!(fields.#name.load::<N>(memory, row)));
        let repeated = make(&|Field { name, .. }| quote!(fields.#name.broadcast::<N>(memory, row)));
        let gathered = make(&|Field { name, .. }| quote!(fields.#name.gather::<N>(memory, rows)));
        let values = self.lane_values();
        quote! {
            /// The record at each lane's row.
            pub fn gather(#math fields: #addresses, memory: &[u32], rows: Words<N>) -> #lanes<N> {
                #gathered
            }

            /// The records from `row` on.
            pub fn load(#math fields: #addresses, memory: &[u32], row: u32) -> #lanes<N> { #loaded }

            /// The record at `row`, in every lane.
            pub fn broadcast(#math fields: #addresses, memory: &[u32], row: u32) -> #lanes<N> {
                #repeated
            }

            /// Stores the records from `row` on.
            pub fn store(&self, fields: #addresses, memory: &mut [u32], row: u32) {
                #(fields.#names.store::<N>(memory, row, #values);)*
            }
        }
    }
}
