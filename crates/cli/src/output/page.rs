//! The HTML pages of commands other than `report`, and the refusal in builds that have none.

use std::io::{self, Write};

use hwtally_analysis::sharing::Sharing;
#[cfg(feature = "export")]
use hwtally_export::page::Page;
use hwtally_view::plots::Plots;

use super::Output;

/// Refuses a format that builds for boards leave out. Call it before any work is done.
pub(crate) fn require(format: &str) -> io::Result<()> {
    if cfg!(feature = "export") {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "this build of hwtally leaves out --format {format}, to stay small; use --format json, or \
         a build with the `export` feature, which reads recordings from any machine"
    )))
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
        let mut page = Page::new(&self.title, &self.subject);
        page.plots(&self.plots.finish());
        page.write(&mut *out, warnings)?;
        out.flush()
    }

    #[cfg(not(feature = "export"))]
    pub(crate) fn write(self, _: &mut Output, _: &[String]) -> io::Result<()> {
        require("html")
    }
}

/// `provenance` says where the findings come from.
#[cfg(feature = "export")]
pub(crate) fn sharing(
    out: &mut impl Write,
    sharing: &Sharing,
    provenance: &str,
    warnings: &[String],
) -> io::Result<()> {
    let mut page = Page::new("Cache-line sharing", provenance);
    page.fact("Events", sharing.events.join(", "));
    page.fact("Line", format!("{} bytes", sharing.line_size));
    page.sharing(sharing);
    page.write(out, warnings)
}

#[cfg(not(feature = "export"))]
pub(crate) fn sharing(_: &mut impl Write, _: &Sharing, _: &str, _: &[String]) -> io::Result<()> {
    require("html")
}
