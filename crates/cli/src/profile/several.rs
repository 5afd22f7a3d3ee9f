//! `report` on several recordings: their rows, added up by name.

use std::io::Write;
use std::path::PathBuf;

use anyhow::bail;
use hwtally_analysis::diff::{self, Naming, Request};
use hwtally_view::About;
use hwtally_view::diff::summed;
use hwtally_view::profile::Settings;

use super::flags::Flags;
use crate::destination::{self, Destination};
use crate::exit::Usage;
use crate::input::{Several, names_in_brief};
use crate::output::{Output, json};
use crate::{documents, perf};

pub(super) fn report(flags: &Flags, paths: &[PathBuf]) -> anyhow::Result<()> {
    let destination = flags.destination()?;
    refuse_what_needs_one(flags, destination)?;
    let out = &mut Output::create(flags.output.as_deref())?;
    let flames = matches!(destination, Destination::Page(_) | Destination::Export(_));
    let (mut warnings, mut settings) = (Vec::new(), Settings::default());
    let mut several = Several::new(&flags.input, &mut warnings);
    several.has_placeholders = !matches!(destination, Destination::Perf);
    several.demangles = !flags.no_demangle;
    several.time_weight = Some(&flags.time_weight);
    let costs = several.read(paths, |opened| {
        settings = flags.settings(destination, opened)?;
        let (mut query, options) = (settings.query.clone(), settings.options.clone());
        if flames {
            query.sample_filter = options.filter.clone();
        }
        Ok(Request { query, options, naming: Naming::Exact, flames, has_repeats: false })
    })?;
    let (events, names) = (diff::sum(&costs), Vec::from_iter(costs.into_iter().map(|it| it.name)));
    if events.iter().all(|event| event.total.samples == 0) {
        warnings.push("the recordings have no samples, or none inside --time and --cpu".to_owned());
    }
    match destination {
        Destination::Json => {
            json::write(out, &documents::summed::document(&names, &events, &settings), &warnings)?
        }
        Destination::Csv => documents::summed::write_csv(out, &events, &settings)?,
        Destination::Perf => {
            let (separator, quiet) = (flags.field_separator.as_deref(), flags.quiet);
            let layout =
                perf::summed::Layout { show_samples: flags.show_nr_samples, separator, quiet };
            perf::summed::write(out, &events, &settings, &layout)?;
        }
        Destination::Export(_) => {
            destination::write_folded_sums(out, &events, flags.show_nr_samples)?
        }
        _ => {
            let (name, slice) = (names_in_brief(&names), flags.selection.given());
            let about = About { name, slice, warnings: warnings.clone(), ..About::default() };
            destination.show(summed(&events, &settings), about, out)?;
        }
    }
    out.flush()?;
    flags.warn(&warnings);
    Ok(())
}

fn refuse_what_needs_one(flags: &Flags, destination: Destination) -> anyhow::Result<()> {
    let format = flags.format.map_or("", |format| format.name);
    let has_graphs = flags.call_graph.is_some_and(|it| it.shape != perf::graph_style::Shape::None);
    let refused = [
        ("--header", flags.header || flags.header_only),
        ("this layout", flags.shapes_perfs_table()),
        ("--stats", flags.stats),
        ("a report of memory", flags.mem_mode),
        ("a call graph for each row", has_graphs || flags.inverted),
        ("this format", matches!(destination, Destination::Export(_)) && format != "folded"),
    ];
    match refused.into_iter().find(|(_, is_asked)| *is_asked) {
        Some((what, _)) => bail!(Usage(format!(
            "{what} is of one recording; name one with -i. Several can be added up as a table, or \
             with --format json, csv, html or folded"
        ))),
        None => Ok(()),
    }
}
