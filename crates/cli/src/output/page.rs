//! The page of a measurement over time, and the refusal in builds that have no pages.

use std::io;

use hwtally_view::plots::Plots;

use super::Output;

/// The refusal of a format that builds for boards leave out.
pub(crate) fn left_out(format: &str) -> io::Error {
    io::Error::other(format!(
        "this build of hwtally leaves out --format {format}, to stay small; use --format json, or \
         a build with the `export` feature, which reads recordings from any machine"
    ))
}

/// Call it before any work is done.
pub(crate) fn require(format: &str) -> io::Result<()> {
    if cfg!(feature = "export") { Ok(()) } else { Err(left_out(format)) }
}

/// A measurement over time.
#[cfg_attr(not(feature = "export"), expect(dead_code, reason = "nothing can draw it"))]
pub(crate) struct PlotPage {
    pub(crate) title: String,
    /// The line under the title.
    pub(crate) subject: String,
    pub(crate) plots: Plots,
}

impl PlotPage {
    #[cfg(feature = "export")]
    pub(crate) fn write(self, out: &mut Output, warnings: &[String]) -> io::Result<()> {
        let Self { title: name, subject, plots } = self;
        let about =
            hwtally_view::About { name, subject, warnings: warnings.into(), ..Default::default() };
        hwtally_export::page::write(
            &[hwtally_view::View::of_plots(plots.finish())],
            &about,
            &mut *out,
        )?;
        io::Write::flush(out)
    }

    #[cfg(not(feature = "export"))]
    pub(crate) fn write(self, _: &mut Output, _: &[String]) -> io::Result<()> {
        require("html")
    }
}
