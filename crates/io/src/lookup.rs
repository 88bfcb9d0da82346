//! How a run finds its columns, and its record of what it found and assumed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::events::NO_RUN;
use crate::table::{Column, ColumnMap, Wanted};
use crate::{Error, Message};

/// A folder of many different files must not flood the user.
const MOST_WARNINGS: usize = 50;
const MOST_UNUSED: usize = 200;

/// The option that holds the [`ColumnMap`].
pub(crate) const COLUMNS: &str = "columns";

/// The option that names a table, which is empty for the input itself, and the columns of one of
/// its formats.
pub(crate) type TableRoles = (&'static str, &'static [Column]);

/// One of the user's choices.
#[derive(Debug)]
struct Choice {
    table: &'static str,
    role: &'static str,
    column: String,
}

#[derive(Debug, Clone, Default)]
struct Log {
    /// Each role's table, its rank there and its name, with the columns that served it.
    used: BTreeMap<(&'static str, usize, &'static str), BTreeSet<String>>,
    unused: BTreeSet<String>,
    /// The choices that some table was read with.
    applied: BTreeSet<(&'static str, &'static str)>,
    /// The numbers of the runs that have names.
    runs: BTreeMap<String, i64>,
    warnings: Vec<(PathBuf, Message)>,
    /// How many of those have been taken.
    taken: usize,
}

/// The user's choice of columns, and a log. Its clones share the log.
#[derive(Debug, Clone, Default)]
pub struct Lookup {
    choices: Arc<[Choice]>,
    table: &'static str,
    log: Arc<Mutex<Log>>,
}

/// The columns of a run.
#[derive(Debug, Default)]
pub struct ColumnsFound {
    /// Each role, with the column that served it. Files that differ give a role several.
    pub used: Vec<(String, String)>,
    /// The input's other columns.
    pub unused: Vec<String>,
}

fn full_name(table: &str, role: &str) -> String {
    if table.is_empty() { role.into() } else { format!("{table}.{role}") }
}

impl Lookup {
    /// That of a stage with `tables`. A role that none of them has is an error.
    pub(crate) fn new(map: &ColumnMap, tables: &[TableRoles]) -> Result<Self, Message> {
        let roles =
            || tables.iter().flat_map(|&(table, all)| all.iter().map(move |it| (table, it)));
        let mut choices: Vec<Choice> = Vec::new();
        for (key, column) in map.pairs() {
            let (table, name) = key.split_once('.').unwrap_or(("", key));
            let own = || roles().filter(|it| it.0 == table);
            let found = own().find(|it| it.1.role() == name);
            let Some((table, known)) = found.or_else(|| own().find(|it| it.1.is_called(name)))
            else {
                let is_listed = |it: &(&str, &Column)| it.0 == table || own().next().is_none();
                let mut seen = BTreeSet::new();
                let names = roles().filter(is_listed).map(|it| full_name(it.0, it.1.role()));
                let names: Vec<_> = names.filter(|name| seen.insert(name.clone())).collect();
                let reason = format!(" has the role `{key}`; the roles are {}", names.join(", "));
                return Err(Message::default().option(COLUMNS).text(reason));
            };
            let role = known.role();
            if choices.iter().any(|it| (it.table, it.role) == (table, role)) {
                return Err(Message::default()
                    .option(COLUMNS)
                    .text(format!(" gives `{role}` twice")));
            }
            choices.push(Choice { table, role, column: column.into() });
        }
        Ok(Self { choices: choices.into(), ..Self::default() })
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The same for the table that the option `table` names.
    #[must_use]
    pub fn of(&self, table: &'static str) -> Self {
        Self { table, ..self.clone() }
    }

    /// One with a copy of the log so far: for one run of a job, or for a look that is not to count.
    #[must_use]
    pub fn fork(&self) -> Self {
        Self { log: Arc::new(Mutex::new(self.log().clone())), ..self.clone() }
    }

    pub(crate) fn wants(&self, columns: &'static [Column]) -> Wanted {
        Wanted::new(columns, self.clone())
    }

    /// What the user has chosen for `column`.
    pub(crate) fn choice(&self, column: &Column) -> Option<&str> {
        let is_own = |it: &&Choice| it.table == self.table && it.role == column.role();
        self.choices.iter().find(is_own).map(|it| it.column.as_str())
    }

    /// What the user calls `role` of this table.
    pub(crate) fn key(&self, role: &str) -> String {
        full_name(self.table, role)
    }

    /// Notes the column, if any, that serves each of `columns`, and the table's `unused` ones.
    pub(crate) fn record<'a>(
        &self,
        columns: impl Iterator<Item = (&'a Column, Option<&'a String>)>,
        unused: impl Iterator<Item = &'a String>,
    ) {
        let mut log = self.log();
        for (rank, (column, name)) in columns.enumerate() {
            log.applied.extend(self.choice(column).map(|_| (self.table, column.role())));
            if let Some(name) = name {
                log.used.entry((self.table, rank, column.role())).or_default().insert(name.clone());
            }
        }
        let room = if self.table.is_empty() { MOST_UNUSED - log.unused.len() } else { 0 };
        log.unused.extend(unused.filter(|name| !name.is_empty()).take(room).cloned());
    }

