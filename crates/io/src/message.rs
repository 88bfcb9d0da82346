//! Text that mentions options, which each front end spells in its own way.

use std::fmt;

/// An option that a message mentions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mention {
    /// Its name as a field of a Rust struct, such as `event_gap`.
    pub name: &'static str,
    /// The value that is suggested for it, if any.
    pub value: Option<&'static str>,
}

/// How a front end spells an option.
pub type Wording = fn(Mention) -> String;

impl Mention {
    /// The spelling for Rust.
    pub fn as_field(self) -> String {
        match self.value {
            Some(value) => format!("`{} = {value}`", self.name),
            None => format!("`{}`", self.name),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Part {
    Text(String),
    Option(Mention),
}

/// The text of an error or a warning. It displays with the spelling for Rust.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Message(Vec<Part>);

impl Message {
    /// A message that starts with `text`.
    pub fn new(text: impl fmt::Display) -> Self {
        Self::default().text(text)
    }

    /// Adds `text`.
    pub fn text(mut self, text: impl fmt::Display) -> Self {
        self.0.push(Part::Text(text.to_string()));
        self
    }

    /// Adds a mention of the option `name`.
    pub fn option(mut self, name: &'static str) -> Self {
        self.0.push(Part::Option(Mention { name, value: None }));
        self
    }

    /// Adds a mention of the option `name` with a `value`.
    pub fn option_set_to(mut self, name: &'static str, value: &'static str) -> Self {
        self.0.push(Part::Option(Mention { name, value: Some(value) }));
        self
    }

    /// Adds all of `other`.
    pub fn then(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    /// The options that it mentions.
    pub fn mentions(&self) -> impl Iterator<Item = Mention> {
        self.0.iter().filter_map(|part| match part {
            Part::Text(_) => None,
            Part::Option(mention) => Some(*mention),
        })
    }

    /// The text, with options as `wording` spells them.
    pub fn worded(&self, wording: Wording) -> String {
        let spell = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Option(mention) => wording(*mention),
        };
        self.0.iter().map(spell).collect()
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.worded(Mention::as_field))
    }
}
