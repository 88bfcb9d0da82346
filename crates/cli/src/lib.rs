//! The `hitcube` command, for its own program and for the Python package. This library is internal.

mod bench;
mod demo;
mod devices;
mod flags;
mod grammar;
mod memory;
mod progress;
mod report;
mod run;
mod signals;
mod stage;
mod trace;
mod verify;

use std::ffi::OsString;

use anyhow::Context;
use clap::Parser;
use grammar::Cli;

macro_rules! private_modules {
    ($($stage:ident),*) => { $(mod $stage;)* };
}
hitcube_stages::with_stages!(private_modules);

const NO_THREAD: &str = "a thread could not be started; allow more memory or more processes";

fn run(Cli { command, common }: Cli) -> anyhow::Result<()> {
    hitcube_io::hide_codec_panics();
    memory::install();
    signals::install().context(NO_THREAD)?;
    if let Some(threads) = common.threads {
        let threads = threads.get().min(hitcube_core::workers::cores());
        rayon::ThreadPoolBuilder::new().num_threads(threads).build_global().context(NO_THREAD)?;
    }
    let trace = common.trace.as_deref().map(trace::Recording::start).transpose()?;
    command.run(&common)?;
    trace.map_or(Ok(()), trace::Recording::finish)
}

/// Runs the command once in this process, and gives its exit status. The first of `arguments` is its name.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    match Cli::try_parse_from(arguments).map(run) {
        Ok(Ok(())) => 0,
        Ok(Err(error)) => report::failure(&error),
        Err(usage) => {
            let _ = usage.print();
            usage.exit_code() as u8
        }
    }
}
