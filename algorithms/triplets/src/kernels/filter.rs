//! The end of an event's search: filters the three-hit tracks, and lists the rest in order.

use hitcube_core::prelude::*;

use super::history::{History, KEPT_LENGTHS, LATEST, TOPS};
use super::hits::{Hit, HitLanes};
use super::lists::EventList;
use super::step::Cuts;

/// Few tracks get as far as the χ², so it is taken one at a time.
type One = Const<1>;

/// Three values minus their mean.
#[cube]
fn centred(
    a: Number<f32, One>,
    b: Number<f32, One>,
    c: Number<f32, One>,
) -> (Number<f32, One>, Number<f32, One>, Number<f32, One>) {
    let mean = (a + b + c) * comptime![1.0f32 / 3.0];
    (a - mean, b - mean, c - mean)
}

/// The summed squared residuals of three values about their least-squares line in z.
#[cube]
fn squared_residuals(
    a: HitLanes<One>,
    b: HitLanes<One>,
    c: HitLanes<One>,
    #[comptime] in_y: bool,
) -> Number<f32, One> {
    let (za, zb, zc) = centred(a.z, b.z, c.z);
    let (ua, ub, uc) =
        if comptime![in_y] { centred(a.y, b.y, c.y) } else { centred(a.x, b.x, c.x) };
    let slope = (za * ua + zb * ub + zc * uc) / (za * za + zb * zb + zc * zc);
    (ua - slope * za).square() + (ub - slope * zb).square() + (uc - slope * zc).square()
}

/// The length of the track of `entry` with the hits `above` its seed, or 0 if it is not kept.
#[cube]
fn kept_length(
    math: &Math,
    cuts: &Cuts,
    history: &History,
    records: &[Packed<Hit>],
    scratch: &[u32],
    entry: u32,
    above: u32,
    #[comptime] is_original: bool,
) -> u32 {
    let fields = history.fields();
    let mut length = history.length(scratch, entry) + above;
    if length < cuts.min_hits {
        length = 0;
    } else if length == 3 {
        let a_row = fields.parent.get(scratch, entry);
        let b_row = fields.before.get(scratch, entry);
        let c_row = fields.last.get(scratch, entry);
        if history.has_used_hit(records, scratch, entry) {
            length = 0;
        } else if comptime![!is_original] {
            let a = HitLanes::<One>::broadcast(math, records, a_row);
            let b = HitLanes::<One>::broadcast(math, records, b_row);
            let c = HitLanes::<One>::broadcast(math, records, c_row);
            let squares = squared_residuals(a, b, c, false) + squared_residuals(a, b, c, true);
            let chi2 = squares * cuts.hit_weight * 0.5f32;
            length = select(chi2.less_than(cuts.max_three_hit_chi2).extract(0usize), 3, 0);
        }
    }
    length
}

/// Writes those of the event's `count` tracks that are kept to its `list`, by the row of their seed.
/// The member of highest rank is given the numbers of tracks and hits. It is a barrier.
#[cube]
pub fn list_tracks(
    math: &Math,
    cuts: &Cuts,
    history: &History,
    count: u32,
    records: &[Packed<Hit>],
    scratch: &mut [u32],
    list: EventList,
    lists: &mut [u32],
    #[comptime] is_original: bool,
    #[comptime] is_extended: bool,
) -> (u32, u32) {
    let (team, fields) = (history.team, history.fields());
    let (plane, part) = (team.plane(), team.planes().share(Rows { start: 0, end: count }));
    let (latest, lengths) = (history.list(LATEST), history.list(KEPT_LENGTHS));
    let mut own_tracks = 0u32;
    let mut own_hits = 0u32;
    for track in range_stepped(part.start + plane.rank, part.end, plane.width) {
        let entry = scratch[(latest + track) as usize];
        let above = if comptime![is_extended] {
            history.hits_above(&*scratch, track)
        } else {
            0u32.runtime()
        };
        let length =
            kept_length(math, cuts, history, records, &*scratch, entry, above, is_original);
        scratch[(lengths + track) as usize] = length;
        own_tracks += min(length, 1);
        own_hits += length;
    }
    let mut tracks = collective::sum_by_plane(team, own_tracks).before;
    let mut hits = collective::sum_by_plane(team, own_hits).before;
    for turn in range_stepped(part.start, part.end, plane.width) {
        let (track, has_track) = plane.row(turn, part.end);
        let mut length = 0u32;
        if has_track {
            length = scratch[(lengths + track) as usize];
        }
        let (kept, their_hits) =
            (collective::count(plane, length > 0), collective::sum(plane, length));
        if length > 0 {
            let mut entry = scratch[(latest + track) as usize];
            let start = hits + their_hits.before;
            let above = if comptime![is_extended] {
                history.hits_above(&*scratch, track)
            } else {
                0u32.runtime()
            };
            if comptime![is_extended] {
                let mut top = scratch[(history.list(TOPS) + track) as usize];
                for higher in 0..above {
                    lists[(list.rows + start + higher) as usize] =
                        fields.parent.get(&*scratch, top);
                    top = fields.last.get(&*scratch, top);
                }
            }
            let first = list.rows + start + above;
            for later in 3..length - above {
                lists[(first + length - above + 2 - later) as usize] =
                    fields.last.get(&*scratch, entry);
                entry = fields.parent.get(&*scratch, entry);
            }
            lists[first as usize] = fields.parent.get(&*scratch, entry);
            lists[first as usize + 1] = fields.before.get(&*scratch, entry);
            lists[first as usize + 2] = fields.last.get(&*scratch, entry);
            lists[(list.hit_ends + tracks + kept.before) as usize] = start + length;
        }
        tracks += kept.total;
        hits += their_hits.total;
    }
    (tracks, hits)
}
