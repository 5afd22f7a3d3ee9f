//! Where a report on a recording goes. It is worked out once, from the flags and the terminal.

mod about;
mod folded;
mod formats;

use std::io::{self, Write};

pub(crate) use about::about;
use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, ensure};
pub(crate) use folded::write_sums as write_folded_sums;
pub(crate) use formats::{Export, Format, ViewWriter};
use hwtally_browser::Browser;
use hwtally_view::{About, Medium, View};

use crate::input::Opened;
use crate::output::{Output, page};
use crate::perf::stand_in::is_called_as_perf;

#[derive(Clone, Copy)]
pub(crate) enum Destination {
    /// The terminal browser.
    Browser,
    /// Text for people.
    Text,
    /// perf's layout.
    Perf,
    Json,
    Csv,
    /// A file that draws views, such as the page.
    #[cfg_attr(not(feature = "export"), expect(dead_code, reason = "nothing can draw it"))]
    Page(ViewWriter),
    /// Another tool's file, which is made of the samples themselves.
    Export(Export),
}

/// What the flags ask for.
pub(crate) struct Request {
    pub(crate) format: Option<Format>,
    /// `--stdio`, or a flag that implies it.
    pub(crate) perf: bool,
    /// `-o`, or another flag that makes sense only in print.
    pub(crate) prints: bool,
    /// `--tui`.
    pub(crate) insists_on_browser: bool,
}

impl Destination {
    /// perf's layouts keep a row for each address that has no symbol.
    pub(crate) fn symbols(self, opened: &Opened) -> hwtally_analysis::Symbols<'_> {
        match self {
            Self::Perf => opened.symbols().without_placeholders(),
            _ => opened.symbols(),
        }
    }

    pub(crate) fn new(request: &Request) -> anyhow::Result<Self> {
        Ok(match request.format {
            Some(format) => format.destination.ok_or_else(|| page::left_out(format.name))?,
            None if request.perf => Self::Perf,
            None if !request.prints && hwtally_browser::is_available() => Self::Browser,
            None => {
                ensure!(
                    !request.insists_on_browser,
                    "--tui needs standard output to be a terminal, with a size and a TERM other \
                     than `dumb`; leave it out to print the report"
                );
                Self::Text
            }
        })
    }

    /// For a result that perf has a layout for: under perf's name, that is the one to print.
    pub(crate) fn or_perfs_layout(self) -> Self {
        if matches!(self, Self::Text) && is_called_as_perf() { Self::Perf } else { self }
    }

    pub(crate) fn medium(self) -> Medium {
        if matches!(self, Self::Browser | Self::Page(_)) { Medium::Screen } else { Medium::Print }
    }

    /// Draws any view. A destination that has its own layout for other results prints text.
    pub(crate) fn show(self, view: View, about: About, out: &mut Output) -> anyhow::Result<()> {
        match self {
            Self::Browser => {
                let has_colour = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
                let browsed = Browser::new(view, about, has_colour).run();
                browsed
                    .context("cannot use the terminal; print the report with --stdio instead")?;
            }
            Self::Page(write) => write(&[view], &about, out)?,
            _ => hwtally_view::print(out, &view)?,
        }
        Ok(out.flush()?)
    }
}
