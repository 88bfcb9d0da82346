//! Jobs on tables that stay on a device. Only counts pass through the host.
//!
//! Such a table is one batch on the pool's first device. It is neither split nor reordered.

mod column;
mod input;
mod results;

use hitcube_io::Message;
use serde::Serialize;
use serde_json::json;

pub use column::{DeviceColumn, Scalar};
pub(crate) use input::Columns;
pub use input::DeviceTable;
pub use results::{DeviceResults, Scale};

use crate::{Error, Result};

/// The error for something, in backquotes if it is a name, that only a table in host memory can have.
pub(crate) fn needs_host(what: impl std::fmt::Display) -> Error {
    Message::new(format!(
        "{what} is not for arrays on a device; leave it out, or copy them to the host"
    ))
    .into()
}

/// Refuses any of `options` that is set, other than `columns` and those `allowed`.
pub(crate) fn expect_only<T: Default + Serialize>(options: &T, allowed: &[&str]) -> Result<()> {
    let (given, usual) = (json!(options), json!(T::default()));
    let mut keys = given.as_object().into_iter().flat_map(|keys| keys.keys());
    let refused = keys.find(|key| {
        given[key] != usual[key] && *key != "columns" && !allowed.contains(&key.as_str())
    });
    refused.map_or(Ok(()), |key| Err(needs_host(format!("`{key}`"))))
}
