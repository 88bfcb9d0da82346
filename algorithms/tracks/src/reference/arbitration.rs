//! Choosing the tracks among candidates: the best first, if all its hits are free.

use std::cmp::Reverse;

use super::Track;
use super::following::Candidate;
use crate::constants::{GRADES_PER_UNIT, LOWEST_QUALITY};

/// Marks the hits of the tracks as taken. Of two `candidates` of one grade, the earlier is better.
pub fn arbitrate(mut candidates: Vec<Candidate>, pass: u32, is_taken: &mut [bool]) -> Vec<Track> {
    candidates.sort_by_key(|it| Reverse(((it.quality - LOWEST_QUALITY) * GRADES_PER_UNIT) as u32));
    let mut tracks = Vec::new();
    for Candidate { mut rows, quality } in candidates {
        if rows.iter().all(|&row| !is_taken[row]) {
            // A hit that the track came upon twice keeps its outer position.
            rows.reverse();
            rows.retain(|&row| !std::mem::replace(&mut is_taken[row], true));
            rows.reverse();
            tracks.push(Track { rows, quality, pass });
        }
    }
    tracks
}
