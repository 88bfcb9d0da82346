//! The fit in plain Rust and `f64`, one road after the other.

mod material;
mod path;
mod perigee;
mod planes;
mod seed;
mod track;
mod transport;

use std::f64::consts::TAU;

pub(crate) use path::gather_hits;
use path::{Path, Stop};
use track::{Outcome, Track};
use transport::Setting;

use crate::constants::{FIRST_CUT_HIT, MAX_PATH};
use crate::data::columns::{
    BEAM_STATE, CHI2, COLUMNS, INNER_STATE, MARGINAL, NDF, OUTER_STATE, PERIGEE, STATE_COLUMNS,
    STATUS, column_step,
};
use crate::data::detector::{FIRST_LAYER_SHELL, Shell};
use crate::data::fits::{Block, Values};
use crate::data::states::States;
use crate::{Candidates, Config, Detector, Fits, Hit, Status, Tracker};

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
    let states = States::of(&config.states);
    let columns: Vec<usize> = states.columns().collect();
    let mut values = hitcube_core::host::zeros(step * columns.len());
    let (mut outcomes, mut hits) = (Vec::with_capacity(input.len()), Vec::new());
    let setting = Setting { config, grid: detector.tracker().map(Tracker::field_grid) };
    let layers = detector.layers().len();
    for road in 0..input.len() {
        let (mut row, mut fitter) = (
            [0.0; COLUMNS],
            Fitter { setting, shells: &shells, track: Track::default(), cut: Status::Ok },
        );
        let fitted = match detector.tracker() {
            Some(_) => Path::of(input, road, &shells[FIRST_LAYER_SHELL as usize..], layers)
                .and_then(|path| fitter.fit_path(&path, &mut row)),
            None => input
                .resolve(road, layers, &mut hits)
                .and_then(|()| fitter.fit_barrel(&hits, &mut row)),
        };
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
    fits.push(Block { outcomes: outcomes.into(), values: Values::Double(values.into()), states });
    fits
}

/// The number of coordinates that `hits` measure.
fn coordinates(hits: &[Hit]) -> u32 {
    hits.iter().map(|hit| if hit.covariance[2] == f32::INFINITY { 1 } else { 2 }).sum()
}

