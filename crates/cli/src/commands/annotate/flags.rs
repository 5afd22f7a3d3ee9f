//! The flags of `annotate`, which are perf's where perf has them.

use std::path::PathBuf;

use hwtally_analysis::annotate::{Disassembler, SourceSearch, Syntax};
use hwtally_view::annotate::Shown;

use crate::destination::{Destination, Format, Request};
use crate::input::{Input, Opened, Selection};
use crate::perf::annotate::{Figure, Layout};
use crate::perf::graph_style::percentage;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Style {
    Att,
    Intel,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum PercentType {
    /// Of the function's events
    LocalPeriod,
    /// Of all events
    GlobalPeriod,
    /// Of the function's samples
    LocalHits,
    /// Of all samples
    GlobalHits,
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The function: its name, the end of its path, or one that was inlined [default: the hottest]
    #[arg(value_name = "SYMBOL")]
    function: Option<String>,

    /// The same
    #[arg(short = 's', long, value_name = "SYMBOL", conflicts_with = "function")]
    symbol: Option<String>,

    /// Print every function that has samples, and all the instructions of each
    #[arg(long)]
    pub(super) all: bool,

    /// Leave out the functions below this percentage of their event
    #[arg(long, value_name = "PERCENT", value_parser = percentage, default_value_t = 0.0, hide_default_value = true)]
    pub(super) percent_limit: f64,

    /// What an instruction's percentage is of. The `hits` are for perf's layout
    #[arg(long, value_name = "TYPE", default_value = "local-period")]
    percent_type: PercentType,

    /// Show source lines between the instructions, as happens anyway
    #[arg(long, overrides_with = "no_source")]
    source: bool,

    /// Read no source files
    #[arg(long)]
    pub(super) no_source: bool,

    /// Show each instruction's bytes
    #[arg(long, overrides_with = "no_asm_raw")]
    asm_raw: bool,

    #[arg(long, hide = true)]
    no_asm_raw: bool,

    /// Write x86 in this syntax
    #[arg(short = 'M', long, value_name = "SYNTAX", default_value = "att")]
    disassembler_style: Style,

    /// Disassemble POWER and IBM Z with this objdump
    #[arg(long, value_name = "PATH")]
    objdump: Option<PathBuf>,

    /// Look for source files under this folder first
    #[arg(long, value_name = "DIR")]
    prefix: Option<PathBuf>,

    /// Drop this many folders from a file's path before adding --prefix
    #[arg(long, value_name = "N", requires = "prefix")]
    prefix_strip: Option<usize>,

    /// Show the whole paths of source files
    #[arg(short = 'P', long)]
    full_paths: bool,

    /// Leave names as they are in the binary
    #[arg(long, overrides_with = "demangle")]
    pub(super) no_demangle: bool,

    /// In perf's layout, show samples in place of percentages
    #[arg(short = 'n', long, conflicts_with = "show_total_period")]
    show_nr_samples: bool,

    /// In perf's layout, show events in place of percentages
    #[arg(long)]
    show_total_period: bool,

    /// In perf's layout, first list the lines that have most samples
    #[arg(short = 'l', long)]
    print_line: bool,

    /// In perf's layout, name the data that instructions access
    #[arg(long)]
    pub(super) code_with_type: bool,

    /// Print perf's layout, which has the raw counts
    #[arg(long, alias = "stdio2", conflicts_with = "format")]
    stdio: bool,

    /// Open the terminal browser, as happens anyway on a terminal
    #[arg(long, conflicts_with_all = ["stdio", "format", "output"])]
    tui: bool,

    /// Leave out warnings
    #[arg(short = 'q', long)]
    pub(super) quiet: bool,

    /// Write this format
    #[arg(long, value_parser = Format::parser(false))]
    format: Option<Format>,

    /// Write to this file
    #[arg(short = 'o', long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,

    #[command(flatten)]
    usual: AlwaysSo,

    #[command(flatten)]
    pub(super) selection: Selection,

    #[command(flatten)]
    pub(super) input: Input,
}

/// perf's flags for what hwtally does anyway.
#[derive(clap::Args)]
struct AlwaysSo {
    #[arg(long, hide = true)]
    demangle: bool,
    #[arg(long, hide = true)]
    no_group: bool,
    #[arg(long, hide = true)]
    skip_empty: bool,
    #[arg(long, hide = true)]
    skip_missing: bool,
    #[arg(long, hide = true, value_parser = ["never", "auto"])]
    stdio_color: Option<String>,
}

impl Args {
    pub(super) fn function(&self) -> Option<&str> {
        self.function.as_deref().or(self.symbol.as_deref())
    }

    pub(super) fn destination(&self) -> anyhow::Result<Destination> {
        let request = Request {
            format: self.format,
            perf: self.stdio,
            prints: !self.tui && (self.all || self.output.is_some()),
            insists_on_browser: self.tui,
        };
        Ok(Destination::new(&request)?.or_perfs_layout())
    }

    pub(super) fn disassembler(&self) -> Disassembler {
        let syntax = match self.disassembler_style {
            Style::Att => Syntax::Att,
            Style::Intel => Syntax::Intel,
        };
        Disassembler { syntax, objdump: self.objdump.clone() }
    }

    pub(super) fn source_search(&self, opened: &Opened) -> SourceSearch {
        let (prefix, strip) = (self.prefix.clone(), self.prefix_strip.unwrap_or(0));
        SourceSearch { prefix, strip, ..opened.source_search() }
    }

    pub(super) fn shown(&self) -> Shown {
        Shown {
            source: !self.no_source,
            encodings: self.asm_raw,
            full_paths: self.full_paths,
            cold: self.all,
        }
    }

    pub(super) fn is_global(&self) -> bool {
        matches!(self.percent_type, PercentType::GlobalPeriod | PercentType::GlobalHits)
    }

    pub(super) fn layout(&self) -> Layout {
        let figure = match (self.show_nr_samples, self.show_total_period) {
            (true, _) => Figure::Samples,
            (_, true) => Figure::Period,
            _ => Figure::Percent,
        };
        Layout {
            figure,
            is_global: self.is_global(),
            by_samples: matches!(
                self.percent_type,
                PercentType::LocalHits | PercentType::GlobalHits
            ),
            summarises_lines: self.print_line,
            shown: self.shown(),
        }
    }
}
