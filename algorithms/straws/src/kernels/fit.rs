//! Fits each track's circle to all its hits, and its dip angle to its skewlets, by least squares.
//!
//! A point is at u along the seed's direction, and at d from its circle. Every circle through the origin
//! is then d = a u + b r² / 2, so one linear solution is exact.

use hitcube_core::prelude::*;

use super::collect::Collected;
use super::tables::Tables;
use crate::config::{KICK, LEAST_CURVATURE, LEAST_HALF_TURN, MIN_PIVOT};
use crate::data::records::*;
use crate::layout::{AxialPlace, RANGES};
use crate::{Config, DeviceHits};

#[derive(CubeType, CubeLaunch)]
struct Constants {
    hit_variance: f32,
    z_variance: f32,
    vertex_z: f32,
    /// The pT of a positive particle, times its curvature.
    bending: f32,
    nan_bits: u32,
}

pub fn fit_tracks(
    engine: &Engine,
    input: &DeviceHits,
    collected: &Collected,
    tables: &Tables,
    config: &Config,
) {
    let (fit, count, block) =
        (&config.fit, collected.starts.len() - 1, engine.tuning().heavy_block);
    let constants = ConstantsLaunch {
        hit_variance: fit.hit_error * fit.hit_error,
        z_variance: fit.z_error * fit.z_error,
        vertex_z: fit.vertex_z,
        bending: -KICK * fit.bz,
        nan_bits: f32::NAN.to_bits(),
    };
    // SAFETY: a lane without a record takes another lane's, and stays within its hits, of which it has
    // at least one. Their tubes have been checked.
    unsafe {
        FitTracks {
            constants,
            block_length: block as u32,
            count: count as u32,
            axial_places: tables.setup.axial_places,
            input: input.hits.arg(),
            tables: tables.words.arg(),
            starts: collected.starts.arg(),
            records: collected.records.arg(),
        }
        .launch_with_lanes(engine, count.div_ceil(block), engine.tuning().straw_lanes);
    }
}

/// The normal equations of a and b, whose factors are u and w = r² / 2.
#[derive(CubeType)]
struct Sums<N: Size> {
    direction: Vec2<N>,
    curvature: Number<f32, N>,
    uu: Number<f32, N>,
    uw: Number<f32, N>,
    ww: Number<f32, N>,
    du: Number<f32, N>,
    dw: Number<f32, N>,
    dd: Number<f32, N>,
}

#[cube]
impl<N: Size> Sums<N> {
    /// The origin adds nothing, so it stands for no point.
    fn add(&mut self, point: Vec2<N>) {
        let (u, w) = (self.direction.dot(point), point.norm_squared() * 0.5f32);
        let d = self.direction.cross(point) - self.curvature * w;
        self.uu += u * u;
        self.uw += u * w;
        self.ww += w * w;
        self.du += d * u;
        self.dw += d * w;
        self.dd += d * d;
    }
}

/// The word `offset` of each lane's record, as a float.
#[cube]
fn float_at<N: Size>(math: &Math, records: &[u32], from: Words<N>, offset: u32) -> Number<f32, N> {
    math.number::<f32, N>(lanes::from_bits::<N>(lanes::gather::<u32, N>(
        records,
        from + words::<N>(offset),
    )))
}

