//! Smoothing each road, and fitting it again without its outliers.

use hitcube_core::word_of;

use super::fitter::Fitter;
use super::smooth::smooth;
use super::track::Outcome;
use crate::data::columns::StateColumns;
use crate::data::fits::Values;
use crate::data::residuals::{
    OUTLIER, RESIDUAL_COLUMNS, ResidualBlock, ResidualColumns, SMOOTHED_STATE,
};

const CHI2: usize = word_of!(ResidualColumns<f64>, chi2);
const SMOOTHED_Y: usize = SMOOTHED_STATE + word_of!(StateColumns<f64>, y);

/// The smoother's results so far.
#[derive(Default)]
pub(super) struct Residuals {
    ends: Vec<u32>,
    marks: Vec<u32>,
    rows: Vec<[f64; RESIDUAL_COLUMNS]>,
}

impl Residuals {
    /// Does `fit` until no hit is left to drop, and adds the road's hits, which have these `rows`.
    pub fn fit(
        &mut self,
        fitter: &mut Fitter,
        rows: &[usize],
        fit: &mut dyn FnMut(&mut Fitter) -> Outcome<u32>,
    ) -> Outcome<u32> {
        let (config, mut was_tried) = (fitter.setting.config, false);
        let (outcome, mut smoothed) = loop {
            let outcome = fit(fitter);
            let was_on_trial = std::mem::take(&mut fitter.is_on_trial);
            let Ok(ndf) = outcome else {
                let hits = rows.len() - fitter.dropped.count_ones() as usize;
                fitter.is_on_trial = config.outliers.is_some()
                    && hits > 3
                    && !std::mem::replace(&mut was_tried, true);
                if fitter.is_on_trial || was_on_trial {
                    continue;
                }
                break (outcome, vec![[f64::NAN; RESIDUAL_COLUMNS]; rows.len()]);
            };
            let smoothed = smooth(&fitter.nodes, ndf, config.bz != 0.0);
            match worst_hit(fitter, &smoothed, ndf) {
                Some(hit) => fitter.dropped |= 1 << hit,
                None if was_on_trial => {}
                None => break (outcome, smoothed),
            }
        };
        if let (Ok(ndf), None) = (outcome, fitter.setting.grid) {
            let cut = fitter.cut;
            fitter.smoothed =
                smoothed.iter().map(|row| std::array::from_fn(|it| row[SMOOTHED_Y + it])).collect();
            if fit(fitter).is_ok() {
                smoothed = smooth(&fitter.nodes, ndf, config.bz != 0.0);
            }
            fitter.cut = cut;
        }
        let mark = |(hit, &row)| row as u32 | OUTLIER.pack(fitter.is_dropped(hit).into());
        self.marks.extend(rows.iter().enumerate().map(mark));
        self.rows.extend(smoothed);
        outcome
    }

    pub fn end_road(&mut self) {
        self.ends.push(self.marks.len() as u32);
    }

    pub fn into_block(self) -> ResidualBlock {
        let column = |column: usize| self.rows.iter().map(move |row| row[column]);
        let values: Vec<f64> = (0..RESIDUAL_COLUMNS).flat_map(column).collect();
        ResidualBlock {
            hits_before: 0,
            starts: [&[0], &self.ends[..]].concat().into(),
            marks: self.marks.into(),
            values: Values::Double(values.into()),
        }
    }
}

/// The position of the hit to drop. Of equally bad ones it is the innermost.
fn worst_hit(fitter: &mut Fitter, rows: &[[f64; RESIDUAL_COLUMNS]], ndf: u32) -> Option<usize> {
    let limit = fitter.setting.config.outliers?;
    let mut used: Vec<usize> = (0..rows.len()).filter(|&hit| !fitter.is_dropped(hit)).collect();
    used.sort_by(|&a, &b| rows[b][CHI2].total_cmp(&rows[a][CHI2]));
    let coordinates =
        fitter.nodes.iter().rev().filter_map(|node| node.hit).nth(used[0])?.coordinates();
    let [worst, next] = [used[0], used[1]].map(|hit| rows[hit][CHI2]);
    fitter.note_cut(worst, limit);
    let drops = worst > limit && used.len() > 3 && ndf > coordinates;
    if drops {
        fitter.note_cut(next, worst);
    }
    drops.then_some(used[0])
}
