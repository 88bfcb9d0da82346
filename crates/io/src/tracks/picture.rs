//! The picture of one event's tracks.

use hitcube_stages::tracks::{Event, Track, Tracks};

use crate::counted;
use crate::plot::{Figure, Panel};

/// The most hits and tracks that are drawn. More would hide each other.
const MAX_HITS: usize = 12_000;
const MAX_TRACKS: usize = 250;

/// `event`, which is at `position` in `tracks` and has the number `id`, from the side and along the beam.
pub fn event_picture(id: i64, event: Event<'_>, tracks: &Tracks, position: usize) -> Figure {
    let (all, vertices) = (tracks.of_event(position), tracks.vertices().of_event(position));
    let step = all.len().div_ceil(MAX_TRACKS).max(1);
    let shown: Vec<Track> = all.clone().step_by(step).collect();
    let share = if step > 1 { format!(", of which 1 in {step} is drawn") } else { String::new() };
    let from = if vertices.len() == 1 {
        "1 vertex".into()
    } else {
        format!("{} vertices", vertices.len())
    };
    let title = format!(
        "Event {id}: {}, {from}, {}{share}",
        counted(event.len(), "hit"),
        counted(all.len(), "track")
    );
    let hit = |hit: usize| [event.x()[hit], event.y()[hit], event.z()[hit]];
    let path = |track: &Track| {
        let vertex = track.vertex().map(|vertex| vertices[vertex].position);
        vertex
            .into_iter()
            .chain(track.hits().iter().map(|&it| hit(it as usize)))
            .collect::<Vec<_>>()
    };
    let panel = |x_label, y_label, square, view: fn([f32; 3]) -> (f32, f32)| Panel {
        square,
        points: (0..event.len())
            .step_by(event.len().div_ceil(MAX_HITS).max(1))
            .map(hit)
            .map(view)
            .collect(),
        lines: shown.iter().map(|track| path(track).into_iter().map(view).collect()).collect(),
        ..Panel::labelled(x_label, y_label)
    };
    let panels = [
        panel("z (cm)", "r (cm)", false, |[x, y, z]| (z, x.hypot(y))),
        panel("x (cm)", "y (cm)", true, |[x, y, _]| (x, y)),
    ];
    Figure { title, panels }
}
