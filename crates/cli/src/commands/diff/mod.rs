//! `hwtally diff`: what changed between recordings.

mod flags;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
pub(crate) use flags::Args;
use hwtally_analysis::diff::{self, Costs, Diff, Naming, Request};
use hwtally_analysis::profile::{Query, TableOptions};
use hwtally_view::About;
use hwtally_view::diff::{amount, signed_percent, subject, view};

use crate::destination::Destination;
use crate::input::{Several, names_in_brief};
use crate::output::{self, Output, json};
use crate::{documents, exit, perf};

/// A failed check names this many rows.
const MOST_NAMED: usize = 5;

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let destination = args.destination()?;
    let (keys, sides) = (args.keys()?, args.sides(destination)?);
    let out = &mut Output::create(args.output.as_deref())?;
    let options = TableOptions { keys, children: args.children, filter: args.selection.filter()? };
    let mut reader = Reader { args: &args, options, sides, warnings: Vec::new() };
    let is_perfs = matches!(destination, Destination::Perf);
    let judged = !is_perfs || args.fail_on_regression.is_some();
    let diff = judged.then(|| reader.diff(destination)).transpose()?;
    let written = match diff.as_ref().filter(|_| !is_perfs) {
        Some(diff) => reader.write(diff, destination, out),
        None => reader.write_perfs(out),
    };
    reader.warnings.iter().filter(|_| !args.quiet).for_each(output::warn);
    // A reader that has gone away must not hide a regression.
    if let Some((diff, limit)) = diff.zip(args.fail_on_regression)
        && regressed(&diff, limit)?
    {
        return Ok(exit::CONDITION_HELD.into());
    }
    written.map(|()| ExitCode::SUCCESS)
}

struct Reader<'a> {
    args: &'a Args,
    options: TableOptions,
    sides: Vec<Vec<PathBuf>>,
    warnings: Vec<String>,
}

impl Reader<'_> {
    fn read(&mut self, destination: Destination) -> anyhow::Result<Vec<Vec<Costs>>> {
        let Args { input, selection, .. } = self.args;
        let is_perfs = matches!(destination, Destination::Perf);
        let mut several = Several::new(input, &mut self.warnings);
        several.has_placeholders = !is_perfs;
        let has_repeats = self.sides.iter().all(|side| side.len() > 1);
        let request = |opened: &_| {
            let (window, sample_filter) = (selection.window(opened)?, self.options.filter.clone());
            let flames = matches!(destination, Destination::Page(_));
            // A flame graph has no filter of its own.
            let sample_filter = if flames { sample_filter } else { Default::default() };
            let query = Query { window, sample_filter, blame: !is_perfs, ..Query::default() };
            let naming = if is_perfs { Naming::Exact } else { Naming::Portable };
            Ok(Request { query, options: self.options.clone(), naming, flames, has_repeats })
        };
        self.sides.iter().map(|side| several.read(side, request)).collect()
    }

    fn diff(&mut self, destination: Destination) -> anyhow::Result<Diff> {
        let is_perfs = matches!(destination, Destination::Perf);
        let sides = self.read(if is_perfs { Destination::Text } else { destination })?;
        let diff = Diff::new(&sides[0], &sides[1], &self.options.keys)?;
        self.warnings.extend(diff.warnings.iter().cloned());
        Ok(diff)
    }

    fn write(&self, diff: &Diff, destination: Destination, out: &mut Output) -> anyhow::Result<()> {
        let (least, warnings) = (self.args.percent_limit, self.warnings.clone());
        match destination {
            Destination::Json => {
                json::write(out, &documents::diff::document(diff, least), &warnings)?
            }
            Destination::Csv => documents::diff::write_csv(out, diff, least)?,
            _ => {
                let name = diff.recordings.each_ref().map(|side| names_in_brief(side)).join(" → ");
                let about = About {
                    name,
                    slice: self.args.selection.given(),
                    warnings,
                    ..About::default()
                };
                destination.show(view(diff, destination.medium(), least), about, out)?;
            }
        }
        Ok(())
    }

    fn write_perfs(&mut self, out: &mut Output) -> anyhow::Result<()> {
        self.options.keys = perf::diff::shown_keys(&self.options);
        let sides = self.read(Destination::Perf)?;
        let sums =
            Vec::from_iter(sides.iter().map(|side| (side[0].name.as_str(), diff::sum(side))));
        perf::diff::write(out, &sums, &self.options.keys, &self.args.layout())?;
        Ok(out.flush()?)
    }
}

/// Names what is past the limit. A check that could not be made is an error.
fn regressed(diff: &Diff, limit: f64) -> anyhow::Result<bool> {
    let has_samples = |side: usize| diff.events.iter().any(|event| event.total.samples[side] > 0);
    ensure!(
        has_samples(0) && has_samples(1),
        "--fail-on-regression cannot tell: one side has no samples to compare; check the filters, or record more work"
    );
    let totals = diff.events.iter().map(|event| (event, None, &event.total));
    let rows = diff.rows().into_iter().map(|(event, row)| (event, Some(&row.key), &row.change));
    let past = Vec::from_iter(totals.chain(rows).filter(|(.., change)| change.exceeds(limit)));
    for (event, key, change) in past.iter().take(MOST_NAMED) {
        let what = key.map_or_else(|| "the total".to_owned(), |key| subject(&diff.keys, key));
        let [before, after] = [change.before, change.after].map(|cost| amount(event.measure, cost));
        let rise = signed_percent(change);
        output::note(format!(
            "regression in {}: {what}, {before} → {after} ({rise}), past the limit of {limit}%",
            event.name
        ));
    }
    for event in diff.events.iter().filter(|_| past.is_empty() && limit > 0.0) {
        let total = event.total;
        if !total.is_real() && total.difference() + total.noise > total.before * limit / 100.0 {
            output::warn(format!(
                "{}: these recordings cannot rule out a rise of more than {limit}%; longer or more recordings may",
                event.name
            ));
        }
    }
    Ok(!past.is_empty())
}
