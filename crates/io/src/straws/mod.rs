//! The files of the straws stage.

mod hits;
mod picture;
mod tracks;
mod tubes;

pub use hits::{HitReader, Places, create_hits, lookup, read_stream, roles, write_hits};
pub use picture::StreamPicture;
pub use tracks::write_tracks;
pub use tubes::{read_tubes, write_tubes};
