//! The passes over one road.

use std::f64::consts::TAU;

use super::path::{Path, Stop};
use super::smooth::Node;
use super::track::{Outcome, Track};
use super::transport::Setting;
use super::{planes, seed};
use crate::constants::{FIRST_CUT_HIT, MAX_PATH};
use crate::data::columns::{
    BEAM_STATE, CHI2, COLUMNS, INNER_STATE, OUTER_STATE, PERIGEE, STATE_COLUMNS,
};
use crate::data::detector::{FIRST_LAYER_SHELL, Shell};
use crate::{Hit, Status};

/// Within this share of a cut, `f32` may decide otherwise.
const CUT_MARGIN: f64 = 0.02;
/// A fit with a greater χ² is of hits that no track made. It is far from linear, and rounding
/// may move it by more than its errors.
const WILD_CHI2: f64 = 1000.0;

const INWARD: f64 = 1.0;
const OUTWARD: f64 = -1.0;

/// The number of coordinates that `hit` measures.
pub(super) fn coordinates(hit: &Hit) -> u32 {
    if hit.covariance[2] == f32::INFINITY { 1 } else { 2 }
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

pub(super) struct Fitter<'a> {
    pub setting: Setting<'a>,
    shells: &'a [Shell],
    pub track: Track,
    pub cut: Status,
    /// A bit for each outlier, by its position in the road.
    pub dropped: u64,
    /// Whether the hits inside the seed's wait for the last pass, since the road has failed with them.
    pub is_on_trial: bool,
    /// The smoothed parameters at each hit, while the nodes are made anew along them.
    pub smoothed: Vec<[f64; 5]>,
    /// Those of the last pass, if the smoother follows.
    pub nodes: Vec<Node>,
}

impl<'a> Fitter<'a> {
    pub fn new(setting: Setting<'a>, shells: &'a [Shell]) -> Self {
        let track = Track { is_vacuum: !setting.config.material, ..Track::default() };
        Self {
            setting,
            shells,
            track,
            cut: Status::Ok,
            dropped: 0,
            is_on_trial: false,
            smoothed: Vec::new(),
            nodes: Vec::new(),
        }
    }
}

