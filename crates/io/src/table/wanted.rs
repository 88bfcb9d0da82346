//! Finding the wanted columns among a table's names.

use std::path::Path;

use super::names::{any_unit_of, is_same_name, is_unit, letters};
use super::{Column, Kind};
use crate::lookup::COLUMNS;
use crate::{Lookup, Message};

/// Where each wanted column is, if the table has it.
pub(crate) type Positions = Vec<Option<usize>>;

/// The columns that a reader asks for, and how they are looked up.
#[derive(Clone)]
pub(crate) struct Wanted {
    pub columns: &'static [Column],
    pub lookup: Lookup,
    /// Whether the table has a row of lists for each group.
    is_nested: bool,
    /// Whether a column that does not change the results may be ambiguous, and is then left out.
    is_lenient: bool,
}

/// For a table of a fixed format, whose columns the user does not name.
impl From<&'static [Column]> for Wanted {
    fn from(columns: &'static [Column]) -> Self {
        Self::new(columns, Lookup::default())
    }
}

fn position_in(choice: &str) -> Option<usize> {
    choice.parse::<usize>().ok()?.checked_sub(1)
}

fn listed(names: &[String]) -> String {
    format!("{:?}", names.join(", ").chars().take(120).collect::<String>())
}

impl Wanted {
    pub fn new(columns: &'static [Column], lookup: Lookup) -> Self {
        Self { columns, lookup, is_nested: false, is_lenient: false }
    }

    pub fn nested(&self) -> Self {
        Self { is_nested: true, ..self.clone() }
    }

    pub fn lenient(self) -> Self {
        Self { is_lenient: true, ..self }
    }

    /// The same, for a look that leaves no trace in the log.
    pub fn quiet(&self) -> Self {
        Self { lookup: self.lookup.fork(), ..self.clone() }
    }

    fn needs(&self, column: &Column) -> bool {
        let is_waived = column.fallback.is_some() && self.lookup.choice(column) == Some("");
        column.required && !is_waived && !(self.is_nested && column.is_group)
    }

