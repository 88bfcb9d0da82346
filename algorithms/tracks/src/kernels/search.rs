//! Looking for hits in the index. A lane has a window, and the lanes then take its hits together.

use std::f32::consts::TAU;

use hitcube_core::lanes::MAX_LANES;
use hitcube_core::prelude::*;

use super::helix::{Errors, Point, Real, turns};
use super::index::as_real;
use super::layers::{Incidence, Layers};
use super::memory::{GridLanes, GridLanesExpand, Shape};
use super::tables::whole;
use crate::constants::{CROWD, MAX_HALF_WIDTH, NONE, OVERLAP_GAP};

/// Some cells of a grid. Those of one row are a *run* of places, or two if they wrap around.
#[record(lanes)]
pub struct Window {
    /// The word of the first cell of the first row.
    pub cell: u32,
    pub columns: u32,
    pub rows: u32,
    /// The first column, and the one after the last, which may be past `columns`.
    pub from: u32,
    pub to: u32,
}

#[cube]
impl Window {
    pub fn runs(&self) -> u32 {
        self.rows << u32::cast_from(self.to > self.columns)
    }

    pub fn run(&self, index: &[u32], number: u32) -> Rows {
        let wraps = u32::cast_from(self.to > self.columns);
        let (row, is_rest) = (self.cell + (number >> wraps) * self.columns, (number & wraps) != 0);
        let from = select(is_rest, 0u32, self.from);
        let to = select(is_rest, self.to - self.columns, min(self.to, self.columns));
        Rows { start: index[(row + from) as usize], end: index[(row + to) as usize] }
    }
}

#[cube]
impl<N: Size> GridLanes<N> {
    fn row(&self, along: Real<N>) -> Words<N> {
        whole::<N>((along - self.low) * self.rows_per_cm, self.rows - words::<N>(1))
    }

    /// The log of the free hits per cm² at a place `along` the layer.
    pub fn density(&self, index: &[u32], along: Real<N>) -> Real<N> {
        along.with(lanes::from_bits::<N>(lanes::gather::<u32, N>(
            index,
            self.densities + self.row(along),
        )))
    }

    /// The cells from `low` to `high` along the layer, within `angle` of the azimuth of `x` and `y`.
    pub fn window(
        &self,
        x: Real<N>,
        y: Real<N>,
        angle: Real<N>,
        low: Real<N>,
        high: Real<N>,
    ) -> WindowLanes<N> {
        let half = (angle * comptime![1.0 / TAU]).at_least(0.0f32).at_most(MAX_HALF_WIDTH);
        let (middle, columns, one) =
            (turns::<N>(x, y) + 1.0f32, as_real::<N>(x, self.columns), words::<N>(1));
        let from = whole::<N>((middle - half) * columns, self.columns + self.columns);
        let last = min(
            max(whole::<N>((middle + half) * columns, words::<N>(NONE)), from),
            from + self.columns - one,
        );
        let turn = select_many(from.greater_equal(&self.columns), self.columns, words::<N>(0));
        let row = self.row(low);
        WindowLanes::<N> {
            cell: self.cells + row * self.columns,
            columns: self.columns,
            rows: max(self.row(high), row) - row + one,
            from: from - turn,
            to: last + one - turn,
        }
    }

    /// The window of all hits of `layer` within the χ² `limit` of a track at `point`.
    pub fn window_at(
        &self,
        layer: Layers<N>,
        point: Point<N>,
        at: Incidence<N>,
        errors: Errors<N>,
        limit: Real<N>,
    ) -> WindowLanes<N> {
        let (wide, tall) = (
            (limit * errors.aa).at_least(0.0f32).sqrt(),
            (limit * errors.bb).at_least(0.0f32).sqrt(),
        );
        let (cos, sin, half) = (at.cos.abs(), at.sin.abs(), layer.extent.half);
        let long = (tall + half) * at.inverse_facing;
        let across = layer.either((wide + half * sin) * at.inverse_facing, wide * cos + long * sin);
        let along = layer.either(
            tall + point.t.abs() * (wide * sin + half) * at.inverse_facing,
            long * cos + wide * sin,
        );
        let middle = layer.either(point.z, at.r);
        self.window(point.x, point.y, across * at.inverse_r, middle - along, middle + along)
    }
}

