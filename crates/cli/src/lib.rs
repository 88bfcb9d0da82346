//! The `hitcube` command, for its own program and for the Python package. This library is internal.

mod bench;
mod demo;
mod devices;
mod flags;
mod grammar;
mod progress;
mod report;
mod run;
mod signals;
mod stage;
mod trace;
mod verify;

use std::ffi::OsString;

use clap::Parser;
use grammar::Cli;

macro_rules! private_modules {
    ($($stage:ident),*) => { $(mod $stage;)* };
}
hitcube_stages::with_stages!(private_modules);

fn run(Cli { command, common }: Cli) -> anyhow::Result<()> {
    signals::install()?;
    hitcube_io::hide_codec_panics();
    if let Some(threads) = common.threads {
        let threads = threads.min(std::thread::available_parallelism()?);
        rayon::ThreadPoolBuilder::new().num_threads(threads.get()).build_global()?;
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
