//! Lists of choices in configs.

use serde::Deserializer;
use serde::de::{DeserializeOwned, Error, IntoDeserializer, SeqAccess, Visitor};

struct Names;

impl<'de> Visitor<'de> for Names {
    type Value = Vec<String>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a list of names")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Vec<String>, E> {
        Ok(text.split(',').map(str::to_owned).collect())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut names: A) -> Result<Vec<String>, A::Error> {
        std::iter::from_fn(|| names.next_element().transpose()).collect()
    }
}

/// Reads a list of names, or one text with commas between them, where `all` stands for `every`.
pub fn some_or_all<'de, D: Deserializer<'de>, T: DeserializeOwned + Clone>(
    deserializer: D,
    every: &[T],
) -> Result<Vec<T>, D::Error> {
    let choose = |name: String| match name.trim().to_lowercase() {
        name if name == "all" => Ok(every.to_vec()),
        name => T::deserialize(name.into_deserializer()).map(|one| vec![one]),
    };
    let lists: Result<Vec<_>, D::Error> =
        deserializer.deserialize_any(Names)?.into_iter().map(choose).collect();
    Ok(lists?.concat())
}
