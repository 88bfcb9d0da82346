"""Changes to a small API, for the guard's tests.

Each is the source of a module in an internal crate, all of which the facade re-exports, unless
its own source follows `//facade`. `«old|new»` marks what changes.
"""

#: Each with a part of the line that must be reported, where `@` is the module's path.
BREAKS = {
    "removed_function": ("«pub fn f() {}|»", "fn @::f()"),
    "removed_export": ("pub fn f() {} //facade «pub use inner::*;|»", "fn @::f()"),
    "removed_module": ("«pub mod m {}|»", "mod @::m"),
    "removed_second_path": (
        "pub struct A; //facade pub use inner::A; «pub use inner::A as B;|»",
        "use @::B = @::A",
    ),
    "hidden": ("«|#[doc(hidden)]» pub fn f() {}", "fn @::f()"),
    "hidden_export": ("pub fn f() {} //facade «|#[doc(hidden)]» pub use inner::f;", "fn @::f()"),
    "behind_a_feature": (
        'pub fn f() {} //facade «|#[cfg(feature = "a")]» pub use inner::f;',
        "fn @::f()\n  with the features [], [b]\n",
    ),
    "behind_another_feature": (
        'pub fn f() {} //facade #[cfg(feature = "«a|b»")] pub use inner::f;',
        "fn @::f()\n  with the features [a], [a default]\n",
    ),
    "parameter_type": ("pub fn f(_: «u32|u64») {}", "fn @::f(u32)"),
    "parameter_order": ("pub fn f(«_: u8, _: i8|_: i8, _: u8») {}", "fn @::f(u8, i8)"),
    "return_type": ("pub fn f() -> Option<«u8|i8»> { None }", "Option<u8>"),
    "returned_bound": ("pub fn f() -> impl Send «+ Clone|» {}", "fn @::f() -> impl"),
    "lifetime": ("pub fn f(_: &«|'static» str) {}", "fn @::f(&str)"),
    "closure": ("pub fn f(_: impl «FnMut|Fn»(u8)) {}", "FnMut(u8)"),
    "added_bound": ("pub fn f<T«|: Send»>(_: T) {}", "fn @::f<T1>(T1)"),
    "now_sized": ("pub fn f<T«: ?Sized|»>(_: &T) {}", "fn @::f<T1>(&T1)"),
    "now_unsafe": ("pub «|unsafe» fn f() {}", "fn @::f()"),
    "not_const": ("pub «const|» fn f() {}", "const fn @::f"),
    "receiver": ("pub struct A; impl A { pub fn f(&«|mut» self) {} }", "fn @::A::f(&self)"),
    "private_method": ("pub struct A; impl A { pub«|(crate)» fn f() {} }", "fn @::A::f()"),
    "impl_bound": (
        "pub struct A<T>(T); impl<T«|: Copy»> A<T> { pub fn f() {} }",
        "fn @::A<T1>::f()",
    ),
    "constant_type": ("pub const C: «u8|u16» = 1;", "const @::C: u8"),
    "static_type": ("pub static S: «u8|u16» = 1;", "static @::S: u8"),
    "alias": ("pub type T = [u8; «2|3»];", "type @::T = [u8; 2]"),
    "private_alias": (
        "mod m { pub type T<U> = (U, «u8|i8»); } pub fn f(_: m::T<f32>) {}",
        "fn @::f((f32, u8))",
    ),
    "field_type": ("pub struct A { pub x: «f32|f64» }", "field @::A.x: f32"),
    "private_field": ("pub struct A { «pub|» x: u8, y: u8 }", "field @::A.x"),
    "added_field": ("pub struct A { pub x: u8, «|pub y: u8» }", "exhaustive @::A {x}"),
    "added_private_field": ("pub struct A(pub u8, «|u8»);", "exhaustive @::A(0)"),
    "struct_non_exhaustive": ("«|#[non_exhaustive]» pub struct A;", "exhaustive @::A"),
    "lost_repr": ("«#[repr(C)]|» pub struct A(u8);", "repr(c) @::A"),
    "field_order": (
        "#[repr(C)] pub struct A { «pub x: u8, pub y: u8|pub y: u8, pub x: u8» }",
        "field @::A.x has position 0",
    ),
    "added_variant": ("pub enum E { A, «|B» }", "exhaustive @::E {A}"),
    "added_hidden_variant": ("pub enum E { A, «|#[doc(hidden)] B» }", "exhaustive @::E {A}"),
    "removed_variant": ("#[non_exhaustive] pub enum E { A, «B|» }", "variant @::E::B"),
    "variant_field": ("pub enum E { A { x: u8, «|y: u8» } }", "exhaustive @::E::A {x}"),
    "enum_non_exhaustive": ("«|#[non_exhaustive]» pub enum E { A }", "exhaustive @::E {A}"),
    "discriminant": ("#[non_exhaustive] pub enum E { «|B,» A }", "discriminant @::E::A = 0"),
    "lost_send": ("pub struct A(«u8|std::rc::Rc<u8>»);", "Send for @::A"),
    "lost_sync": ("pub struct A(«u8|std::cell::Cell<u8>»);", "Sync for @::A"),
    "lost_unpin": ("pub struct A(«u8|std::marker::PhantomPinned»);", "Unpin for @::A"),
    "lost_unwind_safe": ("pub struct A(&'static «|mut» u8);", "::UnwindSafe for @::A"),
    "lost_derive": ("«#[derive(Clone)]|» pub struct A;", "Clone for @::A"),
    "lost_impl": ("pub trait T {} «impl T for u8 {}|»", "impl @::T for u8"),
    "lost_blanket_impl": ("pub trait T {} «impl<U: Copy> T for U {}|»", "impl<T1> @::T for T1"),
    "lost_impl_in_facade": (
        "pub struct A; //facade pub use inner::A; pub trait T {} «impl T for A {}|»",
        "impl @::T for @::A",
    ),
    "associated_type": (
        "pub trait T { type U; } impl T for u8 { type U = «u8|i8»; }",
        "type <u8 as @::T>::U = u8",
    ),
    "required_method": ("pub trait T { «|fn f();» }", "can implement @::T"),
    "hidden_required_method": ("pub trait T { «|#[doc(hidden)] fn f();» }", "can implement @::T"),
    "lost_default": ("pub trait T { const C: u8 «= 1|»; }", "can implement @::T"),
    "added_supertrait": ("pub trait T«|: Send» {}", "can implement @::T"),
    "lost_supertrait": ("pub trait T«: Send|» {}", "supertrait @::T"),
    "now_sealed": ("mod m { pub trait S {} } pub trait T«|: m::S» {}", "can implement @::T"),
    "unsafe_trait": ("pub «|unsafe» trait T {}", "can implement @::T"),
    "trait_method_safe": ("pub trait T { «unsafe|» fn f(); }", "unsafe fn @::T::f()"),
    "associated_bound": ("pub trait T { type U«|: Send»; }", "type @::T::U"),
    "not_dyn": ("pub trait T { «|fn f() {}» }", "dyn @::T"),
    "unnameable_method": (
        "mod m { pub struct A; impl A { «pub fn g(&self) {}|» } } pub fn f() -> m::A { m::A }",
        "fn _::A::g(&self)",
    ),
    "unnameable_send": (
        "mod m { pub struct B(«u8|*mut u8»); } pub trait T { fn f() -> m::B; }",
        "Send for _::B",
    ),
    "unnameable_associated_type": (
        "mod m {pub struct C(«pub|» u8);} pub trait T {type U;} impl T for u8 {type U = m::C;}",
        "field _::C.0: u8",
    ),
    "macro_rule": (
        "#[macro_export] macro_rules! m { («$x:expr|») => {} } //facade pub use ::internal::m;",
        "macro @::m!($_:expr)",
    ),
    "foreign_export": ("«pub use foreign;|»", "use @::foreign = foreign"),
    "cube_function": (
        "pub fn f() {} «pub mod f { pub fn expand() {} }|»",
        "fn @::f::expand()",
    ),
    "cube_method": (
        "pub struct A; impl A { pub fn f() {} «pub fn __expand_f() {}|» }",
        "fn @::A::__expand_f()",
    ),
}