/// Reads the `records` of the tracks that have words in `starts`, and their tubes in `input` and
/// `tables`. Writes each one's circle and fit to its record.
#[kernel]
fn fit_tracks_kernel<N: Size>(
    work: &Work,
    math: &Math,
    constants: &Constants,
    block_length: u32,
    count: u32,
    axial_places: u32,
    input: &[u32],
    tables: &[u32],
    starts: &[u32],
    records: &mut [u32],
) {
    let (team, none, one) = (work.team(), words::<N>(0), words::<N>(1));
    let (head, place) = (TrackHead::rows(0u32), AxialPlace::rows(axial_places));
    let (zero, skewlet) = (math.splat::<f32, N>(0.0f32), SkewletRecord::rows(TrackHead::WORDS));
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, count);
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let rows = lanes::rows::<N>(first, own.end);
            let start = lanes::gather::<u32, N>(starts, rows);
            let is_kept = lanes::gather::<u32, N>(starts, rows + one).greater_than(&start);
            if lanes::any::<N>(is_kept) {
                let spare = words::<N>(lanes::greatest::<N>(select_many(is_kept, start, none)));
                let from = select_many(is_kept, start, spare) + words::<N>(OutputHead::WORDS);
                let (sin, cos) =
                    float_at::<N>(math, &*records, from, head.phi.index(0u32)).sin_cos();
                let mut sums = Sums::<N> {
                    direction: Vec2::<N>::new(cos, sin),
                    curvature: float_at::<N>(math, &*records, from, head.curvature.index(0u32)),
                    uu: zero,
                    uw: zero,
                    ww: zero,
                    du: zero,
                    dw: zero,
                    dd: zero,
                };
                let hits = lanes::gather::<u32, N>(
                    &*records,
                    from + words::<N>(head.hit_count.index(0u32)),
                );
                for hit in 0..lanes::greatest::<N>(hits) {
                    let row = lanes::gather::<u32, N>(
                        &*records,
                        from + words::<N>(TRACK_HITS) + min(words::<N>(hit), hits - one),
                    );
                    let tube = InputHit::rows(0u32).tube.gather::<N>(input, row);
                    let at = Vec2::<N>::of(
                        math,
                        place.x.gather::<N>(tables, tube),
                        place.y.gather::<N>(tables, tube),
                    );
                    sums.add(Vec2::<N>::select(
                        words::<N>(hit).less_than(&hits),
                        at,
                        Vec2::<N>::new(zero, zero),
                    ));
                }
                let mut radii = lanes::local::<Floats<N>>(RANGES);
                let mut rises = lanes::local::<Floats<N>>(RANGES);
                let mut points = words::<N>(0);
                for range in 0..RANGES as u32 {
                    let marker = lanes::gather::<u32, N>(
                        &*records,
                        from + words::<N>(skewlet.inner_lower.index(range)),
                    );
                    let exists = marker.not_equal(&words::<N>(NO_SKEWLET));
                    radii[range as usize] = zero.lanes;
                    rises[range as usize] = zero.lanes;
                    if lanes::any::<N>(exists) {
                        let at = Vec2::<N>::new(
                            float_at::<N>(math, &*records, from, skewlet.x.index(range))
                                .or_zero(exists),
                            float_at::<N>(math, &*records, from, skewlet.y.index(range))
                                .or_zero(exists),
                        );
                        let z = float_at::<N>(math, &*records, from, skewlet.z.index(range));
                        sums.add(at);
                        radii[range as usize] = at.norm().lanes;
                        rises[range as usize] = (z - constants.vertex_z).or_zero(exists).lanes;
                    }
                    points += lanes::ones::<N>(exists);
                }

                let product = sums.uu * sums.ww;
                let inverse = (product - sums.uw.square())
                    .at_least(product * MIN_PIVOT)
                    .at_least(MIN_PIVOT)
                    .recip();
                let a = (sums.du * sums.ww - sums.dw * sums.uw) * inverse;
                let b = (sums.dw * sums.uu - sums.du * sums.uw) * inverse;
                let k = (sums.curvature + b) / (a.square() + 1.0f32).sqrt();
                let scale = inverse * constants.hit_variance;
                let (size, sigma_k) = (k.abs().at_least(LEAST_CURVATURE), (sums.uu * scale).sqrt());
                let signed_pt = math.splat::<f32, N>(constants.bending)
                    / k.less_than(comptime![-LEAST_CURVATURE]).select(-size, size);

                let mut arc_arc = zero.copy();
                let mut arc_rise = zero.copy();
                let mut rise_rise = zero.copy();
                for range in 0..RANGES {
                    let (radius, rise) = (zero.with(radii[range]), zero.with(rises[range]));
                    let sine = (size * radius * 0.5f32).at_least(LEAST_HALF_TURN).at_most(1.0f32);
                    let arc = radius * (sine.asin() / sine);
                    arc_arc += arc * arc;
                    arc_rise += arc * rise;
                    rise_rise += rise * rise;
                }
                let (has_z, unit) = (points.greater_than(&none), zero.constant(1.0f64));
                let slope = arc_rise / has_z.select(arc_arc, unit);
                let sigma_slope = (math.splat::<f32, N>(constants.z_variance)
                    / has_z.select(arc_arc, unit))
                .sqrt();
                let nan = zero.with(lanes::from_bits::<N>(words::<N>(constants.nan_bits)));
                let in_plane = (sums.dd - (a * sums.du + b * sums.dw)).at_least(0.0f32)
                    / constants.hit_variance;
                let along_beam =
                    (rise_rise - slope * arc_rise).at_least(0.0f32) / constants.z_variance;
                let fit = TrackFitLanes::<N> {
                    sigma_phi: (sums.ww * scale).sqrt(),
                    sigma_k,
                    cov_phi_k: -sums.uw * scale,
                    pt: signed_pt.abs(),
                    sigma_pt: signed_pt.abs() * (sigma_k / size),
                    charge: signed_pt.less_than(0.0f32).select(-unit, unit),
                    dip: has_z.select(slope.atan2(unit), nan),
                    sigma_dip: has_z.select(sigma_slope / (slope.square() + 1.0f32), nan),
                    chi2: in_plane + along_beam,
                    ndf: max(hits + points, words::<N>(2)) - words::<N>(2) + max(points, one) - one,
                };
                let phi = (sin + a * cos).atan2(cos - a * sin);
                lanes::scatter::<u32, N>(
                    records,
                    from + words::<N>(head.phi.index(0u32)),
                    lanes::bits::<N>(phi.lanes),
                );
                lanes::scatter::<u32, N>(
                    records,
                    from + words::<N>(head.curvature.index(0u32)),
                    lanes::bits::<N>(k.lanes),
                );
                fit.scatter(TrackFit::columns(TRACK_FIT, 1u32), records, from);
            }
        }
        block = work.next_unshared(block);
    }
}