    fn required(&self) -> impl Iterator<Item = &'static Column> {
        self.columns.iter().filter(|column| self.needs(column))
    }

    /// Whether the user has given the position of `column`.
    pub(super) fn is_placed(&self, column: &Column) -> bool {
        self.lookup.choice(column).and_then(position_in).is_some()
    }

    /// Whether the user has given the position of every column that is needed.
    pub(super) fn are_all_placed(&self) -> bool {
        self.required().all(|column| self.is_placed(column))
    }

    /// Where a table without a header has each column that is needed, if it can do without one.
    pub(super) fn places(&self) -> Option<Vec<(usize, &'static Column)>> {
        let place = |(rank, column): (usize, &'static Column)| match self.lookup.choice(column) {
            Some(choice) => Some((position_in(choice)?, column)),
            None => (column.kind == Kind::Coordinate).then_some((rank, column)),
        };
        self.required().enumerate().map(place).collect()
    }

    /// For each column, those of `names` that could be it.
    fn candidates(&self, names: &[String]) -> Vec<Vec<usize>> {
        let those = |is_it: &dyn Fn(usize) -> bool| -> Option<Vec<usize>> {
            Some((0..names.len()).filter(|&at| is_it(at)).collect::<Vec<_>>())
                .filter(|found| !found.is_empty())
        };
        let chosen = |column: &Column| {
            let choice = self.lookup.choice(column)?;
            let found = those(&|at| names[at] == choice)
                .or_else(|| those(&|at| is_same_name(&names[at], choice)))
                .or_else(|| those(&|at| Some(at) == position_in(choice)));
            Some(found.filter(|_| !choice.is_empty()).unwrap_or_default())
        };
        let chosen: Vec<Option<Vec<usize>>> = self.columns.iter().map(chosen).collect();
        let mut free: Vec<String> = names.iter().map(|name| letters(name).collect()).collect();
        chosen.iter().flatten().flatten().for_each(|&taken| free[taken].clear());
        let by_name = |column: &Column| {
            column.ranks().find_map(|rank| {
                let own: Vec<String> =
                    rank.map(|name| name.to_lowercase().replace('_', "")).collect();
                those(&|at| own.contains(&free[at]))
            })
        };
        let both = self.columns.iter().zip(chosen);
        both.map(|(column, chosen)| chosen.or_else(|| by_name(column)).unwrap_or_default())
            .collect()
    }

    /// The number of columns that are needed, and that `names` lacks.
    pub(super) fn missing(&self, names: &[String]) -> usize {
        let both = self.columns.iter().zip(self.candidates(names));
        both.filter(|(column, found)| self.needs(column) && found.is_empty()).count()
    }

    fn expect_all(&self, names: &[String], candidates: &[Vec<usize>]) -> Result<(), Message> {
        let both = self.columns.iter().zip(candidates);
        let absent: Vec<&Column> = both.filter(|it| it.1.is_empty()).map(|it| it.0).collect();
        for column in &absent {
            if let Some(choice) = self.lookup.choice(column).filter(|it| !it.is_empty()) {
                let (role, has) = (self.lookup.key(column.role()), listed(names));
                return Err(Message::default().option(COLUMNS).text(format!(
                    " gives `{role}` to {choice:?}, which is neither a column's name nor its position from 1; the table has {has}"
                )));
            }
        }
        let missing: Vec<_> =
            absent.iter().filter(|it| self.needs(it)).map(|it| it.role()).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let needed: Vec<_> = self.required().map(Column::role).collect();
        Err(Message::new(format!(
            "the header has no column `{}`; it needs {}, and has {}; name other columns with ",
            missing.join("`, `"),
            needed.join(", "),
            listed(names)
        ))
        .option(COLUMNS))
    }

    /// Makes the candidates of two rivals those of one role, unless the user has chosen.
    fn join_rivals(&self, names: &[String], candidates: &mut [Vec<usize>]) {
        for (own, column) in self.columns.iter().enumerate() {
            let is_rival = |other: &Column| Some(other.role()) == column.rival;
            let Some(other) = self.columns.iter().position(is_rival) else { continue };
            let is_chosen = |at: usize| self.lookup.choice(&self.columns[at]).is_some();
            match (is_chosen(own), is_chosen(other)) {
                (true, false) if candidates[own].is_empty() => {}
                (true, false) => candidates[other].clear(),
                // A column keeps the meaning of its name, however it was chosen.
                (false, true)
                    if candidates[other].iter().any(|&at| column.is_called(&names[at])) =>
                {
                    candidates[own] = std::mem::take(&mut candidates[other]);
                }
                (false, true) => candidates[own].clear(),
                _ if candidates[other].is_empty() => {}
                _ => {
                    let more = std::mem::take(&mut candidates[own]);
                    candidates[other].extend(more);
                }
            }
        }
    }

    /// Refuses a `unit` in the name of `column`, which has another. The user may vouch for a word
    /// that is no known unit.
    fn judge_unit(&self, column: &Column, unit: &str) -> Result<(), Message> {
        let (role, own) = (self.lookup.key(column.role()), column.unit());
        let base = unit.trim_end_matches(['^', '*', '2', '²']);
        let power = if column.is_squared { "²" } else { "" };
        let fact =
            Message::new(format!("the column `{role}` is in {unit}, and must be in {own}{power}"));
        let is_length = |it: &&str| ["mm", "cm"].contains(it);
        match (is_unit(base), self.lookup.choice(column)) {
            (false, Some(_)) => Ok(()),
            (false, None) => {
                Err(fact.text("; if that is no unit, choose the column with ").option(COLUMNS))
            }
            _ if [base, own].iter().all(is_length) && role == column.role() => {
                Err(fact.text("; convert it, or give ").option("length_unit"))
            }
            _ => Err(fact),
        }
    }

    /// The one of its `candidates` that is `column`.
    fn settle(
        &self,
        column: &Column,
        names: &[String],
        candidates: &[usize],
    ) -> Result<Option<usize>, Message> {
        let role = self.lookup.key(column.role());
        match *candidates {
            [] => Ok(None),
            [at] => match any_unit_of(&names[at]) {
                Some(unit) if !unit.starts_with(&column.unit().to_lowercase()) => {
                    self.judge_unit(column, &unit).map(|()| Some(at))
                }
                _ => Ok(Some(at)),
            },
            [first, second, ..] => Err(Message::new(format!(
                "columns {} and {}, {:?} and {:?}, could both be `{role}`; choose one with ",
                first + 1,
                second + 1,
                names[first],
                names[second]
            ))
            .option(COLUMNS)),
        }
    }

    /// Where the columns are among `names`, and why any tolerant one is left out.
    fn find(&self, names: &[String]) -> Result<(Positions, Vec<Message>), Message> {
        let mut candidates = self.candidates(names);
        self.expect_all(names, &candidates)?;
        self.join_rivals(names, &mut candidates);
        let (mut positions, mut doubts) = (Positions::new(), Vec::new());
        for (column, candidates) in self.columns.iter().zip(&candidates) {
            let is_minor = !column.required && column.fallback.is_none();
            let position = match self.settle(column, names, candidates) {
                Err(doubt) if column.is_tolerant => {
                    doubts.push(
                        Message::new(format!("`{}` is ignored: ", column.role())).then(doubt),
                    );
                    None
                }
                Err(_) if self.is_lenient && is_minor => None,
                settled => settled?,
            };
            if let Some(other) = positions.iter().position(|it| it.is_some() && *it == position) {
                let (other, own) = (self.columns[other].role(), column.role());
                let fact = format!(" gives one column to both `{other}` and `{own}`");
                return Err(Message::default().option(COLUMNS).text(fact));
            }
            positions.push(position);
        }
        let axes = self.columns.iter().zip(&positions).filter(|it| it.0.kind == Kind::Coordinate);
        let mut units: Vec<String> = axes.filter_map(|(_, &at)| any_unit_of(&names[at?])).collect();
        units.dedup();
        match &units[..] {
            [first, second, ..] => Err(Message::new(format!(
                "x, y and z must be in one unit, and are in {first} and {second}"
            ))),
            _ => Ok((positions, doubts)),
        }
    }

    /// As [`Self::locate`], without a trace in the log.
    pub fn positions(&self, names: &[String]) -> Result<Positions, Message> {
        self.find(names).map(|found| found.0)
    }

    /// Where the columns are among the `names` of the table at `path`.
    pub fn locate(&self, path: &Path, names: &[String]) -> Result<Positions, Message> {
        let (positions, doubts) = self.find(names)?;
        let is_unused = |at: &usize| !positions.contains(&Some(*at));
        let unused: Vec<&String> =
            (0..names.len()).filter(is_unused).map(|at| &names[at]).collect();
        let both = || self.columns.iter().zip(&positions);
        let has = |role: &str| both().any(|(column, at)| column.role() == role && at.is_some());
        let fallbacks = both().filter(|it| it.1.is_none() && self.lookup.choice(it.0).is_none());
        let fallbacks = fallbacks.filter_map(|(column, _)| {
            let fallback = column.fallback.filter(|it| !it.unless.is_some_and(has))?;
            // Without a header, any column may be the event.
            let is_nameless = |name: &str| column.is_group && name.starts_with("column_");
            let name = unused.iter().find(|name| fallback.may_be(name) || is_nameless(name))?;
            let is_numbered = self.is_nested && column.is_group;
            let effect = if is_numbered { "its rows count from 0" } else { fallback.effect };
            let role = self.lookup.key(column.role());
            let fact = format!(
                "it has no column `{role}`, so {effect}; if {name:?} is that, say so with "
            );
            Some(Message::new(fact).option(COLUMNS))
        });
        doubts.into_iter().chain(fallbacks).for_each(|warning| self.lookup.warn(path, warning));
        // A cloud's other columns are its attributes, which are kept.
        let is_cloud = self.columns[0].kind == Kind::Coordinate;
        let used = both().map(|(column, at)| (column, at.map(|at| &names[at])));
        self.lookup.record(used, unused.iter().copied().filter(|_| !is_cloud));
        Ok(positions)
    }
}