fn check(hits: &[Hit], is_tracker: bool) -> Outcome {
    let is_placed = |hit: &Hit| {
        hit.alpha.abs() <= Hit::MAX_ALPHA
            && hit.position.iter().all(|it| it.abs() <= Hit::MAX_COORDINATE)
    };
    let has_errors = |&Hit { covariance: [yy, yz, zz], .. }: &Hit| {
        let zz = if is_tracker && zz == f32::INFINITY { *Hit::VARIANCES.end() } else { zz };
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
    setting: Setting<'a>,
    shells: &'a [Shell],
    track: Track,
    cut: Status,
}

impl Fitter<'_> {
    /// Fills `row`, and gives the ndf.
    fn fit_barrel(&mut self, hits: &[Hit], row: &mut [f64; COLUMNS]) -> Outcome<u32> {
        check(hits, false)?;
        let seed = seed::choose(hits);
        self.track.seed(seed.map(|hit| &hits[hit]), hits.len() as u32, self.setting)?;
        self.pass(hits[seed[0]].layer, hits[..seed[0]].iter().rev(), INWARD)?;
        let pass = |fitter: &mut Self, direction| match direction == OUTWARD {
            true => fitter.pass(hits[0].layer, hits.iter(), OUTWARD),
            false => fitter.pass(hits[hits.len() - 1].layer, hits.iter().rev(), INWARD),
        };
        let inside = self.shells[1..(FIRST_LAYER_SHELL + hits[0].layer) as usize].iter();
        self.fit(hits, pass, inside.filter(|shell| shell.thickness + shell.density > 0.0), row)
    }

    /// The same in a tracker.
    fn fit_path(&mut self, path: &Path, row: &mut [f64; COLUMNS]) -> Outcome<u32> {
        let (hits, (inside, stops)) = (&path.hits, path.stops.split_at(path.first));
        check(hits, true)?;
        if !path.has_sound_axes {
            return Err(Status::BadHit);
        }
        let seed = [0, path.middle, hits.len() - 1].map(|hit| &hits[hit]);
        self.track.seed(seed, hits.len() as u32, self.setting)?;
        let pass = |fitter: &mut Self, direction| match direction == OUTWARD {
            true => fitter.pass_along(stops.iter(), OUTWARD),
            false => fitter.pass_along(stops.iter().rev(), INWARD),
        };
        let inside = inside
            .iter()
            .filter_map(|stop| if let Stop::Hole(it) = stop { Some(it) } else { None });
        self.fit(hits, pass, inside, row)
    }

    /// Makes a `pass` outwards and one inwards, and goes through the shells `inside` to the beam line.
    fn fit<'a>(
        &mut self,
        hits: &[Hit],
        pass: impl Fn(&mut Self, f64) -> Outcome<f64>,
        inside: impl DoubleEndedIterator<Item = &'a Shell>,
        row: &mut [f64; COLUMNS],
    ) -> Outcome<u32> {
        let config = self.setting.config;
        for (direction, state) in [(OUTWARD, OUTER_STATE), (INWARD, INNER_STATE)] {
            self.track.reset(self.setting.grid.is_some());
            row[CHI2] = pass(self, direction)?;
            self.track.check_positive(config)?;
            row[state..][..STATE_COLUMNS].copy_from_slice(&self.track.row());
        }
        let ndf = coordinates(hits) - config.measured_parameters();
        self.apply_cut(row[CHI2] / f64::from(ndf), config.cuts.chi2_per_ndf, Status::Chi2Cut);
        self.apply_cut(self.track.p[4].abs(), config.cuts.qpt, Status::QptCut);

        self.track.reference_q = self.track.p[4];
        inside.rev().try_for_each(|shell| self.cross(shell, INWARD))?;
        self.track.move_origin(config.beam);
        self.cross(&self.shells[0], INWARD)?;
        self.track.alpha -= TAU * (self.track.alpha / TAU).round();
        row[BEAM_STATE..][..STATE_COLUMNS].copy_from_slice(&self.track.row());
        row[PERIGEE..].copy_from_slice(&self.track.perigee_row());
        self.track.is_marginal |=
            self.setting.grid.is_some() && self.track.momentum_variance_cancels();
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

    /// Notes what the hit `number` of a pass, from 1, has `added` to χ².
    fn count_hit(&mut self, number: u32, added: f64) -> f64 {
        self.track.is_marginal |= added > WILD_CHI2;
        let cut = self.setting.config.cuts.hit_chi2.filter(|_| number >= FIRST_CUT_HIT);
        self.apply_cut(added, cut, Status::HitChi2Cut);
        added
    }

    /// Notes a prediction that is too wide for `hit`.
    fn check_width(&mut self, hit: &Hit) {
        let ratios =
            [0, 1].map(|axis| self.track.c[axis][axis] / f64::from(hit.covariance[2 * axis]));
        self.track.is_marginal |=
            !self.setting.config.material && ratios[0].max(ratios[1]) > WIDE_IN_VACUUM;
    }

    /// Filters a barrel's `hits` in turn, starting from `layer`, and gives their χ².
    fn pass<'a>(
        &mut self,
        mut layer: u32,
        hits: impl Iterator<Item = &'a Hit>,
        direction: f64,
    ) -> Outcome<f64> {
        let (config, shells) = (self.setting.config, &self.shells[FIRST_LAYER_SHELL as usize..]);
        self.track.reference_q = self.track.p[4];
        let mut chi2 = 0.0;
        for (number, hit) in (1..).zip(hits) {
            while layer.abs_diff(hit.layer) > 1 {
                layer = if layer < hit.layer { layer + 1 } else { layer - 1 };
                self.cross(&shells[layer as usize], direction)?;
            }
            layer = hit.layer;
            self.track.step_to_plane(hit.alpha.into(), hit.position[0].into(), self.setting)?;
            self.check_width(hit);
            let added = self.track.update(hit)?;
            chi2 += self.count_hit(number, added);
            self.track.pass_material(&shells[layer as usize], direction, config)?;
        }
        Ok(chi2)
    }

    /// The same for a tracker's `stops`.
    fn pass_along<'a>(
        &mut self,
        stops: impl Iterator<Item = &'a Stop>,
        direction: f64,
    ) -> Outcome<f64> {
        self.track.reference_q = self.track.p[4];
        let (mut chi2, mut number) = (0.0, 0);
        for stop in stops {
            let (hit, axes, has_material) = match stop {
                Stop::Hit(hit, axes, has_material) => (hit, axes, *has_material),
                Stop::Hole(shell) => {
                    self.cross(shell, direction)?;
                    continue;
                }
            };
            let shell = &self.shells[(FIRST_LAYER_SHELL + hit.layer) as usize];
            let axes = axes.unwrap_or_else(|| planes::implied_axes(hit, shell.is_disk));
            let sensor = self.track.step_to_sensor(hit, axes, self.setting)?;
            self.check_width(hit);
            let (added, facing) = self.track.update_on_plane(hit, &sensor)?;
            number += 1;
            chi2 += self.count_hit(number, added);
            if has_material {
                self.pass_material(shell, facing, direction)?;
            }
        }
        Ok(chi2)
    }

    /// `facing` is the path through a plane of constant x over that through `shell`.
    fn pass_material(&mut self, shell: &Shell, facing: f64, direction: f64) -> Outcome {
        let stretched = Shell {
            thickness: shell.thickness / facing,
            density: shell.density / facing,
            ..*shell
        };
        self.track.pass_material(&stretched, direction, self.setting.config)
    }

    /// Passes a shell without a hit, if the track reaches it.
    fn cross(&mut self, shell: &Shell, direction: f64) -> Outcome {
        let crossing = match shell.is_disk {
            true => self.track.disk_crossing(shell.position),
            false => self.track.crossing(shell.position).map(|alpha| (alpha, shell.position)),
        };
        let Some((alpha, x)) = crossing else { return Ok(()) };
        self.track.step_to_plane(alpha, x, self.setting)?;
        let facing = if shell.is_disk { self.track.p[3].abs().max(1.0 / MAX_PATH) } else { 1.0 };
        self.pass_material(shell, facing, direction)
    }
}
