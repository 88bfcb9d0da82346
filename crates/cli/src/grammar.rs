//! The command line, whose subcommands follow from the list of stages.

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use hitcube_stages::with_stages;

use crate::flags::Common;
use crate::stage::{StageFlags, Visitor};
use crate::{bench, demo, devices, report, verify};

/// Track finding and point-cloud features on CUDA, Vulkan, Metal or the CPU, with the same answer on each.
#[derive(Parser)]
#[command(name = "hitcube", version, max_term_width = 100)]
#[command(after_help = "Exit status: 0 done, 1 bad input or a failed check, 2 bad usage.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

macro_rules! subcommands {
    ($($stage:ident),*) => {
        #[derive(Subcommand)]
        #[allow(non_camel_case_types, reason = "the variants are the stages' names")]
        pub enum Run {
            $(#[command(about = crate::$stage::Flags::ABOUT)] $stage(crate::$stage::RunArgs)),*
        }

        #[derive(Subcommand)]
        #[allow(non_camel_case_types, reason = "the variants are the stages' names")]
        pub enum Simulate {
            $(#[command(about = crate::$stage::Flags::SIMULATES)] $stage(crate::$stage::SimulateArgs)),*
        }

        #[derive(Subcommand)]
        #[allow(non_camel_case_types, reason = "the variants are the stages' names")]
        pub enum Workload {
            $(#[command(about = crate::$stage::Flags::TITLE)] $stage(crate::$stage::Flags)),*
        }

        impl Run {
            fn run(&self, common: &Common) -> Result<()> {
                match self {
                    $(Self::$stage(args) => args.stage.carry_out(common, |flags| args.extras().run(flags, common))),*
                }
            }
        }

        impl Simulate {
            fn run(&self, common: &Common) -> Result<()> {
                match self {
                    $(Self::$stage(args) => args.run(common)),*
                }
            }
        }

        impl Workload {
            fn visit<V: Visitor>(&self, visitor: V, common: &Common) -> Result<()> {
                match self {
                    $(Self::$stage(flags) => flags.carry_out(common, |flags| visitor.visit(flags, common))),*
                }
            }
        }
    };
}
with_stages!(subcommands);

#[derive(Subcommand)]
pub enum Command {
    /// Simulate events, find their tracks and draw one, in the folder hitcube-demo
    Demo,
    /// List the devices of every backend, and say why a backend has none
    Devices,
    #[command(flatten)]
    Run(Run),
    /// Write seeded input with truth
    #[command(subcommand)]
    Simulate(Simulate),
    /// Test every device, and hold its results against the reference and the other devices
    Verify {
        #[command(subcommand)]
        workload: Option<Workload>,
        #[command(flatten)]
        args: verify::Args,
    },
    /// Measure a stage's steady speed beside that of the reference
    Bench {
        #[command(subcommand)]
        workload: Workload,
        #[command(flatten)]
        args: bench::Args,
    },
    /// Print a shell's script that completes this command's words
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Print the name of each stage on a line, for scripts
    #[command(hide = true)]
    Stages,
}

impl Command {
    pub fn run(self, common: &Common) -> Result<()> {
        match self {
            Self::Demo => {
                demo::run(common, |words| Cli::try_parse_from(words)?.command.run(common))
            }
            Self::Devices => devices::run(common),
            Self::Run(stage) => stage.run(common),
            Self::Simulate(stage) => stage.run(common),
            Self::Verify { workload: None, args } => verify::built_in(&args, common),
            Self::Verify { workload: Some(workload), args } => workload.visit(args, common),
            Self::Bench { workload, args } => workload.visit(args, common),
            Self::Completions { shell } => print_completions(shell),
            Self::Stages => {
                let names: Vec<_> =
                    hitcube_jobs::by_name::STAGES.iter().map(|stage| stage.name()).collect();
                report::print(common, &names, &names.join("\n"))
            }
        }
    }
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "hitcube", &mut script);
    report::say(String::from_utf8(script)?.trim_end())
}
