//! The end of an event's search: filters the three-hit tracks, and lists the rest in order.

use cubecl::prelude::*;
use hitcube_core::lanes::{Floats, floats};
use hitcube_core::maths::Math;

use super::find::Cuts;
use super::history::{BEFORE, History, LAST, PARENT};
use super::hits::{Hits, NONE, Record, is_used};
use crate::Method;

/// Few tracks get as far as the χ², so it is taken one at a time.
type One = Const<1>;

/// Three values less their mean.
#[cube]
fn centred(
    math: &Math,
    a: Floats<One>,
    b: Floats<One>,
    c: Floats<One>,
) -> (Floats<One>, Floats<One>, Floats<One>) {
    let mean = math.scale::<f32, One>(a + b + c, comptime![1.0f32 / 3.0]);
    (a - mean, b - mean, c - mean)
}

/// The summed squared residuals of three values about their least-squares line in z.
#[cube]
fn squared_residuals(
    math: &Math,
    a: Hits<One>,
    b: Hits<One>,
    c: Hits<One>,
    #[comptime] in_y: bool,
) -> Floats<One> {
    let (za, zb, zc) = centred(math, a.z, b.z, c.z);
    let (ua, ub, uc) =
        if comptime![in_y] { centred(math, a.y, b.y, c.y) } else { centred(math, a.x, b.x, c.x) };
    let spread = math.norm_squared::<f32, One>(za, zb) + math.mul::<f32, One>(zc, zc);
    let moment =
        math.mul::<f32, One>(za, ua) + math.mul::<f32, One>(zb, ub) + math.mul::<f32, One>(zc, uc);
    let slope = math.div::<f32, One>(moment, spread);
    let last = uc - math.mul::<f32, One>(slope, zc);
    math.norm_squared::<f32, One>(
        ua - math.mul::<f32, One>(slope, za),
        ub - math.mul::<f32, One>(slope, zb),
    ) + math.mul::<f32, One>(last, last)
}

/// The length of the track of `entry`, or 0 if it is not kept.
#[cube]
fn kept_length(
    math: &Math,
    cuts: &Cuts,
    history: &History,
    records: &[Record],
    scratch: &[u32],
    entry: u32,
    #[comptime] method: Method,
) -> u32 {
    let mut length = history.length(scratch, entry);
    if length == 3 {
        let a_row = scratch[history.word(entry, PARENT)];
        let b_row = scratch[history.word(entry, BEFORE)];
        let c_row = scratch[history.word(entry, LAST)];
        if is_used(records, a_row) || is_used(records, b_row) || is_used(records, c_row) {
            length = 0;
        } else if comptime![method == Method::Azimuth] {
            let a = Hits::<One>::broadcast(records, a_row);
            let b = Hits::<One>::broadcast(records, b_row);
            let c = Hits::<One>::broadcast(records, c_row);
            let squares =
                squared_residuals(math, a, b, c, false) + squared_residuals(math, a, b, c, true);
            let chi2 =
                math.scale::<f32, One>(math.scale::<f32, One>(squares, cuts.hit_weight), 0.5);
            length = select(
                chi2.less_than(&floats::<One>(cuts.max_three_hit_chi2)).extract(0usize),
                3,
                0,
            );
        }
    }
    length
}

/// Writes the event's kept tracks to `lists` from `list`, by the row of their seed.
/// The member of highest rank is given the numbers of tracks and hits. It is a barrier.
#[cube]
pub fn list_tracks(
    math: &Math,
    cuts: &Cuts,
    history: &History,
    records: &[Record],
    scratch: &[u32],
    list: u32,
    lists: &mut [u32],
    #[comptime] method: Method,
) -> (u32, u32) {
    let team = history.team;
    let part = team.share(history.rows);
    let mut own_tracks = 0u32;
    let mut own_hits = 0u32;
    if comptime![team.width > 1] {
        for row in part.start..part.end {
            let entry = scratch[history.latest(row)];
            if entry != NONE {
                let length = kept_length(math, cuts, history, records, scratch, entry, method);
                own_tracks += min(length, 1);
                own_hits += length;
            }
        }
    }
    let mut tracks = team.sum(own_tracks).before;
    let mut hits = team.sum(own_hits).before;
    for row in part.start..part.end {
        let mut entry = scratch[history.latest(row)];
        if entry != NONE {
            let length = kept_length(math, cuts, history, records, scratch, entry, method);
            if length > 0 {
                let first = list + history.rows.count() + hits;
                for later in 3..length {
                    lists[(first + length + 2 - later) as usize] =
                        scratch[history.word(entry, LAST)];
                    entry = scratch[history.word(entry, PARENT)];
                }
                lists[first as usize] = scratch[history.word(entry, PARENT)];
                lists[first as usize + 1] = scratch[history.word(entry, BEFORE)];
                lists[first as usize + 2] = scratch[history.word(entry, LAST)];
                hits += length;
                lists[(list + tracks) as usize] = hits;
                tracks += 1;
            }
        }
    }
    (tracks, hits)
}
