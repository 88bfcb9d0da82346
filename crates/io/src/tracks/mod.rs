//! The files of the tracks stage.

mod acts;
mod detector;
mod events;
mod field_map;
mod picture;
mod plain;
mod results;
mod trackml;

pub use detector::Description;
pub use events::{EventReader, EventRecord, Extra, Layers, Reading, lookup};
pub use field_map::read_field;
pub use picture::event_picture;
pub use plain::{create_hits, write_hits};
pub use results::{write_submission, write_tracks};
pub(crate) use trackml::layer_id;
