//! `hitcube demo`: a first run, as the commands that a user would type.

use anyhow::{Context, Result, ensure};

use crate::flags::Common;
use crate::report;

const FOLDER: &str = "hitcube-demo";
const COMMANDS: [&str; 3] = [
    "hitcube simulate tracks --events 10 --collisions 20 -o hits.csv",
    "hitcube tracks hits.csv -o tracks.csv --vertices vertices.csv --plot event.png",
    "hitcube bench tracks hits.csv --passes 3",
];

/// `execute` runs a command line.
pub fn run(common: &Common, execute: impl Fn(Vec<String>) -> Result<()>) -> Result<()> {
    ensure!(!common.json, "the demo has no JSON; its commands each take --json");
    std::fs::create_dir_all(FOLDER).context(FOLDER)?;
    for line in COMMANDS {
        let in_folder = |word: &str| match word.contains('.') {
            true => format!("{FOLDER}/{word}"),
            false => word.to_owned(),
        };
        let words: Vec<String> = line.split(' ').map(in_folder).collect();
        report::say(&format!("$ {}", words.join(" ")))?;
        execute(words)?;
        report::say("")?;
    }
    let folder = std::path::absolute(FOLDER)?;
    report::say(&format!("The hits, tracks, vertices and the picture are in {}", folder.display()))
}
