//! Cutting an input into batches that are runs of its items.

use std::num::NonZeroUsize;
use std::ops::Range;

use crate::{Engine, Error, Result};

/// Cuts `items` into batches of equal length: at most the engine's
/// [`batch_size`](crate::EngineOptions::batch_size), or without one `usual`.
pub fn even_batches(engine: &Engine, items: Range<usize>, usual: usize) -> Vec<Range<usize>> {
    let most = engine.options().batch_size.map_or(usual.max(1), NonZeroUsize::get);
    let count = items.len().div_ceil(most);
    let edge =
        |batch: usize| items.start + (items.len() as u128 * batch as u128 / count as u128) as usize;
    (0..count).map(|batch| edge(batch)..edge(batch + 1)).collect()
}

/// Cuts a run of items into batches of about equal weight, none far past `budget`
/// unless one item is, and none with more items than the engine's options allow.
pub fn batches_by_weight(
    engine: &Engine,
    weights: impl Iterator<Item = usize>,
    budget: usize,
) -> Vec<Range<usize>> {
    let weights: Vec<usize> = weights.collect();
    let total: usize = weights.iter().sum();
    let target = total.div_ceil(total.div_ceil(budget.max(1)).max(1));
    let most_items = engine.options().batch_size.map_or(usize::MAX, NonZeroUsize::get);
    let mut batches = Vec::new();
    let (mut start, mut weight) = (0, 0);
    for (end, item) in (1..).zip(&weights) {
        weight += item;
        if weight >= target || end - start == most_items || end == weights.len() {
            batches.push(start..end);
            (start, weight) = (end, 0);
        }
    }
    batches
}

/// The two halves of a batch that is a run of items, if it has more than one.
pub fn halves(batch: &Range<usize>) -> Option<[Range<usize>; 2]> {
    let middle = batch.start + batch.len() / 2;
    (batch.len() > 1).then_some([batch.start..middle, middle..batch.end])
}

/// The one item of a batch that is a run of items, if it has just one.
pub fn lone_item(batch: &Range<usize>) -> Option<usize> {
    (batch.len() == 1).then_some(batch.start)
}

/// `batch`, if an input of `len` items has it. Messages call an item `noun`.
pub fn batch_within(batch: &Range<usize>, len: usize, noun: &str) -> Result<Range<usize>> {
    match batch {
        _ if batch.is_empty() => Ok(0..0),
        _ if batch.end <= len => Ok(batch.clone()),
        _ => Err(Error::input(format!("{noun} {}", batch.end - 1), "it is not in the input")),
    }
}