/// What the χ² of a hit is computed from.
#[record(lanes)]
pub struct Probe {
    pub x: f32,
    pub y: f32,
    pub z: f32,
    pub c: f32,
    pub s: f32,
    pub t: f32,
    pub half_e: f32,
    /// The weights of a², of a b and of b².
    pub aa: f32,
    pub ab: f32,
    pub bb: f32,
    pub event: u32,
}

#[cube]
impl<N: Size> ProbeLanes<N> {
    pub fn new(
        point: Point<N>,
        e: Real<N>,
        errors: Errors<N>,
        inverse_determinant: Real<N>,
        event: Words<N>,
    ) -> ProbeLanes<N> {
        ProbeLanes::<N> {
            x: point.x,
            y: point.y,
            z: point.z,
            c: point.c,
            s: point.s,
            t: point.t,
            half_e: e * 0.5f32,
            aa: errors.bb * inverse_determinant,
            ab: errors.ab * inverse_determinant * comptime![-2.0f32],
            bb: errors.aa * inverse_determinant,
            event,
        }
    }

    /// The bits of the χ² of the hits from the place `first` on, one in each lane.
    pub fn chi2(&self, shape: &Shape, index: &[u32], first: u32) -> Words<N> {
        let column = shape.columns();
        let x = self.x.with(column.x.load_unaligned::<N>(index, first));
        let y = self.x.with(column.y.load_unaligned::<N>(index, first));
        let z = self.x.with(column.z.load_unaligned::<N>(index, first));
        let miss = self.point().residual(self.half_e, x, y, z);
        ((self.aa * miss.a + self.ab * miss.b) * miss.a + self.bb * miss.b.square()).abs_bits()
    }

    pub fn point(&self) -> Point<N> {
        Point::<N> { x: self.x, y: self.y, z: self.z, c: self.c, s: self.s, t: self.t }
    }
}

/// The depths in a layer of the sensors that a track has hits on, and the word of the column of depths.
#[record(lanes)]
pub struct Depths {
    pub column: u32,
    pub first: f32,
    pub second: f32,
    pub third: f32,
}

/// What a search is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Goal {
    /// The least χ² alone.
    Chi2,
    /// Also the hit that has it.
    Hit,
    /// The same among the hits on other sensors.
    Overlap,
}

/// The hit of least χ² in each lane's window, and the first such. χ² is huge if there is none.
#[derive(CubeType)]
pub struct Nearest<N: Size> {
    pub chi2: Real<N>,
    pub place: Words<N>,
}

const PROBES: u32 = Window::WORDS;
const DEPTHS: u32 = PROBES + Probe::WORDS;
const FOUND_CHI2: u32 = DEPTHS + Depths::WORDS;
const FOUND_PLACE: u32 = FOUND_CHI2 + 1;
pub const HUGE_BITS: u32 = 1e9f32.to_bits();

/// The first of the lanes whose bits `waiting` has. With one lane it is a constant, which keeps a
/// GPU's arrays in registers.
#[cube]
pub fn first_lane<N: Size>(waiting: u32) -> u32 {
    let lanes = N::value();
    if comptime![lanes == 1] { 0u32.runtime() } else { waiting.trailing_zeros() }
}

/// Whether a single lane has come to the `end` of its run. Several lanes mask what is past it.
#[cube]
pub fn is_spent<N: Size>(place: u32, end: u32) -> bool {
    let lanes = N::value();
    if comptime![lanes == 1] { place >= end } else { false.runtime() }
}

