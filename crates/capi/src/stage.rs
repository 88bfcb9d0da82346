//! Stages, by their names.

use std::ffi::c_char;
use std::sync::Arc;

use hitcube_jobs::by_name::{AnyJob, find};
use hitcube_jobs::{Data, Form, Request};

use crate::engine::{Devices, Engine};
use crate::error::{
    Result, Status, as_key, bad_argument, create, destroy, list, needed, optional_text, text,
};
use crate::results::Results;
use crate::settings::{Sorted, sort};
use crate::table::Table;

/// An algorithm with its config and geometry, made ready for one engine.
pub struct Stage {
    devices: Arc<Devices>,
    job: Arc<dyn AnyJob>,
    summarises: bool,
}

/// A table in place of a file that a stage's settings could name.
#[repr(C)]
pub struct NamedTable {
    /// Such as "geometry", "tubes", "field_map", "at", "sensor" or "halo".
    pub name: *const c_char,
    /// The table.
    pub table: *const Table,
}

impl Stage {
    fn new(
        devices: &Arc<Devices>,
        name: &str,
        settings: &str,
        tables: Vec<(&str, &Table)>,
    ) -> Result<Self> {
        let stage = find(name)?;
        let described = stage.describe();
        let Sorted { config, options, mut auxiliary, summarises } = sort(settings, &described)?;
        let takes_table = described.auxiliary.iter().filter(|(_, form)| *form != Form::Settings);
        let mut known: Vec<&str> = takes_table.map(|(name, _)| *name).collect();
        let all = format!("{known:?}");
        for (key, table) in tables {
            if known.extract_if(.., |it| *it == key).count() == 0 {
                let reason =
                    format!("`{name}` cannot take the table `{key}`; it takes each of {all} once");
                return Err(bad_argument(reason));
            }
            auxiliary.0.push((key.into(), Data::Table(table.batch()?)));
        }
        let job = devices
            .runner()
            .with_helpers(|| stage.job(Some(&config), &options, auxiliary, None))?;
        Ok(Self { devices: Arc::clone(devices), job, summarises })
    }

    fn run(&self, input: &Table) -> Result<Results> {
        let (runner, input) = (self.devices.runner(), Data::Table(input.batch()?));
        let Self { job, summarises, .. } = self;
        let request = Request {
            keeps_results: true,
            summarises: *summarises,
            wording: as_key,
            ..Request::default()
        };
        let started = runner.with_helpers(|| Arc::clone(job).start(input, request));
        let outcome = started.and_then(|run| run.finish(runner)).inspect_err(|_| {
            // An upload that is still queued would read the caller's memory after the call.
            runner.pool.engines().iter().for_each(|engine| drop(engine.wait()));
        })?;
        runner.with_helpers(|| Results::new(outcome, *summarises, runner.pool))
    }
}

/// Builds the stage called `name`, such as "triplets". The caller frees it with `hitcube_stage_free`.
///
/// `settings` is null, or TOML with keys of the stage's config and of its options. The key `config` holds
/// further ones, or names their file. `tables` has `table_count` entries, which are read only during this call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hitcube_stage_new(
    engine: *const Engine,
    name: *const c_char,
    settings: *const c_char,
    tables: *const NamedTable,
    table_count: usize,
    stage: *mut *mut Stage,
) -> Status {
    // SAFETY: the caller keeps the header's rules.
    unsafe {
        create(stage, "stage", || {
            let read = |it: &NamedTable| {
                Ok((text(it.name, "a table's name")?, needed(it.table, "a table")?))
            };
            let tables =
                list(tables, table_count, "tables")?.iter().map(read).collect::<Result<_>>()?;
            let settings = optional_text(settings, "settings")?.unwrap_or_default();
            Stage::new(&needed(engine, "engine")?.0, text(name, "name")?, settings, tables)
        })
    }
}

/// Runs a stage on `input`, which is read only during this call. The caller frees the results with
/// `hitcube_results_free`. They do not depend on the input, the stage or the engine.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hitcube_stage_run(
    stage: *const Stage,
    input: *const Table,
    results: *mut *mut Results,
) -> Status {
    // SAFETY: the caller keeps the header's rules.
    unsafe { create(results, "results", || needed(stage, "stage")?.run(needed(input, "input")?)) }
}

/// Frees a stage.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hitcube_stage_free(stage: *mut Stage) {
    // SAFETY: the caller keeps the header's rules.
    unsafe { destroy(stage) }
}
