//! What an output calls the attributes and the new fields.

use std::collections::HashSet;

use super::las::MAX_NAME_BYTES;
use super::write::Job;
use super::{Attribute, CloudFormat, Content, Extras};
use crate::table::{TableFormat, is_same_name, unit_of};

pub(super) const AXES: [&str; 3] = ["x", "y", "z"];
/// The names of a normal in PLY and in PCD.
pub(super) const NORMALS: [(&str, &str); 3] =
    [("nx", "normal_x"), ("ny", "normal_y"), ("nz", "normal_z")];

fn spells(name: &str, stem: &str, axis: &str) -> bool {
    ["", "scalar"].iter().any(|start| is_same_name(name, &format!("{start}{stem}{axis}")))
}

/// The axis of a normal that is called `name`, as any of PLY, PCD, PDAL and CloudCompare do.
fn normal_axis(name: &str, source: &Content) -> Option<usize> {
    // Alone, `normZ` is a normalised height.
    let has_norms = || {
        let names = source.names();
        AXES.iter().all(|axis| names.iter().any(|name| spells(name, "norm", axis)))
    };
    AXES.iter().position(|axis| {
        ["n", "normal", "normals"].iter().any(|stem| spells(name, stem, axis))
            || spells(name, "norm", axis) && has_norms()
    })
}

/// Whether `name`, in a header of text, would be read as a second x, y or z, as a unit, or as none.
fn misleads(name: &str, separator: u8) -> bool {
    let bare = name.trim().trim_matches('"');
    AXES.iter().any(|&axis| name != axis && is_same_name(bare, axis))
        || separator == b' ' && bare.starts_with(['(', '['])
        || bare.is_empty() && !name.is_empty()
}

impl Job<'_> {
    /// Whether one of the new `fields` takes the place of the attribute called `name`.
    pub fn replaces(&mut self, name: &str, fields: &[Attribute]) -> bool {
        let has_normal = |axis: usize| {
            fields.iter().any(|it| [NORMALS[axis].0, NORMALS[axis].1].contains(&&*it.name))
        };
        let replaced = fields.iter().any(|field| field.is_called(name))
            || normal_axis(name, &self.source.content).is_some_and(has_normal);
        if replaced {
            self.warn(format!("the input's `{name}` is replaced by the new one"));
        } else if has_normal(0) && ["normal", "normals"].iter().any(|it| is_same_name(name, it)) {
            self.warn(format!("the input's `{name}` stays as it was, beside the new normals"));
        }
        replaced
    }

    /// Where the output's x, y and z are among all `columns` of the input: under those names, or else
    /// wherever the stage found its coordinates.
    pub fn axes(&self, columns: &[Attribute]) -> [usize; 3] {
        let own = AXES.map(|axis| {
            let position = self.source.position_of(axis).ok();
            position.filter(|&at| columns[at].values.data_type().is_numeric())
        });
        if let [Some(x), Some(y), Some(z)] = own { [x, y, z] } else { self.source.axes() }
    }

    /// Calls the coordinates among those `columns` x, y and z, and nothing else.
    pub fn name_axes(&mut self, columns: &mut [Attribute]) {
        let axes = self.axes(columns);
        if axes != self.source.axes() && self.features.is_some() {
            let [x, y, z] = self.source.axes().map(|at| &columns[at].name);
            self.warn(format!(
                "the output keeps the input's x, y and z, and its new fields are for the axes `{x}`, `{y}` and `{z}`"
            ));
        }
        let is_pcd = matches!(
            (&self.source.content, self.format),
            (Content::Table(_, Extras::Pcd(_)), CloudFormat::Pcd)
        );
        for (position, column) in columns.iter_mut().enumerate() {
            match axes.iter().position(|&at| at == position).map(|axis| AXES[axis]) {
                Some(axis) if is_pcd && column.is_called(axis) => {}
                Some(axis) => {
                    if let Some(unit) = unit_of(&column.name) {
                        self.warn(format!(
                            "the coordinates are written as x, y and z, without their unit, {unit}"
                        ));
                    }
                    column.name = axis.into();
                }
                None if AXES.iter().any(|axis| is_same_name(&column.name, axis)) => {
                    self.warn_of_loss(format!(
                        "the name `{0}`, so it is `source_{0}`",
                        column.name
                    ));
                    column.name.insert_str(0, "source_");
                }
                None => {}
            }
        }
    }

    /// Makes `names` fit the format, and makes them differ.
    pub fn settle_names<'a>(&mut self, names: impl Iterator<Item = &'a mut String>) {
        let ends_at_space = matches!(self.format, CloudFormat::Ply | CloudFormat::Pcd);
        // Its readers refuse a header that is not ASCII.
        let becomes_ply = self.format == CloudFormat::Ply
            && !matches!(self.source.content, Content::Table(_, Extras::Ply(_)));
        let longest = if matches!(self.format, CloudFormat::Las { .. }) {
            MAX_NAME_BYTES
        } else {
            usize::MAX
        };
        let mut taken = HashSet::new();
        for name in names {
            let tidy = name.replace(
                |letter: char| {
                    letter.is_control()
                        || letter.is_whitespace() && ends_at_space
                        || becomes_ply && !letter.is_ascii()
                },
                "_",
            );
            let tidy = match self.format {
                CloudFormat::Table(TableFormat::Text { separator, .. })
                    if misleads(&tidy, separator) =>
                {
                    format!("source_{tidy}")
                }
                _ if tidy != *name && AXES.iter().any(|axis| is_same_name(&tidy, axis)) => {
                    format!("source_{tidy}")
                }
                // That is its name for padding.
                CloudFormat::Pcd if tidy == "_" => "source__".into(),
                _ => tidy,
            };
            let numbered = |number: usize| {
                let suffix = if number > 1 || tidy.is_empty() {
                    format!("_{number}")
                } else {
                    String::new()
                };
                format!("{}{suffix}", &tidy[..tidy.floor_char_boundary(longest - suffix.len())])
            };
            let settled =
                (1..).map(numbered).find(|name| taken.insert(name.clone())).unwrap_or_default();
            if settled != *name {
                self.warn_of_loss(format!("the name `{name}`, so it is `{settled}`"));
                *name = settled;
            }
        }
    }
}
