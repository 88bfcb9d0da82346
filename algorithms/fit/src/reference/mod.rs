//! The fit in plain Rust and `f64`, one road after the other.

mod material;
mod seed;
mod track;
mod transport;

use track::{Outcome, Track};

use crate::constants::FIRST_CUT_HIT;
use crate::data::columns::{
    BEAM_STATE, CHI2, COLUMNS, INNER_STATE, MARGINAL, NDF, OUTER_STATE, STATE_COLUMNS, STATUS,
    column_step,
};
use crate::data::detector::{FIRST_LAYER_SHELL, Shell};
use crate::data::fits::{Block, Values};
use crate::{Candidates, Config, Detector, Fits, Hit, Status};

/// Within this share of a cut, `f32` may decide otherwise.
const CUT_MARGIN: f64 = 0.02;
/// A fit with a greater χ² is of hits that no track made. It is far from linear, and rounding
/// may move it by more than its errors.
const WILD_CHI2: f64 = 1000.0;

/// Without scattering to blur what rounding leaves, `f32` may not survive a prediction whose
/// variance is this many times the hit's.
const WIDE_IN_VACUUM: f64 = 2e5;

const INWARD: f64 = 1.0;
const OUTWARD: f64 = -1.0;

pub(crate) fn fit_roads(input: &Candidates, config: &Config, detector: &Detector) -> Fits {
    let shells = detector.shells(config);
    let step = column_step(input.len());
    let mut values = hitcube_core::host::zeros(step * COLUMNS);
    let (mut outcomes, mut hits) = (Vec::with_capacity(input.len()), Vec::new());
    for road in 0..input.len() {
        let (mut row, mut fitter) = (
            [0.0; COLUMNS],
            Fitter { config, shells: &shells, track: Track::default(), cut: Status::Ok },
        );
        let fitted = input
            .resolve(road, detector.layers().len(), &mut hits)
            .and_then(|()| check(&hits))
            .and_then(|()| fitter.fit(&hits, &mut row));
        let outcome = match fitted {
            Ok(ndf) => STATUS.pack(fitter.cut as u32) | NDF.pack(ndf),
            Err(status) => {
                row.fill(f64::NAN);
                STATUS.pack(status as u32)
            }
        };
        outcomes.push(outcome | MARGINAL.pack(fitter.track.is_marginal.into()));
        row.into_iter()
            .enumerate()
            .for_each(|(column, value)| values[column * step + road] = value);
    }
    let mut fits = Fits::default();
    fits.push(Block { outcomes: outcomes.into(), values: Values::Double(values.into()) });
    fits
}

fn check(hits: &[Hit]) -> Outcome {
    let is_placed = |hit: &Hit| {
        hit.alpha.abs() <= Hit::MAX_ALPHA
            && hit.position.iter().all(|it| it.abs() <= Hit::MAX_COORDINATE)
    };
    let has_errors = |&Hit { covariance: [yy, yz, zz], .. }: &Hit| {
        Hit::VARIANCES.contains(&yy)
            && Hit::VARIANCES.contains(&zz)
            && yz * yz <= yy * zz * Hit::MAX_CORRELATION_SQUARED
    };
    if !hits.iter().all(is_placed) {
        Err(Status::BadHit)
    } else if !hits.iter().all(has_errors) {
        Err(Status::BadVariance)
    } else if hits
        .windows(2)
        .any(|pair| (pair[0].alpha, pair[0].position) == (pair[1].alpha, pair[1].position))
    {
        Err(Status::CoincidentHits)
    } else {
        Ok(())
    }
}

struct Fitter<'a> {
    config: &'a Config,
    shells: &'a [Shell],
    track: Track,
    cut: Status,
}

