//! The fit in plain Rust and `f64`, one road after the other.

mod fitter;
mod material;
mod outliers;
mod path;
mod perigee;
mod planes;
mod seed;
mod smooth;
mod track;
mod transport;

use fitter::Fitter;
use outliers::Residuals;
use path::Path;
pub(crate) use path::gather_hits;
use transport::Setting;

use crate::data::columns::{COLUMNS, MARGINAL, NDF, STATUS, column_step};
use crate::data::detector::FIRST_LAYER_SHELL;
use crate::data::fits::{Block, Values};
use crate::data::states::States;
use crate::{Candidates, Config, Detector, Fits, Tracker};

pub(crate) fn fit_roads(input: &Candidates, config: &Config, detector: &Detector) -> Fits {
    let shells = detector.shells(config);
    let step = column_step(input.len());
    let states = States::of(&config.states);
    let columns: Vec<usize> = states.columns().collect();
    let mut values = hitcube_core::host::zeros(step * columns.len());
    let mut outcomes = Vec::with_capacity(input.len());
    let (mut rows, mut hits, mut listed) = (Vec::new(), Vec::new(), Vec::new());
    let setting = Setting { config, grid: detector.tracker().map(Tracker::field_grid) };
    let (layers, mut residuals) =
        (detector.layers().len(), config.smooths().then(Residuals::default));
    for road in 0..input.len() {
        let (mut row, mut fitter) = ([0.0; COLUMNS], Fitter::new(setting, &shells));
        let mut run = |rows: &[usize], fit: &mut dyn FnMut(&mut Fitter) -> _| match &mut residuals {
            Some(residuals) => residuals.fit(&mut fitter, rows, fit),
            None => fit(&mut fitter),
        };
        let fitted = match detector.tracker() {
            Some(_) => Path::of(input, road, &shells[FIRST_LAYER_SHELL as usize..], layers)
                .and_then(|path| run(&path.rows, &mut |fitter| fitter.fit_path(&path, &mut row))),
            None => input.resolve(road, layers, &mut listed).and_then(|()| {
                rows.clear();
                hits.clear();
                for &(row, hit) in &listed {
                    rows.push(row);
                    hits.push(hit);
                }
                run(&rows, &mut |fitter| fitter.fit_barrel(&hits, &mut row))
            }),
        };
        residuals.iter_mut().for_each(Residuals::end_road);
        let outcome = match fitted {
            Ok(ndf) => STATUS.pack(fitter.cut as u32) | NDF.pack(ndf),
            Err(status) => {
                row.fill(f64::NAN);
                STATUS.pack(status as u32)
            }
        };
        outcomes.push(outcome | MARGINAL.pack(fitter.track.is_marginal.into()));
        for (at, &column) in columns.iter().enumerate() {
            values[at * step + road] = row[column];
        }
    }
    let mut fits = Fits::default();
    fits.push(Block {
        outcomes: outcomes.into(),
        values: Values::Double(values.into()),
        states,
        residuals: residuals.map(Residuals::into_block),
    });
    fits
}
