//! The picture of one event's pairs, and of the efficiency.

use hitcube_stages::doublets::{Event, Pair};
use hitcube_truth::doublets::Score;

use crate::counted;
use crate::plot::{Figure, Panel};

/// The most hits, and the most pairs, that are drawn.
const MAX_POINTS: usize = 15_000;
const PAIR_SHADE: f32 = 0.55;

/// `event`, the one at `position` in the input, from the side and along the beam.
pub fn event_picture<'a>(
    position: usize,
    event: Event<'_>,
    pairs: impl ExactSizeIterator<Item = Pair<'a>>,
) -> Figure {
    let title = format!(
        "Event {position}: {} (grey), {} (green)",
        counted(event.len(), "hit"),
        counted(pairs.len(), "pair")
    );
    let every = |count: usize| count.div_ceil(MAX_POINTS).max(1);
    let (hits, step) = ((0..event.len()).step_by(every(event.len())), every(pairs.len()));
    let (shown, shades): (Vec<usize>, Vec<f32>) = hits
        .map(|hit| (hit, f32::NAN))
        .chain(pairs.step_by(step).map(|pair| (pair.anchor() as usize, PAIR_SHADE)))
        .unzip();
    let (x, y, z) = (event.x(), event.y(), event.z());
    let panel = |x_label, y_label, square, point: &dyn Fn(usize) -> (f32, f32)| Panel {
        square,
        points: shown.iter().copied().map(point).collect(),
        shades: shades.clone(),
        ..Panel::labelled(x_label, y_label)
    };
    Figure {
        title,
        panels: [
            panel("z (cm)", "r (cm)", false, &|hit| (z[hit], x[hit].hypot(y[hit]))),
            panel("x (cm)", "y (cm)", true, &|hit| (x[hit], y[hit])),
        ],
    }
}

/// `figure`, with the efficiency against pT for its second panel, if `score` has that.
pub fn with_efficiency(mut figure: Figure, score: &Score) -> Figure {
    let steps = score.bins().filter_map(|(range, tally)| {
        let ends =
            [range.start.max(0.1), range.end.min(2.0 * range.start.max(range.end.min(10.0)))];
        tally
            .efficiency()
            .map(|efficiency| ends.map(|pt| (pt.log10() as f32, 100.0 * efficiency as f32)))
    });
    let line: Vec<(f32, f32)> = steps.flatten().collect();
    if !line.is_empty() {
        figure.panels[1] = Panel {
            lines: vec![line],
            logarithmic: true,
            ..Panel::labelled("pT (GeV)", "efficiency in all events (%)")
        };
    }
    figure
}