/// Searches the `window` of each lane of `is_live`. Only [`Goal::Overlap`] looks at `depths`.
#[cube]
#[allow(clippy::too_many_arguments, reason = "each buffer is an argument")]
pub fn nearest<N: Size>(
    math: &Math,
    shape: &Shape,
    index: &[u32],
    counts: &[Atomic<u32>],
    window: WindowLanes<N>,
    probe: ProbeLanes<N>,
    depths: DepthsLanes<N>,
    is_live: Mask<N>,
    #[comptime] goal: Goal,
) -> Nearest<N> {
    // From memory, one lane's value fills a vector with a single load.
    let mut memory = lanes::local::<u32>(comptime![(FOUND_PLACE as usize + 1) * MAX_LANES]);
    let width = lanes::count::<N>();
    let (windows, probes) = (Window::columns(0u32, width), Probe::columns(PROBES * width, width));
    let seen = Depths::columns(DEPTHS * width, width);
    window.store(windows, &mut memory, 0u32);
    probe.store(probes, &mut memory, 0u32);
    if comptime![goal == Goal::Overlap] {
        depths.store(seen, &mut memory, 0u32);
    }
    lanes::store::<u32, N>(&mut memory, FOUND_CHI2 * width, words::<N>(HUGE_BITS));
    lanes::store::<u32, N>(&mut memory, FOUND_PLACE * width, words::<N>(NONE));

    let mut waiting = lanes::as_bits::<N>(is_live);
    while waiting != 0 {
        let lane = first_lane::<N>(waiting);
        waiting &= waiting - 1;
        let (cells, own) =
            (windows.get(&memory, lane), ProbeLanes::<N>::broadcast(math, probes, &memory, lane));
        let mut least = words::<N>(HUGE_BITS);
        let mut best = words::<N>(NONE);
        let mut tested = 0u32;
        for number in 0..cells.runs() {
            let run = cells.run(index, number);
            tested += run.count();
            // Even an empty run gets a turn, which spares the CPU a branch that it cannot predict.
            let mut first = run.start;
            loop {
                if is_spent::<N>(first, run.end) {
                    break;
                }
                let places = words::<N>(first) + lanes::numbers::<N>();
                let chi2 = own.chi2(shape, index, first);
                let mut key = select_many(
                    places.less_than(&words::<N>(run.end)),
                    chi2,
                    words::<N>(HUGE_BITS),
                );
                if comptime![goal == Goal::Overlap] {
                    let known = DepthsLanes::<N>::broadcast(math, seen, &memory, lane);
                    let word = seen.column.get(&memory, lane) + first;
                    let depth = own
                        .x
                        .with(lanes::from_bits::<N>(lanes::load_unaligned::<u32, N>(index, word)));
                    let gap = min(
                        min((depth - known.first).abs_bits(), (depth - known.second).abs_bits()),
                        (depth - known.third).abs_bits(),
                    );
                    key = select_many(
                        gap.less_than(&words::<N>(comptime![OVERLAP_GAP.to_bits()])),
                        words::<N>(HUGE_BITS),
                        key,
                    );
                }
                if comptime![goal != Goal::Chi2] {
                    // A run that wraps around has lower places than the one before.
                    let is_better = key
                        .less_than(&least)
                        .or(key.equal(&least).vec_and(places.less_than(&best)));
                    best = select_many(is_better, places, best);
                }
                least = min(least, key);
                first += width;
                if first >= run.end {
                    break;
                }
            }
        }
        let chi2 = lanes::least::<N>(least);
        memory[(FOUND_CHI2 * width + lane) as usize] = chi2;
        if comptime![goal != Goal::Chi2] {
            let tied = select_many(least.equal(&words::<N>(chi2)), best, words::<N>(NONE));
            memory[(FOUND_PLACE * width + lane) as usize] = lanes::least::<N>(tied);
        }
        if tested > CROWD {
            shape.charge(counts, probes.event.get(&memory, lane), tested);
        }
    }
    Nearest::<N> {
        chi2: probe
            .x
            .with(lanes::from_bits::<N>(lanes::load::<u32, N>(&memory, FOUND_CHI2 * width))),
        place: lanes::load::<u32, N>(&memory, FOUND_PLACE * width),
    }
}

#[cube]
impl<N: Size> DepthsLanes<N> {
    /// For a search that looks at none.
    pub fn none(like: Real<N>) -> DepthsLanes<N> {
        let far = like.constant(1e9f64);
        DepthsLanes::<N> { column: words::<N>(0), first: far, second: far, third: far }
    }
}