    /// A number for the run `name`, which is no whole number. It holds for all files.
    pub(crate) fn number_run(&self, path: &Path, name: &str) -> i64 {
        if ["", "NA", "NaN", "nan"].contains(&name) {
            let fact =
                format!("rows with a blank `run` are taken for a run of their own, {NO_RUN}");
            self.warn(path, Message::new(fact));
            return NO_RUN;
        }
        let runs = &mut self.log().runs;
        let next = NO_RUN - 1 - runs.len() as i64;
        *runs.entry(name.into()).or_insert(next)
    }

    /// Notes a `warning` about the file at `path`. Several files give it once.
    pub fn warn(&self, path: &Path, warning: Message) {
        let mut log = self.log();
        match log.warnings.iter().position(|known| known.1 == warning) {
            // Files are opened side by side, and their order must not show.
            Some(at) if *path < *log.warnings[at].0 => log.warnings[at].0 = path.to_owned(),
            None if log.warnings.len() < MOST_WARNINGS => {
                log.warnings.push((path.to_owned(), warning))
            }
            _ => {}
        }
    }

    /// The warnings since the last call.
    pub fn take_warnings(&self) -> Vec<Message> {
        let mut log = self.log();
        let (first, all) = (log.taken, log.warnings.len());
        log.taken = all;
        let mut new = log.warnings[first..].to_vec();
        new.sort_by(|a, b| a.0.cmp(&b.0));
        new.into_iter().map(|(path, it)| Error::worded(&path, it).message()).collect()
    }

    /// A warning of the choices that no table has had a use for.
    pub fn idle_choices(&self) -> Option<Message> {
        let log = self.log();
        let is_idle = |it: &&Choice| !log.applied.contains(&(it.table, it.role));
        let idle = self.choices.iter().filter(is_idle).map(|it| full_name(it.table, it.role));
        let idle = idle.collect::<Vec<_>>().join("`, `");
        let fact = format!(" has no effect for `{idle}`, which this input is not read with");
        (!idle.is_empty()).then(|| Message::default().option(COLUMNS).text(fact))
    }

    /// The columns so far.
    pub fn found(&self) -> ColumnsFound {
        let (log, mut found) = (self.log(), ColumnsFound::default());
        for (&(table, _, role), names) in &log.used {
            for pair in names.iter().map(|name| (full_name(table, role), name.clone())) {
                found.used.extend((!found.used.contains(&pair)).then_some(pair));
            }
        }
        found.unused.extend(log.unused.iter().cloned());
        found
    }
}
