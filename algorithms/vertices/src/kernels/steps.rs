//! The steps of the vertex finder. Each ends with a barrier.

use hitcube_core::prelude::*;

use super::{Real, bell};
use crate::constants::*;
use crate::vertices::{VertexRecord, VertexRecordLanes};

/// The columns of the scratch memory. An event's tracks and its vertices start at the same row.
#[record]
pub struct VertexColumns {
    /// A track's z0 and d0, the inverses of their variances, and its direction.
    pub z: f32,
    pub weight: f32,
    pub d0: f32,
    pub d0_weight: f32,
    pub sin: f32,
    pub cos: f32,
    pub t: f32,
    pub pt2: f32,
    /// The inverse of its width in the density, and the density at it.
    pub sharpness: f32,
    pub density: f32,
    /// The inverse of the sum of its affinities, and its vertex.
    pub norm: f32,
    pub vertex: u32,
    /// A vertex's z, and the sum of its tracks' weights.
    pub centre: f32,
    pub size: f32,
    /// The same after a move, with the inverse variance of its z; and those in the order of z.
    pub moved_centre: f32,
    pub moved_size: f32,
    pub moved_precision: f32,
    pub sorted_centre: f32,
    pub sorted_size: f32,
    pub sorted_precision: f32,
    pub is_kept: u32,
}

/// One event's part of the scratch memory.
#[derive(CubeType)]
pub struct Scratch {
    pub team: Team,
    pub column: VertexColumnsFields,
    pub tracks: Rows,
    pub reach: f32,
}

/// The first of `rows` at which `values`, which rise, are not below `bound`.
#[cube]
fn first_from(memory: &[u32], values: Field<f32, u32>, rows: Rows, bound: f32) -> u32 {
    let mut low = rows.start;
    let mut high = rows.end;
    while low < high {
        let middle = (low + high) / 2;
        let is_below = values.get(memory, middle) < bound;
        low = select(is_below, middle + 1, low);
        high = select(is_below, high, middle);
    }
    low
}

/// Those of `rows` whose `values` are within `reach` of any lane of `z`, which rises too.
#[cube]
fn rows_near<N: Size>(
    memory: &[u32],
    values: Field<f32, u32>,
    rows: Rows,
    z: Real<N>,
    reach: f32,
) -> Rows {
    let lanes = N::value();
    let (low, high) =
        (z.lanes.extract(0usize) - reach, z.lanes.extract(comptime![lanes - 1]) + reach);
    Rows {
        start: first_from(memory, values, rows, low),
        end: first_from(memory, values, rows, high),
    }
}

#[cube]
fn read<N: Size>(math: &Math, memory: &[u32], values: Field<f32, u32>, rows: Words<N>) -> Real<N> {
    math.number::<f32, N>(values.gather::<N>(memory, rows))
}

#[cube]
impl Scratch {
    fn vertices(&self, count: u32) -> Rows {
        Rows { start: self.tracks.start, end: self.tracks.start + count }
    }

    /// Makes a vertex of each of `rows` that is kept, from its `centre` and `size`. It gives their number.
    fn keep(
        &self,
        memory: &mut [u32],
        rows: Rows,
        centre: Field<f32, u32>,
        size: Field<f32, u32>,
    ) -> u32 {
        self.team.sync();
        let part = self.team.share(rows);
        let mut kept = 0u32;
        for row in part.start..part.end {
            kept += self.column.is_kept.get(&*memory, row);
        }
        let sum = collective::sum(self.team, kept);
        let mut to = self.tracks.start + sum.before;
        for row in part.start..part.end {
            if self.column.is_kept.get(&*memory, row) != 0 {
                let (z, weight) = (centre.get(&*memory, row), size.get(&*memory, row));
                self.column.centre.set(memory, to, z);
                self.column.size.set(memory, to, weight);
                to += 1;
            }
        }
        self.team.sync();
        sum.total
    }

