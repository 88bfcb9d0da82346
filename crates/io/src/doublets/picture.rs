//! The picture of one event's hits, and of its pairs.

use hitcube_stages::doublets::{Event, Pair};
use hitcube_truth::matching::{Match, Matching};

use crate::plot::{Figure, Scene};
use crate::{Lengths, counted};

/// The most hits, and the most pairs, that are drawn.
const MAX_POINTS: usize = 15_000;

/// `event`, which has the number `id`, from the side and along the beam. Its pairs have a row of
/// their own, since they would hide its hits.
pub fn event_picture<'a>(
    id: i64,
    event: Event<'_>,
    pairs: impl ExactSizeIterator<Item = Pair<'a>>,
    matching: Option<&Matching>,
    lengths: Lengths,
) -> Figure {
    let title = format!(
        "Event {id}: {} above, {} below",
        counted(event.len(), "hit"),
        counted(pairs.len(), "pair")
    );
    let step = pairs.len().div_ceil(MAX_POINTS).max(1);
    let drawn = |(number, pair): (usize, Pair)| {
        (
            vec![Scene::position(event, pair.anchor() as usize)],
            matching.map_or(Match::UNKNOWN, |it| it.tracks[number]),
        )
    };
    let scenes = [
        Scene { hits: Scene::hits_of(event, MAX_POINTS), tracks: Vec::new(), missed: Vec::new() },
        Scene {
            hits: Vec::new(),
            tracks: pairs.enumerate().step_by(step).map(drawn).collect(),
            missed: Vec::new(),
        },
    ];
    let mut rows = scenes.map(|scene| scene.barrel_views(lengths));
    let [hits, pairs] = &mut rows;
    pairs.iter_mut().zip(hits).for_each(|(own, above)| own.reach.clone_from(&above.points));
    Figure { title, rows: rows.into() }
}
