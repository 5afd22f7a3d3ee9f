//! Reads many recordings, one after another, so that memory follows their rows and not their number.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use hwtally_analysis::diff::{Costs, Request};

use super::open::{Input, Opened, is_bundle};
use super::time_weight::TimeWeight;
use crate::output;

/// `paths`, with each folder of recordings replaced by those in it and in its folders, in order.
pub(crate) fn recordings_in(paths: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in paths {
        let earlier = found.len();
        match is_collection(path) {
            true => collect(path, &mut found)
                .with_context(|| format!("cannot read {}", path.display()))?,
            false => found.push(path.clone()),
        }
        ensure!(
            found.len() > earlier,
            "{} is a folder with no recording in it; name a perf.data file",
            path.display()
        );
    }
    Ok(found)
}

/// `perf record --threads` writes a folder that is one recording.
fn is_collection(path: &Path) -> bool {
    path.is_dir() && !path.join("data").is_file()
}

/// It leaves out what `record` has moved aside as `.old`, and follows no link to a folder.
fn collect(folder: &Path, found: &mut Vec<PathBuf>) -> std::io::Result<()> {
    let paths = folder.read_dir()?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    for path in paths.into_iter().filter(|path| path.extension().is_none_or(|it| it != "old")) {
        if is_collection(&path) {
            if !path.is_symlink() {
                collect(&path, found)?;
            }
        } else if path.is_dir() || output::is_recording(&path) || is_bundle(&path) {
            found.push(path);
        }
    }
    Ok(())
}

/// What to call some recordings, without their folders.
pub(crate) fn names_in_brief(names: &[String]) -> String {
    let first = names.first().and_then(|name| name.rsplit('/').next()).unwrap_or_default();
    match names.len() {
        0 | 1 => first.to_owned(),
        count => format!("{first} and {} more", count - 1),
    }
}

/// Reads recordings with one set of flags, and gathers their warnings.
pub(crate) struct Several<'a> {
    input: &'a Input,
    warnings: &'a mut Vec<String>,
    /// Whether a stripped function is one row.
    pub(crate) has_placeholders: bool,
    pub(crate) demangles: bool,
    pub(crate) time_weight: Option<&'a TimeWeight>,
}

impl<'a> Several<'a> {
    pub(crate) fn new(input: &'a Input, warnings: &'a mut Vec<String>) -> Self {
        Self { input, warnings, has_placeholders: true, demangles: true, time_weight: None }
    }

    pub(crate) fn read(
        &mut self,
        paths: &[PathBuf],
        mut request: impl FnMut(&Opened) -> anyhow::Result<Request>,
    ) -> anyhow::Result<Vec<Costs>> {
        let read = |path: &PathBuf| {
            let mut opened = self.input.with_path(path).open()?;
            if let Some(weight) = self.time_weight {
                opened = weight.apply(opened)?;
            }
            let symbols = opened.symbols().demangling(self.demangles);
            let symbols =
                if self.has_placeholders { symbols } else { symbols.without_placeholders() };
            let costs = Costs::read(&opened.name, &symbols, &request(&opened)?);
            for warning in opened.warnings(&symbols).iter().chain(&costs.warnings) {
                if !self.warnings.contains(warning) {
                    self.warnings.push(warning.clone());
                }
            }
            Ok(costs)
        };
        paths.iter().map(read).collect()
    }
}