impl Fitter<'_> {
    pub fn is_dropped(&self, hit: usize) -> bool {
        self.dropped >> hit & 1 == 1
    }

    /// Seeds the track from the `usual` hits, or once there are outliers from the first, middle and
    /// last hit that is left. It gives the position of the seed's first hit.
    fn seed(&mut self, hits: &[Hit], usual: [usize; 3]) -> Outcome<usize> {
        let count = hits.len() - self.dropped.count_ones() as usize;
        let left =
            |rank| (0..hits.len()).filter(|&hit| !self.is_dropped(hit)).nth(rank).unwrap_or(0);
        let seed = if self.dropped == 0 { usual } else { [0, count / 2, count - 1].map(left) };
        self.cut = Status::Ok;
        self.track.seed(seed.map(|hit| &hits[hit]), count as u32, self.setting).map(|()| seed[0])
    }

    /// Puts the track on the smoothed one at `hit`, if there is that.
    fn take_smoothed(&mut self, hit: usize) -> Outcome {
        let is_dropped = self.is_dropped(hit);
        let Some((&smoothed, node)) = self.smoothed.get(hit).zip(self.track.node.as_mut()) else {
            return Ok(());
        };
        node.shift = std::array::from_fn(|it| smoothed[it] - self.track.p[it]);
        if let Some(hit) = &mut node.hit {
            (hit.residual, hit.is_dropped) =
                ([0, 1].map(|it| hit.residual[it] - node.shift[it]), is_dropped);
        }
        (self.track.p, self.track.reference_q) = (smoothed, smoothed[4]);
        self.track.check_sine(smoothed[2])
    }

    /// Ends a slot.
    fn keep_node(&mut self) {
        if let Some(node) = &mut self.track.node {
            let [y, z, s, t, q] = self.track.p;
            node.state = [self.track.alpha, self.track.x, y, z, s, t, q];
            self.nodes.push(std::mem::take(node));
        }
    }

    /// Fills `row`, and gives the ndf.
    pub fn fit_barrel(&mut self, hits: &[Hit], row: &mut [f64; COLUMNS]) -> Outcome<u32> {
        check(hits, false)?;
        let first = self.seed(hits, seed::choose(hits))?;
        if !self.smoothed.is_empty() {
            (self.nodes, self.track.node) = (Vec::new(), Some(Box::default()));
            return self
                .pass(hits[hits.len() - 1].layer, hits.iter().enumerate().rev(), INWARD)
                .map(|_| 0);
        }
        let start = if self.is_on_trial { first } else { 0 };
        self.pass(hits[first].layer, hits[..first].iter().enumerate().skip(start).rev(), INWARD)?;
        let pass = |fitter: &mut Self, direction| match direction == OUTWARD {
            true => fitter.pass(hits[start].layer, hits.iter().enumerate().skip(start), OUTWARD),
            false => fitter.pass(hits[hits.len() - 1].layer, hits.iter().enumerate().rev(), INWARD),
        };
        let inside = self.shells[1..(FIRST_LAYER_SHELL + hits[0].layer) as usize].iter();
        self.fit(hits, pass, inside.filter(|shell| shell.thickness + shell.density > 0.0), row)
    }

    /// The same in a tracker.
    pub fn fit_path(&mut self, path: &Path, row: &mut [f64; COLUMNS]) -> Outcome<u32> {
        let (hits, (inside, stops)) = (&path.hits, path.stops.split_at(path.first));
        check(hits, true)?;
        if !path.has_sound_axes {
            return Err(Status::BadHit);
        }
        let first = self.seed(hits, [0, path.middle, hits.len() - 1])?;
        let before_seed =
            stops.iter().enumerate().filter(|(_, it)| matches!(it, Stop::Hit(..))).nth(first);
        let before_seed = &stops[..before_seed.map_or(0, |(position, _)| position)];
        self.pass_along(before_seed.iter().rev(), (0..first).rev(), INWARD)?;
        let pass = |fitter: &mut Self, direction| match direction == OUTWARD {
            true => fitter.pass_along(stops.iter(), 0..hits.len(), OUTWARD),
            false => fitter.pass_along(stops.iter().rev(), (0..hits.len()).rev(), INWARD),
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
            self.nodes.clear();
            self.track.node = (config.smooths() && direction == INWARD).then(Box::default);
            row[CHI2] = pass(self, direction)?;
            self.track.node = None;
            self.track.check_positive(config)?;
            row[state..][..STATE_COLUMNS].copy_from_slice(&self.track.row());
        }
        let used = hits.iter().enumerate().filter(|&(hit, _)| !self.is_dropped(hit));
        let ndf = used.map(|(_, hit)| coordinates(hit)).sum::<u32>() - config.measured_parameters();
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

    /// Notes a `value` that rounding may put on the other side of `cut`.
    pub fn note_cut(&mut self, value: f64, cut: f64) {
        self.track.is_marginal |= (value - cut).abs() < 0.1 + CUT_MARGIN * cut;
    }

    fn apply_cut(&mut self, value: f64, cut: Option<f64>, status: Status) {
        let Some(cut) = cut else { return };
        self.note_cut(value, cut);
        if value >= cut && self.cut == Status::Ok {
            self.cut = status;
        }
    }

    /// Counts the hit at hand in the `number` of a pass's hits, and notes what it has `added` to χ².
    fn count_hit(&mut self, number: &mut u32, added: f64) -> f64 {
        let is_used = !self.track.skips_hit;
        *number += u32::from(is_used);
        self.track.is_marginal |= added > WILD_CHI2;
        let cut = self.setting.config.cuts.hit_chi2.filter(|_| is_used && *number >= FIRST_CUT_HIT);
        self.apply_cut(added, cut, Status::HitChi2Cut);
        added
    }

    /// Filters a barrel's `hits` in turn, starting from `layer`, and gives their χ².
    fn pass<'a>(
        &mut self,
        mut layer: u32,
        hits: impl Iterator<Item = (usize, &'a Hit)>,
        direction: f64,
    ) -> Outcome<f64> {
        let (config, shells) = (self.setting.config, &self.shells[FIRST_LAYER_SHELL as usize..]);
        self.track.reference_q = self.track.p[4];
        let (mut chi2, mut number) = (0.0, 0);
        for (position, hit) in hits {
            while layer.abs_diff(hit.layer) > 1 {
                layer = if layer < hit.layer { layer + 1 } else { layer - 1 };
                self.cross(&shells[layer as usize], direction)?;
            }
            layer = hit.layer;
            self.track.step_to_plane(hit.alpha.into(), hit.position[0].into(), self.setting)?;
            self.track.skips_hit = self.is_dropped(position) || !self.smoothed.is_empty();
            let added = self.track.update(hit)?;
            chi2 += self.count_hit(&mut number, added);
            self.track.pass_material(&shells[layer as usize], direction, config)?;
            self.take_smoothed(position)?;
            self.keep_node();
        }
        Ok(chi2)
    }

    /// The same for a tracker's `stops`, whose hits have these `positions` in the road.
    fn pass_along<'a>(
        &mut self,
        stops: impl Iterator<Item = &'a Stop>,
        mut positions: impl Iterator<Item = usize>,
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
            self.track.skips_hit = positions.next().is_some_and(|it| self.is_dropped(it));
            let (added, facing) = self.track.update_on_plane(hit, &sensor)?;
            chi2 += self.count_hit(&mut number, added);
            if has_material {
                self.pass_material(shell, facing, direction)?;
            }
            self.keep_node();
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
        self.pass_material(shell, facing, direction)?;
        self.keep_node();
        Ok(())
    }
}
