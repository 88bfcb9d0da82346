//! Cutting the stream into bunches, each of which is searched alone.
//!
//! A bunch builds the tracks whose inner pivot hit is in its *core*. All that such a track
//! rests on lies within two windows of that hit, and so do the pivots of its clones.

use std::ops::Range;

use hitcube_core::{Error, Result, batch_within};

use crate::data::records::InputHit;
use crate::{Config, Hits, Tubes};

/// A core's limits, which keep a bunch's times within 30 bits and its hits within 19.
pub(crate) const MAX_CORE_TIME: i64 = 1 << 29;
const MAX_CORE_HITS: usize = 1 << 18;
/// With fewer hits than this in every window, no tube has enough to be slow.
pub(crate) const FEW_IN_WINDOW: usize = 1000;
/// The limit on the sum of the squares of each tube's hits in a window. Candidates grow with that
/// sum, and the search for their clones with its square.
const MAX_SQUARES: usize = 4 * Hits::MAX_ON_TUBE * Hits::MAX_ON_TUBE;

/// A batch of the straws stage: the positions, in the stream's order, of the hits that it owns.
pub type Span = Range<usize>;

#[derive(Debug, Clone)]
pub(crate) struct Bunch {
    pub hits: Range<usize>,
    pub core: Range<usize>,
    pub is_owned: bool,
}

/// The hits that the tracks of `span` rest on, checked, and the bunches that find those tracks
/// and their clones.
pub(crate) fn cut(
    input: &Hits,
    span: &Span,
    config: &Config,
    tubes: &Tubes,
) -> Result<(Range<usize>, Vec<Bunch>)> {
    let span = batch_within(span, input.len(), "hit")?;
    let (margin, length) = (2 * i64::from(config.window), i64::from(config.bunch_length));
    let searched = input.around(span.clone(), margin);
    let hits = input.around(searched.clone(), margin);
    check(input, hits.clone(), config, tubes)?;

    let mut bunches = Vec::new();
    for (part, is_owned) in
        [(searched.start..span.start, false), (span.clone(), true), (span.end..searched.end, false)]
    {
        let mut start = part.start;
        while start < part.end {
            let times = &input.times[start..part.end.min(start + MAX_CORE_HITS)];
            let least = times[(config.min_bunch_hits as usize).clamp(1, times.len()) - 1];
            // A margin stays in one piece, since halving a batch frees none of its memory.
            let next_edge =
                if is_owned { (least.div_euclid(length) + 1) * length } else { i64::MAX };
            let end_time = next_edge.min(times[0] + MAX_CORE_TIME);
            let core = start..start + times.partition_point(|&time| time < end_time);
            start = core.end;
            bunches.push(Bunch { hits: input.around(core.clone(), margin), core, is_owned });
        }
    }
    Ok((hits, bunches))
}

pub(crate) fn unknown_tube(place: String, tube: u32) -> Error {
    Error::input(place, format!("the tube {tube} is not in the detector"))
}

/// The tubes with at least half the hits of the busiest, and the fewest that one of those has.
fn busiest(on_tube: &[usize]) -> (String, usize) {
    let most = on_tube.iter().copied().max().unwrap_or(0);
    let busy = || on_tube.iter().enumerate().filter(|&(_, &count)| 2 * count >= most);
    let tubes: Vec<String> = busy().map(|(tube, _)| tube.to_string()).collect();
    (tubes.join(", "), busy().map(|(_, &count)| count).fold(most, usize::min))
}

pub(crate) fn check(
    input: &Hits,
    hits: Range<usize>,
    config: &Config,
    tubes: &Tubes,
) -> Result<()> {
    let (words, times, window) =
        (&input.words[hits.clone()], &input.times[hits.clone()], i64::from(config.window));
    let row = |hit: usize| input.rows[hits.start + hit] as usize;
    let place = |hit: usize| format!("row {}", row(hit));
    if let Some(hit) = words.iter().position(|&InputHit { tube, .. }| tubes.get(tube).is_none()) {
        return Err(unknown_tube(place(hit), words[hit].tube).at_row(row(hit)));
    }
    if times
        .iter()
        .zip(times.iter().skip(FEW_IN_WINDOW))
        .all(|(early, late)| *late > early + window)
    {
        return Ok(());
    }
    let (mut on_tube, mut first) = (vec![0; Tubes::MAX_ID as usize + 1], 0);
    let mut squares = 0;
    for (hit, &InputHit { tube, .. }) in words.iter().enumerate() {
        while times[first] + window < times[hit] {
            on_tube[words[first].tube as usize] -= 1;
            squares -= 2 * on_tube[words[first].tube as usize] + 1;
            first += 1;
        }
        squares += 2 * on_tube[tube as usize] + 1;
        on_tube[tube as usize] += 1;
        let (what, most, hint) = match hit + 1 - first {
            count if count > Hits::MAX_IN_WINDOW => {
                ("hits".to_owned(), Hits::MAX_IN_WINDOW, "are the times in ns, on one clock?")
            }
            count if count > FEW_IN_WINDOW && on_tube[tube as usize] > Hits::MAX_ON_TUBE => {
                (format!("hits on tube {tube}"), Hits::MAX_ON_TUBE, "leave out a noisy tube's hits")
            }
            count if count > FEW_IN_WINDOW && squares > MAX_SQUARES => {
                // The rest of this time's hits may be on further tubes.
                let rest = &words[hit + 1..times.partition_point(|&time| time <= times[hit])];
                rest.iter().for_each(|it| on_tube[it.tube as usize] += 1);
                let (tubes, least) = busiest(&on_tube);
                (
                    format!("hits on each of the tubes {tubes}"),
                    least - 1,
                    "leave out noisy tubes' hits",
                )
            }
            _ => continue,
        };
        let reason = format!(
            "more than {most} {what} lie within the {window} ns up to the time {}, which is the limit; {hint}",
            times[hit]
        );
        return Err(Error::input(place(hit) + " (from 0)", reason).at_row(row(hit)));
    }
    Ok(())
}
