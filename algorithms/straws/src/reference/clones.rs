//! Clone removal, over the whole stream.

use super::Good;
use crate::{Config, Track};

/// A bit for each hit, by its hash. Tracks that share few bits share few hits.
fn signature(track: &Track) -> u64 {
    track
        .hits
        .iter()
        .fold(0, |bits, &hit| bits | 1 << ((hit as u32).wrapping_mul(0x9e37_79b1) >> 26))
}

/// The owned tracks of which no better one, dropped or not, holds too many hits.
pub(super) fn without_clones(good: Vec<Good>, config: &Config) -> Vec<Track> {
    let (reach, signatures) = (
        2 * i64::from(config.window),
        good.iter().map(|it| signature(&it.track)).collect::<Vec<_>>(),
    );
    let is_clone = |own: usize| {
        let Good { track, time, rank, .. } = &good[own];
        let too_many = (config.selection.clone_share * track.hits.len() as f32).ceil() as usize;
        let hidden = track.hits.len() - signatures[own].count_ones() as usize;
        let start = good.partition_point(|other| other.time < time - reach);
        (start..good.len()).take_while(|&other| good[other].time <= time + reach).any(|other| {
            (good[other].rank, own) > (*rank, other)
                && (signatures[own] & signatures[other]).count_ones() as usize + hidden >= too_many
                && track.hits.iter().filter(|hit| good[other].track.hits.contains(hit)).count()
                    >= too_many
        })
    };
    let kept: Vec<bool> = (0..good.len()).map(|own| good[own].is_owned && !is_clone(own)).collect();
    good.into_iter().zip(kept).filter(|&(_, is_kept)| is_kept).map(|(good, _)| good.track).collect()
}