    /// Starts a vertex at each track where the density has a peak, and gives their number.
    pub fn find_peaks<N: Size>(&self, math: &Math, memory: &mut [u32]) -> u32 {
        let (team, column, own) = (self.team, self.column, self.tracks);
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let rows = lanes::rows::<N>(first, own.end);
            let z = read::<N>(math, &*memory, column.z, rows);
            let near = rows_near::<N>(&*memory, column.z, own, z, self.reach);
            let mut density = z.constant(0.0f64);
            for other in near.start..near.end {
                let sharpness = column.sharpness.get(&*memory, other);
                density += bell::<N>(((z - column.z.get(&*memory, other)) * sharpness).square())
                    * sharpness;
            }
            column.density.scatter::<N>(memory, rows, density.lanes);
            column.norm.scatter::<N>(memory, rows, floats::<N>(1.0f32));
        }
        team.sync();
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let rows = lanes::rows::<N>(first, own.end);
            let (z, density) = (
                read::<N>(math, &*memory, column.z, rows),
                read::<N>(math, &*memory, column.density, rows),
            );
            let near = rows_near::<N>(
                &*memory,
                column.z,
                own,
                z,
                comptime![2.0 * PEAK_DISTANCE].runtime(),
            );
            let mut is_peak = words::<N>(1);
            for other in near.start..near.end {
                let theirs = column.density.get(&*memory, other);
                let is_higher = density
                    .less_than(theirs)
                    .or(density.equal(theirs).vec_and(words::<N>(other).less_than(&rows)));
                let is_near = (z - column.z.get(&*memory, other)).abs().less_than(PEAK_DISTANCE);
                is_peak = select_many(is_higher.vec_and(is_near), words::<N>(0), is_peak);
            }
            column.is_kept.scatter::<N>(memory, rows, is_peak);
        }
        self.keep(memory, own, column.z, column.norm)
    }

    /// Shares each track among the vertices and none, by its *affinity* to each.
    pub fn share_tracks<N: Size>(
        &self,
        math: &Math,
        memory: &mut [u32],
        count: u32,
        temperature: f32,
    ) {
        let (team, column, own) = (self.team, self.column, self.tracks);
        let coolness = math.splat::<f32, N>(temperature).recip();
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let rows = lanes::rows::<N>(first, own.end);
            let (z, weight) = (
                read::<N>(math, &*memory, column.z, rows),
                read::<N>(math, &*memory, column.weight, rows),
            );
            let near = rows_near::<N>(&*memory, column.centre, self.vertices(count), z, self.reach);
            let mut sum = bell::<N>(coolness * VERTEX_CHI2);
            let mut greatest = z.constant(0.0f64);
            let mut best = words::<N>(NONE);
            for vertex in near.start..near.end {
                let gap = z - column.centre.get(&*memory, vertex);
                let affinity =
                    bell::<N>(gap.square() * weight * coolness) * column.size.get(&*memory, vertex);
                best = select_many(
                    affinity.greater_than(greatest),
                    words::<N>(vertex - own.start),
                    best,
                );
                greatest = affinity.at_least(greatest);
                sum += affinity;
            }
            column.norm.scatter::<N>(memory, rows, sum.recip().lanes);
            column.vertex.scatter::<N>(
                memory,
                rows,
                select_many((greatest + greatest).greater_than(sum), best, words::<N>(NONE)),
            );
        }
        team.sync();
    }

    /// The share of `track` that vertices of `size` have, which are a `gap` below it.
    fn share<N: Size>(
        &self,
        memory: &[u32],
        track: u32,
        gap: Real<N>,
        size: Real<N>,
        coolness: Real<N>,
    ) -> Real<N> {
        bell::<N>(gap.square() * self.column.weight.get(memory, track) * coolness)
            * size
            * self.column.norm.get(memory, track)
    }

    /// Moves each vertex to the mean of its tracks.
    pub fn move_vertices<N: Size>(
        &self,
        math: &Math,
        memory: &mut [u32],
        count: u32,
        temperature: f32,
    ) {
        let (team, column, own) = (self.team, self.column, self.vertices(count));
        let coolness = math.splat::<f32, N>(temperature).recip();
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let rows = lanes::rows::<N>(first, own.end);
            let (z, size) = (
                read::<N>(math, &*memory, column.centre, rows),
                read::<N>(math, &*memory, column.size, rows),
            );
            let near = rows_near::<N>(&*memory, column.z, self.tracks, z, self.reach);
            let mut total = z.constant(0.0f64);
            let mut precision = z.constant(1e-9f64);
            let mut pull = z.constant(0.0f64);
            for track in near.start..near.end {
                let gap = -z + column.z.get(&*memory, track);
                let share = self.share::<N>(&*memory, track, gap, size, coolness);
                let weight = share * column.weight.get(&*memory, track);
                total += share;
                precision += weight;
                pull += weight * gap;
            }
            column.moved_centre.scatter::<N>(memory, rows, (z + pull / precision).lanes);
            column.moved_size.scatter::<N>(memory, rows, total.lanes);
            column.moved_precision.scatter::<N>(memory, rows, precision.lanes);
        }
        team.sync();
    }

    /// Sorts the moved vertices. It drops those below the `least` size, and the smaller of two that
    /// their errors do not tell apart. It gives the number of the rest.
    pub fn prune_vertices<N: Size>(
        &self,
        math: &Math,
        memory: &mut [u32],
        count: u32,
        least: f32,
        min_distance: f32,
    ) -> u32 {
        let (team, column, own, one) =
            (self.team, self.column, self.vertices(count), words::<N>(1));
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let rows = lanes::rows::<N>(first, own.end);
            let z = read::<N>(math, &*memory, column.moved_centre, rows);
            // No vertex has moved by more than the reach, so the others keep their side of these.
            let before = read::<N>(math, &*memory, column.centre, rows);
            let reach = (math.splat::<f32, N>(self.reach) * 3.0f32).lanes.extract(0usize);
            let near = rows_near::<N>(&*memory, column.centre, own, before, reach);
            let mut place = words::<N>(near.start);
            for other in near.start..near.end {
                let theirs = column.moved_centre.get(&*memory, other);
                place += lanes::ones::<N>(
                    z.greater_than(theirs)
                        .or(z.equal(theirs).vec_and(words::<N>(other).less_than(&rows))),
                );
            }
            let (size, precision) = (
                column.moved_size.gather::<N>(&*memory, rows),
                column.moved_precision.gather::<N>(&*memory, rows),
            );
            column.sorted_centre.scatter::<N>(memory, place, z.lanes);
            column.sorted_size.scatter::<N>(memory, place, size);
            column.sorted_precision.scatter::<N>(memory, place, precision);
        }
        team.sync();
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let rows = lanes::rows::<N>(first, own.end);
            let (below, above) = (
                max(rows, words::<N>(own.start + 1)) - one,
                min(rows + one, words::<N>(own.end - 1)),
            );
            let size = read::<N>(math, &*memory, column.sorted_size, rows);
            let yields_down = self
                .are_one::<N>(math, &*memory, rows, below, min_distance)
                .vec_and(size.less_equal(read::<N>(math, &*memory, column.sorted_size, below)));
            let yields_up = self
                .are_one::<N>(math, &*memory, rows, above, min_distance)
                .vec_and(size.less_than(read::<N>(math, &*memory, column.sorted_size, above)));
            let is_kept =
                size.greater_equal(least).vec_and(lanes::not::<N>(yields_down.or(yields_up)));
            column.is_kept.scatter::<N>(memory, rows, lanes::ones::<N>(is_kept));
        }
        self.keep(memory, own, column.sorted_centre, column.sorted_size)
    }

    /// The lanes in which two different sorted vertices are within their errors of each other, or within `min_distance`.
    fn are_one<N: Size>(
        &self,
        math: &Math,
        memory: &[u32],
        one: Words<N>,
        other: Words<N>,
        min_distance: f32,
    ) -> Mask<N> {
        let (centre, precision) = (self.column.sorted_centre, self.column.sorted_precision);
        let gap = read::<N>(math, memory, centre, one) - read::<N>(math, memory, centre, other);
        let variance = read::<N>(math, memory, precision, one).recip()
            + read::<N>(math, memory, precision, other).recip();
        one.not_equal(&other).vec_and(
            gap.square().less_than(variance * MERGE_CHI2).or(gap.abs().less_than(min_distance)),
        )
    }

    /// Solves for each vertex's x, y and z by least squares, with the beam as a prior, and writes its `records`.
    #[allow(clippy::too_many_arguments, reason = "each buffer is an argument")]
    pub fn fit_vertices<N: Size>(
        &self,
        math: &Math,
        memory: &[u32],
        count: u32,
        beam_variance: f32,
        beam_x: f32,
        beam_y: f32,
        centimetre: f32,
        records: &mut [u32],
    ) {
        let (team, column, own) = (self.team, self.column, self.vertices(count));
        let (one, prior) =
            (math.splat::<f32, N>(1.0f32), math.splat::<f32, N>(beam_variance).recip());
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let rows = lanes::rows::<N>(first, own.end);
            let (z, size) = (
                read::<N>(math, memory, column.centre, rows),
                read::<N>(math, memory, column.size, rows),
            );
            let (near, zero) = (
                rows_near::<N>(memory, column.z, self.tracks, z, self.reach),
                one.constant(0.0f64),
            );
            let mut sums = Normal::<N> {
                xx: prior,
                xy: zero,
                yy: prior,
                xz: zero,
                yz: zero,
                zz: one.constant(1e-9f64),
                x: zero,
                y: zero,
                z: zero,
            };
            let mut weight = zero.copy();
            let mut sum_pt2 = zero.copy();
            let mut tracks = words::<N>(0);
            for track in near.start..near.end {
                let gap = -z + column.z.get(memory, track);
                let share = self.share::<N>(memory, track, gap, size, one);
                let (sin, cos) =
                    (one * column.sin.get(memory, track), one * column.cos.get(memory, track));
                let t = column.t.get(memory, track);
                // A track measures d0 = y cos - x sin, and z0 = z - t (x cos + y sin).
                let d0 = one * column.d0.get(memory, track);
                sums.measure(share * column.d0_weight.get(memory, track), -sin, cos, d0);
                sums.measure_with_z(
                    share * column.weight.get(memory, track),
                    -cos * t,
                    -sin * t,
                    gap,
                );
                weight += share;
                sum_pt2 += share * column.pt2.get(memory, track);
                tracks += lanes::ones::<N>(
                    (rows - words::<N>(own.start))
                        .equal(&column.vertex.broadcast::<N>(memory, track)),
                );
            }
            // z is eliminated first.
            let inverse_zz = sums.zz.recip();
            let (x_by_z, y_by_z) = (sums.xz * inverse_zz, sums.yz * inverse_zz);
            let (xx, xy, yy) = (
                sums.xx - x_by_z * sums.xz,
                sums.xy - x_by_z * sums.yz,
                sums.yy - y_by_z * sums.yz,
            );
            let (of_x, of_y) = (sums.x - x_by_z * sums.z, sums.y - y_by_z * sums.z);
            let inverse = (xx * yy - xy.square()).at_least(prior.square()).recip();
            let (var_x, cov_x_y, var_y) = (yy * inverse, -xy * inverse, xx * inverse);
            let (x, y) = (var_x * of_x + cov_x_y * of_y, cov_x_y * of_x + var_y * of_y);
            let (cov_x_z, cov_y_z) =
                (-(var_x * x_by_z + cov_x_y * y_by_z), -(cov_x_y * x_by_z + var_y * y_by_z));
            let area = math.splat::<f32, N>(centimetre).square();
            let vertex = VertexRecordLanes::<N> {
                x: (x + beam_x) * centimetre,
                y: (y + beam_y) * centimetre,
                z: (z + (sums.z * inverse_zz - x_by_z * x - y_by_z * y)) * centimetre,
                var_x: var_x * area,
                cov_x_y: cov_x_y * area,
                var_y: var_y * area,
                cov_x_z: cov_x_z * area,
                cov_y_z: cov_y_z * area,
                var_z: (inverse_zz - x_by_z * cov_x_z - y_by_z * cov_y_z) * area,
                weight,
                sum_pt2,
                tracks,
            };
            vertex.scatter(VertexRecord::rows(0u32), records, rows);
        }
    }
}

/// The normal equations of a least-squares fit of x, y and z.
#[derive(CubeType)]
struct Normal<N: Size> {
    xx: Real<N>,
    xy: Real<N>,
    yy: Real<N>,
    xz: Real<N>,
    yz: Real<N>,
    zz: Real<N>,
    x: Real<N>,
    y: Real<N>,
    z: Real<N>,
}

#[cube]
impl<N: Size> Normal<N> {
    /// Adds a measured `value` of the sum of x and y times these factors.
    fn measure(&mut self, weight: Real<N>, x: Real<N>, y: Real<N>, value: Real<N>) {
        let (of_x, of_y) = (weight * x, weight * y);
        self.xx += of_x * x;
        self.xy += of_x * y;
        self.yy += of_y * y;
        self.x += of_x * value;
        self.y += of_y * value;
    }

    /// The same for that sum plus z. A constant factor of 1 would let a compiler fuse the products.
    fn measure_with_z(&mut self, weight: Real<N>, x: Real<N>, y: Real<N>, value: Real<N>) {
        self.measure(weight, x, y, value);
        self.xz += weight * x;
        self.yz += weight * y;
        self.zz += weight;
        self.z += weight * value;
    }
}
