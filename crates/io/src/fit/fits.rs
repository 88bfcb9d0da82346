//! The tables of fits and of residuals.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::types::Int64Type;
use hitcube_stages::fit::{Candidates, Detector, Fits, Fitted, Precision, Residual, Status};
use hitcube_truth::matching::Match;

use super::HitNames;
use crate::error::Result;
use crate::table::{Float, ResultTable, Rows};

const ROADS_AT_ONCE: usize = 1 << 15;

/// The fits of neighbouring roads.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    /// The fits.
    pub fits: &'a Arc<Fits>,
    /// That of the tables' floats.
    pub precision: Precision,
    /// What the output calls each road.
    pub ids: &'a [i64],
    /// What was fitted, if that is known.
    pub input: Option<(&'a Candidates, &'a Detector)>,
    /// What the output calls its hits.
    pub hit_ids: &'a HitNames,
}

impl Batch<'_> {
    /// Runs of roads. There is one even without roads, which gives a table its columns.
    fn parts(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.ids.len().max(1))
            .step_by(ROADS_AT_ONCE)
            .map(|first| first..self.ids.len().min(first + ROADS_AT_ONCE))
    }

    fn hit_id(&self, hit: usize) -> i64 {
        match self.hit_ids {
            HitNames::From(first) => (first + hit) as i64,
            HitNames::Listed(ids) => ids[hit],
        }
    }

    /// Puts the positions of the hits of `road` that are no outliers in `hits`.
    pub fn fitted_hits(&self, road: usize, fit: &Fitted, hits: &mut Vec<usize>) {
        hits.clear();
        self.input.iter().for_each(|(candidates, _)| candidates.add_rows(road, hits));
        fit.residuals()
            .filter(Residual::is_outlier)
            .for_each(|outlier| hits.retain(|&hit| hit != outlier.hit()));
    }

    /// What the input calls the layer of a hit.
    pub fn layer(&self, residual: &Residual) -> Option<u32> {
        let (candidates, detector) = self.input?;
        let layer = candidates.layer_of(residual.hit())?;
        detector
            .tracker()
            .map_or(Some(layer), |tracker| Some(tracker.layers().get(layer as usize)?.id))
    }

    /// Adds the fits, and tells `progress` how many it has written.
    pub fn write_fits(
        &self,
        table: &mut ResultTable,
        has_outliers: bool,
        matches: Option<&[Match]>,
        progress: impl Fn(usize),
    ) -> Result<()> {
        self.parts().try_for_each(|roads| {
            progress(roads.start);
            table.add(
                self.fit_rows(roads.clone(), has_outliers).matches(matches.map(|all| &all[roads])),
            )
        })
    }

    fn fit_rows(&self, roads: Range<usize>, has_outliers: bool) -> Rows {
        let fits = self.fits;
        let own: Vec<Fitted> = roads.clone().filter_map(|road| fits.get(road)).collect();
        let mut rows = Rows::default();
        rows.integers("road", self.ids[roads.clone()].iter().copied())
            .words("status", own.iter().map(|fit| fit.status().name()))
            .integers("ok", own.iter().map(|fit| (fit.status() == Status::Ok).into()))
            .integers("ndf", own.iter().map(|fit| fit.ndf().into()));
        let states = fits.column_names().filter(|&name| name != "chi2");
        for name in ["chi2"].into_iter().chain(states) {
            match self.precision {
                Precision::F32 => {
                    add_column(&mut rows, name, fits, roads.clone(), Fits::column_f32)
                }
                _ => add_column(&mut rows, name, fits, roads.clone(), Fits::column_f64),
            }
        }
        if self.input.is_some() {
            let mut hits = Vec::new();
            rows.filled_lists::<Int64Type>("hits", own.len(), |row, ids| {
                self.fitted_hits(roads.start + row, &own[row], &mut hits);
                ids.extend(hits.iter().map(|&hit| self.hit_id(hit)));
            });
        }
        if has_outliers {
            let outliers = own.iter().map(|fit| {
                fit.residuals().filter(Residual::is_outlier).map(|it| self.hit_id(it.hit()))
            });
            rows.lists::<Int64Type>("outliers", outliers);
        }
        rows
    }

    /// Adds a row for each hit of each road.
    pub fn write_residuals(&self, table: &mut ResultTable) -> Result<()> {
        self.parts().try_for_each(|roads| {
            let of_road = |road| self.fits.get(road).into_iter().flat_map(|fit| fit.residuals());
            let all: Vec<Residual> = roads.clone().flat_map(of_road).collect();
            let mut rows = Rows::default();
            rows.runs("road", roads.map(|road| (self.ids[road], of_road(road).count())))
                .integers("hit", all.iter().map(|it| self.hit_id(it.hit())))
                .integers("layer", all.iter().map(|it| self.layer(it).map_or(-1, i64::from)))
                .integers("outlier", all.iter().map(|it| it.is_outlier().into()));
            for (column, name) in Residual::column_names().iter().enumerate() {
                let values = all.iter().map(|it| it.value(column));
                match self.precision {
                    Precision::F32 => rows.floats(name, values.map(|it| it as f32)),
                    _ => rows.doubles(name, values),
                };
            }
            table.add(&rows)
        })
    }
}

type ColumnOf<T> = for<'a> fn(&'a Fits, &str, Range<usize>) -> Option<Cow<'a, [T]>>;

/// The table shares the memory of `fits` wherever they lend it.
fn add_column<T: Float>(
    rows: &mut Rows,
    name: &'static str,
    fits: &Arc<Fits>,
    roads: Range<usize>,
    column: ColumnOf<T>,
) {
    if let Some(Cow::Owned(values)) = column(fits, name, roads.clone()) {
        rows.numbers::<T::Arrow>(name, values);
        return;
    }
    rows.shared_floats(name, fits, move |fits| match column(fits, name, roads.clone()) {
        Some(Cow::Borrowed(values)) => values,
        _ => &[],
    });
}
