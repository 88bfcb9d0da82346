//! The picture of one event and its tracks.

use hitcube_stages::triplets::{Event, Track};

use crate::counted;
use crate::plot::{Figure, Panel};

/// `event`, the one at `position` in the input, from the side and along the beam.
pub fn event_picture<'a>(
    position: usize,
    event: Event<'_>,
    tracks: impl ExactSizeIterator<Item = Track<'a>> + Clone,
) -> Figure {
    let panel = |x_label: &str, across: &[f32], y_label: &str, up: &[f32], square| {
        let point = |&hit: &u32| (across[hit as usize], up[hit as usize]);
        Panel {
            square,
            points: across.iter().copied().zip(up.iter().copied()).collect(),
            lines: tracks.clone().map(|track| track.hits().iter().map(point).collect()).collect(),
            ..Panel::labelled(x_label, y_label)
        }
    };
    Figure {
        title: format!(
            "Event {position}: {}, {}",
            counted(event.len(), "hit"),
            counted(tracks.len(), "track")
        ),
        panels: [
            panel("z (mm)", event.z(), "x (mm)", event.x(), false),
            panel("x (mm)", event.x(), "y (mm)", event.y(), true),
        ],
    }
}