impl Fitter<'_> {
    /// Fills `row`, and gives the ndf.
    fn fit(&mut self, hits: &[Hit], row: &mut [f64; COLUMNS]) -> Outcome<u32> {
        let (config, seed) = (self.config, seed::choose(hits));
        self.track.seed(seed.map(|hit| &hits[hit]), hits.len() as u32, config)?;
        self.pass(hits[seed[0]].layer, hits[..seed[0]].iter().rev(), INWARD)?;

        self.track.reset();
        self.pass(hits[0].layer, hits.iter(), OUTWARD)?;
        self.track.check_positive(config)?;
        row[OUTER_STATE..][..STATE_COLUMNS].copy_from_slice(&self.track.row());
        self.track.reset();
        row[CHI2] = self.pass(hits[hits.len() - 1].layer, hits.iter().rev(), INWARD)?;
        self.track.check_positive(config)?;
        row[INNER_STATE..][..STATE_COLUMNS].copy_from_slice(&self.track.row());

        let ndf = 2 * hits.len() as u32 - config.measured_parameters();
        self.apply_cut(row[CHI2] / f64::from(ndf), config.cuts.chi2_per_ndf, Status::Chi2Cut);
        self.apply_cut(self.track.p[4].abs(), config.cuts.qpt, Status::QptCut);
        self.extend_to_beam(hits[0].layer)?;
        row[BEAM_STATE..][..STATE_COLUMNS].copy_from_slice(&self.track.row());
        if row.iter().all(|&value| (value as f32).is_finite()) {
            Ok(ndf)
        } else {
            Err(Status::NotFinite)
        }
    }

    fn apply_cut(&mut self, value: f64, cut: Option<f64>, status: Status) {
        let Some(cut) = cut else { return };
        self.track.is_marginal |= (value - cut).abs() < 0.1 + CUT_MARGIN * cut;
        if value >= cut && self.cut == Status::Ok {
            self.cut = status;
        }
    }

    /// Filters `hits` in turn, starting from `layer`, and gives their χ².
    fn pass<'a>(
        &mut self,
        mut layer: u32,
        hits: impl Iterator<Item = &'a Hit>,
        direction: f64,
    ) -> Outcome<f64> {
        let (config, shells) = (self.config, &self.shells[FIRST_LAYER_SHELL as usize..]);
        self.track.reference_q = self.track.p[4];
        let mut chi2 = 0.0;
        for (number, hit) in (1..).zip(hits) {
            while layer.abs_diff(hit.layer) > 1 {
                layer = if layer < hit.layer { layer + 1 } else { layer - 1 };
                self.cross(&shells[layer as usize], direction)?;
            }
            layer = hit.layer;
            self.track.step_to_plane(hit.alpha.into(), hit.position[0].into(), config)?;
            let variance_ratios =
                [0, 1].map(|axis| self.track.c[axis][axis] / f64::from(hit.covariance[2 * axis]));
            self.track.is_marginal |=
                !config.material && variance_ratios[0].max(variance_ratios[1]) > WIDE_IN_VACUUM;
            let added = self.track.update(hit)?;
            self.track.is_marginal |= added > WILD_CHI2;
            self.apply_cut(
                added,
                config.cuts.hit_chi2.filter(|_| number >= FIRST_CUT_HIT),
                Status::HitChi2Cut,
            );
            chi2 += added;
            self.track.pass_material(&shells[layer as usize], direction, config)?;
        }
        Ok(chi2)
    }

    /// Passes a shell without a hit, if the track reaches it.
    fn cross(&mut self, shell: &Shell, direction: f64) -> Outcome {
        let Some(alpha) = self.track.crossing(shell.radius) else { return Ok(()) };
        self.track.step_to_plane(alpha, shell.radius, self.config)?;
        self.track.pass_material(shell, direction, self.config)
    }

    fn extend_to_beam(&mut self, first_layer: u32) -> Outcome {
        self.track.reference_q = self.track.p[4];
        for shell in self.shells[1..(FIRST_LAYER_SHELL + first_layer) as usize].iter().rev() {
            if shell.thickness + shell.density > 0.0 {
                self.cross(shell, INWARD)?;
            }
        }
        self.track.move_origin(self.config.beam);
        self.cross(&self.shells[0], INWARD)?;
        self.track.alpha -=
            std::f64::consts::TAU * (self.track.alpha / std::f64::consts::TAU).round();
        Ok(())
    }
}
