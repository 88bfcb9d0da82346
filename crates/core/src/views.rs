//! Columns that lie spread through a buffer on a device, and copies between them.
//!
//! They keep each stage's layout its own: callers hand in, and get back, plain columns.

use bytemuck::Pod;

use crate::Error;
use crate::prelude::*;

/// A type that the columns of results on a device have: `u32`, `f32` or `f64`.
pub trait Element: Pod + Send + Sync + sealed::Sealed {}

mod sealed {
    pub trait Sealed {}
}

impl sealed::Sealed for u32 {}
impl sealed::Sealed for f32 {}
impl sealed::Sealed for f64 {}
impl Element for u32 {}
impl Element for f32 {}
impl Element for f64 {}

/// `len` values somewhere in a buffer.
#[derive(Debug, Clone)]
pub struct View {
    words: Buffer<u32>,
    element: &'static str,
    /// The words of one value. All distances count values.
    width: usize,
    len: usize,
    first: usize,
    step: usize,
    shift: u32,
    mask: u32,
}

impl View {
    /// All of `buffer`.
    pub fn of<T: Element>(buffer: &Buffer<T>) -> Self {
        Self::strided(buffer, 0, 1, buffer.len())
    }

    /// `len` values of `buffer`, from `first` on and `step` apart.
    pub fn strided<T: Element>(buffer: &Buffer<T>, first: usize, step: usize, len: usize) -> Self {
        let (element, width) = (std::any::type_name::<T>(), size_of::<T>() / size_of::<u32>());
        let words = buffer.cast();
        Self { words, element, width, len, first, step, shift: 0, mask: !0 }
    }

    /// The number of values.
    pub fn rows(&self) -> usize {
        self.len
    }

    /// Whether they have two words each.
    pub fn is_double(&self) -> bool {
        self.width == 2
    }

    /// Whether they are floats.
    pub fn is_float(&self) -> bool {
        self.element != "u32"
    }

    /// The engine whose device holds them.
    pub fn engine(&self) -> &Engine {
        self.words.engine()
    }

    /// The `field` of each word.
    pub fn bits(self, field: BitField) -> Self {
        Self { shift: field.shift, mask: field.mask, ..self }
    }

    /// Copies the values to `to`, from its value `first` on and `step` apart.
    pub fn copy_to<T: Element>(&self, to: &Buffer<T>, first: usize, step: usize) -> Result<()> {
        let (engine, width) = (to.engine(), self.width);
        engine.expect_own(&self.words, "a column")?;
        let Some(last) = self.len.checked_sub(1) else { return Ok(()) };
        assert!((self.first + last * self.step) * width < self.words.len());
        assert!(size_of::<T>() == width * size_of::<u32>() && first + last * step < to.len());
        let block = engine.tuning().copy_block;
        for word in 0..width {
            // SAFETY: places rise with the row, and the last row's are asserted to be in range.
            unsafe {
                CopyColumn {
                    block_length: block as u32,
                    len: self.len as u32,
                    from_first: (self.first * width + word) as u32,
                    from_step: (self.step * width) as u32,
                    shift: self.shift,
                    mask: self.mask,
                    to_first: (first * width + word) as u32,
                    to_step: (step * width) as u32,
                    from: self.words.arg(),
                    to: to.cast::<u32>().arg(),
                }
                .launch(engine, self.len.div_ceil(block));
            }
        }
        Ok(())
    }

    /// The values in a buffer of their own, which belongs to `engine`.
    pub fn to_buffer<T: Element>(&self, engine: &Engine) -> Result<Buffer<T>> {
        let buffer = Buffer::uninit(engine, self.len)?;
        self.copy_to(&buffer, 0, 1).map(|()| buffer)
    }
}

/// The one of `views` that is called `name`, in a buffer of its own.
pub fn named_column<T: Element>(
    views: &[(impl AsRef<str>, View)],
    name: &str,
) -> Result<Buffer<T>> {
    let (place, wanted) = (format!("the column `{name}`"), std::any::type_name::<T>());
    match views.iter().find(|(own, _)| own.as_ref() == name) {
        Some((_, view)) if view.element == wanted => view.to_buffer(view.words.engine()),
        Some((_, view)) => {
            Err(Error::input(place, format!("it holds {}, not {wanted}", view.element)))
        }
        None => {
            let names: Vec<&str> = views.iter().map(|(name, _)| name.as_ref()).collect();
            Err(Error::input(place, format!("there is none; there are {}", names.join(", "))))
        }
    }
}

/// Refuses a caller's columns unless their `lengths` are all `rows`.
pub fn expect_rows(rows: usize, lengths: &[usize]) -> Result<()> {
    if lengths.iter().all(|&length| length == rows) {
        return Ok(());
    }
    Err(Error::input(
        "the columns",
        format!("each must have {rows} rows, and they have {lengths:?}"),
    ))
}

/// Reads `len` words of `from`, shifts and masks them, and writes them to `to`.
#[kernel]
fn copy_column_kernel<N: Size>(
    work: &Work,
    block_length: u32,
    len: u32,
    from_first: u32,
    from_step: u32,
    shift: u32,
    mask: u32,
    to_first: u32,
    to_step: u32,
    from: &[u32],
    to: &mut [u32],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, len);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let row: Words<N> = lanes::rows::<N>(first, rows.end);
            let source = words::<N>(from_first) + row * words::<N>(from_step);
            let value =
                (lanes::gather::<u32, N>(from, source) >> words::<N>(shift)) & words::<N>(mask);
            lanes::scatter::<u32, N>(to, words::<N>(to_first) + row * words::<N>(to_step), value);
        }
        block = work.next_unshared(block);
    }
}
