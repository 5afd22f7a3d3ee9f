//! `hwtally generate`: shell completions and manual pages, made from the flags themselves.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::Cli;
use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    what: What,
}

#[derive(clap::Subcommand)]
enum What {
    /// Print the completion script for a shell
    #[command(
        after_help = "For bash, add this to ~/.bashrc: source <(hwtally generate completions bash)"
    )]
    Completions {
        /// The shell to complete in
        shell: Shell,
    },
    /// Write a manual page for each command
    Man {
        /// The folder to write into, such as ~/.local/share/man/man1; it is created if need be
        folder: PathBuf,
    },
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    match args.what {
        What::Completions { shell } => completions(shell)?,
        What::Man { folder } => manual(&folder)
            .with_context(|| format!("cannot write manual pages into {}", folder.display()))?,
    }
    Ok(ExitCode::SUCCESS)
}

fn completions(shell: Shell) -> std::io::Result<()> {
    // The generator panics if a write fails, as one to a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "hwtally", &mut script);
    let mut out = Output::stdout();
    out.write_all(&script)?;
    out.flush()
}

fn manual(folder: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    clap_mangen::generate_to(Cli::command(), folder)
}
