//! The batches of the stage.
//!
//! A search by radius cuts the cloud into regions. A search for nearest neighbours knows no bound on
//! their distance, so each of its batches holds the whole cloud, and has some rows as its targets.

use std::ops::Range;
use std::sync::Arc;

use hitcube_core::{Engine, EngineInternals, Error, Result, halves};

use crate::grid::Grid;
use crate::kernels::tree::Located;
use crate::regions::{self, Region};
use crate::{Cloud, Config};

/// Each batch of rows sorts the whole cloud, so no more than this are made by choice.
const MAX_ROW_BATCHES: usize = 4;

/// A part of a cloud that goes through the device at once.
#[derive(Debug, Clone)]
pub struct Fragment {
    pub(crate) cloud_len: usize,
    /// The number of queries, if there are any.
    pub(crate) queries: Option<usize>,
    pub(crate) part: Part,
}

#[derive(Debug, Clone)]
pub(crate) enum Part {
    /// With queries, it is a region of a copy of the cloud that those follow.
    Region(Region, Option<Arc<Cloud>>),
    /// Rows of the output.
    Rows(Range<usize>),
}

/// The rows of the output that the targets of a fragment have.
#[derive(Debug, Clone)]
pub(crate) struct Destination {
    /// Target t has the entry `first + t` of these, or without them that number, less `shift`.
    pub rows: Option<Arc<Vec<u32>>>,
    pub first: usize,
    pub shift: usize,
    /// The rows of the whole output.
    pub total: usize,
    /// Whether some of those are in no fragment.
    pub has_gaps: bool,
}

impl Destination {
    /// The rows from `first` on.
    pub fn in_order(first: usize, total: usize) -> Self {
        Self { rows: None, first, shift: 0, total, has_gaps: false }
    }

    #[inline]
    pub fn row(&self, target: usize) -> usize {
        let entry = self.first + target;
        self.rows.as_ref().map_or(entry, |rows| rows[entry] as usize) - self.shift
    }
}

impl Fragment {
    /// The rows of the whole output.
    pub(crate) fn total(&self) -> usize {
        self.queries.unwrap_or(self.cloud_len)
    }

    fn with(&self, part: Part) -> Self {
        Self { cloud_len: self.cloud_len, queries: self.queries, part }
    }

    /// The regions of a search on `grid`. There is at least one.
    pub(crate) fn regions(
        engine: &Engine,
        cloud: &[[f64; 3]],
        queries: Option<&[[f64; 3]]>,
        grid: Grid,
    ) -> Result<Vec<Self>> {
        let suited = engine.tuning().tensor_batch;
        let budget = engine.options().batch_size.map_or(suited, |most| most.get().min(suited));
        let joined = queries.map(|queries| Arc::new([cloud, queries].concat()));
        let mut regions =
            regions::plan(engine, joined.as_deref().map_or(cloud, |it| it), grid, budget)?;
        let has_queries = |region: &Region| region.positions_from(cloud.len())[0] < region.owned;
        if queries.is_some() && regions.iter().any(has_queries) {
            regions.retain(has_queries);
        }
        let (cloud_len, queries) = (cloud.len(), queries.map(<[_]>::len));
        let fragment =
            |region| Self { cloud_len, queries, part: Part::Region(region, joined.clone()) };
        Ok(regions.into_iter().map(fragment).collect())
    }

    /// The batches of a search for nearest neighbours. There is at least one.
    pub(crate) fn rows(
        engine: &Engine,
        cloud_len: usize,
        queries: Option<usize>,
        config: &Config,
    ) -> Result<Vec<Self>> {
        let total = queries.unwrap_or(cloud_len);
        let count = total.div_ceil(most_rows(engine, cloud_len, queries.unwrap_or(0), config)?);
        let wanted = engine.options().batch_size.filter(|_| !config.propagate);
        let count = wanted
            .map_or(1, |most| total.div_ceil(most.get()).clamp(1, MAX_ROW_BATCHES))
            .max(count);
        let rows = |batch: usize| Part::Rows(total * batch / count..total * (batch + 1) / count);
        Ok((0..count).map(|batch| Self { cloud_len, queries, part: rows(batch) }).collect())
    }

    pub(crate) fn split(&self, engine: &Engine, cloud: &[[f64; 3]]) -> Option<[Self; 2]> {
        match &self.part {
            Part::Region(region, joined) if region.owned > 1 => {
                let slabs = region.slabs(engine, joined.as_deref().map_or(cloud, |it| it), 2)?;
                let slabs: [Region; 2] = slabs.try_into().ok()?;
                Some(slabs.map(|slab| self.with(Part::Region(slab, joined.clone()))))
            }
            Part::Rows(rows) if rows.len() > self.total().div_ceil(MAX_ROW_BATCHES) => {
                Some(halves(rows)?.map(|rows| self.with(Part::Rows(rows))))
            }
            _ => None,
        }
    }
}

/// The most targets in a search for nearest neighbours, if the device can hold the cloud at all.
pub(crate) fn most_rows(
    engine: &Engine,
    cloud_len: usize,
    queries: usize,
    config: &Config,
) -> Result<usize> {
    // Kernels count words in 32 bits.
    let words = (engine.limits().buffer_bytes / 4).min(u32::MAX as usize).saturating_sub(1024);
    let k = config.knn.iter().max().filter(|_| config.lists || config.propagate);
    let rows = words / (2 * config.field_set().width()).max(k.map_or(3, |&k| k as usize)).max(3);
    // A point may be both a target and a site.
    let points = words / (2 * size_of::<Located>() / 4);
    let most = if config.propagate { points.min(rows) } else { points };
    if cloud_len + queries > most {
        let reason = format!(
            "a search for nearest neighbours holds all of it on the device, where the limit is {most} \
             points; cut it into tiles, or give its file a bound on memory"
        );
        return Err(Error::input("the cloud", reason));
    }
    Ok(rows.max(1))
}
