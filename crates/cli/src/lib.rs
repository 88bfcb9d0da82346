//! The `hitcube` command, for its own program and for the Python package. This library is internal.

mod bad_events;
mod bench;
mod demo;
mod devices;
mod doublets;
mod fit;
mod flags;
mod overlap;
mod report;
mod signals;
mod straws;
mod tensor;
mod trace;
mod triplets;
mod verify;
mod workload;

use std::ffi::OsString;

use clap::{CommandFactory, Parser, Subcommand};

/// Track finding and point-cloud features on CUDA, Vulkan, Metal or the CPU, with the same answer on each.
#[derive(Parser)]
#[command(name = "hitcube", version, max_term_width = 100)]
#[command(after_help = "Exit status: 0 done, 1 bad input or a failed check, 2 bad usage.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: flags::Common,
}

#[derive(Subcommand)]
enum Command {
    /// Simulate events, find their tracks and draw one, in the folder hitcube-demo
    Demo,
    /// List the devices of every backend, and say why a backend has none
    Devices,
    /// Find straight tracks in a pixel telescope, such as the LHCb VELO
    Triplets(triplets::RunArgs),
    /// Find circles in a stream of straw-tube hits, such as that of PANDA
    Straws(straws::RunArgs),
    /// Pair the hits of stacked sensors, such as those of the CMS outer tracker
    Doublets(doublets::RunArgs),
    /// Fit track candidates in a solenoid, with a Kalman filter
    Fit(fit::RunArgs),
    /// Give each point of a cloud its normal and the shape of its neighbourhood
    Tensor(tensor::RunArgs),
    /// Write seeded input with truth
    #[command(subcommand)]
    Simulate(Simulate),
    /// Test every device, and hold its results against the reference and the other devices
    Verify(verify::Args),
    /// Measure a stage's steady speed beside that of the reference
    Bench(bench::Args),
    /// Print a shell's script that completes this command's words
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

#[derive(Subcommand)]
enum Simulate {
    /// Collisions in a pixel telescope
    Triplets(triplets::SimulateArgs),
    /// A stream of hits in a straw tube tracker
    Straws(straws::SimulateArgs),
    /// Collisions in a tracker of stacked sensors
    Doublets(doublets::SimulateArgs),
    /// Tracks in a barrel of silicon layers
    Fit(fit::SimulateArgs),
    /// An airborne survey of ground, houses, trees and cables
    Tensor(tensor::SimulateArgs),
}

impl Command {
    fn run(self, common: &flags::Common) -> anyhow::Result<()> {
        match self {
            Self::Demo => demo::run(common),
            Self::Completions { shell } => print_completions(shell),
            Self::Devices => devices::run(common),
            Self::Triplets(args) => triplets::run(&args, common),
            Self::Simulate(Simulate::Triplets(args)) => triplets::simulate(&args, common),
            Self::Straws(args) => straws::run(&args, common),
            Self::Simulate(Simulate::Straws(args)) => straws::simulate(&args, common),
            Self::Doublets(args) => doublets::run(&args, common),
            Self::Simulate(Simulate::Doublets(args)) => doublets::simulate(&args, common),
            Self::Fit(args) => fit::run(&args, common),
            Self::Simulate(Simulate::Fit(args)) => fit::simulate(&args, common),
            Self::Tensor(args) => tensor::run(&args, common),
            Self::Simulate(Simulate::Tensor(args)) => tensor::simulate(&args, common),
            Self::Verify(args) => verify::run(&args, common),
            Self::Bench(args) => bench::run(&args, common),
        }
    }
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "hitcube", &mut script);
    report::say(String::from_utf8(script)?.trim_end())
}

fn run(Cli { command, common }: Cli) -> anyhow::Result<()> {
    signals::install()?;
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
