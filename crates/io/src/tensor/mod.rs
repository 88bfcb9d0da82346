//! The picture of the tensor stage. Its files are those of [`cloud`](crate::cloud).

mod picture;

pub use picture::CloudPicture;