COMPATIBLE = {
    "added_items": "«|pub fn f() {} pub struct A; pub mod m {}»",
    "added_method": "pub struct A; impl A { «|pub fn f() {}» }",
    "added_derive": "«|#[derive(Clone)]» pub struct A;",
    "added_field": "#[non_exhaustive] pub struct A { pub x: u8, «|pub y: u8» }",
    "private_fields": "pub struct A { pub x: u8, «y: u8|z: u16, w: u8» }",
    "reordered_fields": "pub struct A { «pub x: u8, pub y: u8|pub y: u8, pub x: u8» }",
    "added_variant": "#[non_exhaustive] pub enum E { A, «|B» }",
    "variant_field": "pub enum E { #[non_exhaustive] A { x: u8, «|y: u8» } }",
    "now_exhaustive": "«#[non_exhaustive]|» pub struct A;",
    "provided_method": "pub trait T { «|fn f(&self) {}» }",
    "added_default": "pub trait T { fn f()«;| {}» fn g(); }",
    "sealed_trait": "mod m { pub trait S {} } pub trait T: m::S { «|fn f(&self);» }",
    "now_const": "pub «|const» fn f() {}",
    "now_safe": "pub «unsafe|» fn f() {}",
    "fewer_bounds": "pub fn f<T: Copy «+ Send|»>(_: T) {}",
    "now_unsized": "pub fn f<T«|: ?Sized»>(_: &T) {}",
    "bounds_moved": "pub fn f«<T: Copy + Send>(_: T)|<T>(_: T) where T: Send + Copy» {}",
    "renamed_parameters": "pub fn f«<'a, T>(x: &'a T)|<'b, U>(y: &'b U)» {}",
    "self_spelled_out": "pub struct A; impl A { pub fn f() -> «Self|A» { A } }",
    "alias_spelled_out": "pub type P<T, U = u8> = (T, U); pub fn f(_: «P<i8>|(i8, u8)») {}",
    "constant_value": "pub const C: u8 = «1|2»;",
    "moved_to_a_module": "«pub struct A;|mod m {pub struct A;} pub use m::A;» pub fn f(_: A) {}",
    "moved_to_a_crate": "«pub struct Moved;|pub use second::Moved;» pub fn f(_: Moved) {}",
    "renamed_inside": (
        "pub struct «A|B»; pub fn f(_: «A|B») {} //facade pub use inner::{f, «A|B as A»};"
    ),
    "shorter_path": "pub mod m { pub struct A; } «|pub use m::A;» pub fn f(_: m::A) {}",
    "now_nameable": "mod m { pub struct C; } «|pub use m::C;» pub fn f(_: m::C) {}",
    "needs_no_feature": 'pub fn f() {} //facade «#[cfg(feature = "a")]|» pub use inner::f;',
    "hidden_removed": "«#[doc(hidden)] pub fn f() {}|»",
    "not_exported": "pub fn f() {} «pub fn g() {}|» //facade pub use inner::f;",
    "impl_of_internal_trait": (
        "pub struct A; pub trait T {} «impl T for A {}|» //facade pub use inner::A;"
    ),
    "hidden_cube_method": (
        "pub struct A; impl A { «#[doc(hidden)] pub fn f() {} pub fn __expand_f() {}|» }"
    ),
}
