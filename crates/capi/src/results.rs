//! What a run gives.

use std::ffi::{CString, c_char};

use hitcube::Pool;
use hitcube_jobs::{Kept, Outcome};

use crate::error::{
    Result, Status, as_key, bad_argument, c_string, destroy, guarded, needed, optional_text, write,
};
use crate::features;
use crate::table::Table;

/// The tables and the warnings of one run.
pub struct Results {
    main: Table,
    others: Vec<(&'static str, Table)>,
    warnings: Vec<CString>,
    summary: Option<CString>,
}

fn table(kept: Kept) -> Result<Option<Table>> {
    Ok(match kept {
        Kept::Table(batches) => Some(Table::of_batches(&batches)),
        Kept::Features(all) => Some(Table::of_batches(&[features::batch_of(all)?])),
        Kept::Nothing | Kept::Tiles(_) => None,
    })
}

impl Results {
    pub(crate) fn new(outcome: Outcome, summarises: bool, pool: &Pool) -> Result<Self> {
        let Outcome { kept, others, warnings, figures } = outcome;
        let failures = pool.usage().into_iter().filter_map(|it| {
            Some(format!("{} has failed, and the others do its work: {}", it.device, it.failure?))
        });
        let warnings = warnings.iter().map(|it| it.worded(as_key)).chain(failures);
        let kept_others = others
            .into_iter()
            .filter_map(|(name, kept)| table(kept).transpose().map(|table| Ok((name, table?))));
        Ok(Self {
            main: table(kept)?.expect("a run in memory keeps its results"),
            others: kept_others.collect::<Result<_>>()?,
            warnings: warnings.map(|text| c_string(&text)).collect(),
            summary: summarises.then(|| c_string(&figures.to_json())),
        })
    }

    fn table(&self, name: Option<&str>) -> Result<&Table> {
        let Some(name) = name else { return Ok(&self.main) };
        let found = self.others.iter().find(|(own, _)| *own == name).map(|(_, table)| table);
        found.ok_or_else(|| {
            bad_argument(format!("the results have no table `{name}`; a stage that has one keeps it if its settings say `{name} = true`"))
        })
    }
}

/// Finds a table of the results, which own it. `name` is null for the main one, or else "residuals",
/// "vertices" or "particles" if the stage's settings have that key set to true.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hitcube_results_table(
    results: *const Results,
    name: *const c_char,
    table: *mut *const Table,
) -> Status {
    // SAFETY: the caller keeps the header's rules.
    guarded(|| unsafe {
        write(table, "table", std::ptr::null())?;
        write(table, "table", needed(results, "results")?.table(optional_text(name, "name")?)?)
    })
}

/// The warning at `index`, from 0, or null after the last. The results own the text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hitcube_results_warning(
    results: *const Results,
    index: usize,
) -> *const c_char {
    // SAFETY: the caller keeps the header's rules.
    let warning = unsafe { results.as_ref() }.and_then(|it| it.warnings.get(index));
    warning.map_or(std::ptr::null(), |text| text.as_ptr())
}

/// The summary and any score as JSON, if the stage's settings say `summary = true`, or else null. The
/// results own the text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hitcube_results_summary(results: *const Results) -> *const c_char {
    // SAFETY: the caller keeps the header's rules.
    let summary = unsafe { results.as_ref() }.and_then(|it| it.summary.as_ref());
    summary.map_or(std::ptr::null(), |text| text.as_ptr())
}

/// Frees results, with their tables, columns and texts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hitcube_results_free(results: *mut Results) {
    // SAFETY: the caller keeps the header's rules.
    unsafe { destroy(results) }
}
