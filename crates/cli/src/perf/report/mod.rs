//! The table of `perf report --stdio`.

mod cells;
pub(crate) mod fields;
mod flat;
mod group;
mod hierarchy;
mod layout;

use std::io::{self, Write};

use group::Group;
use hwtally_analysis::profile::{ProfileTable, Weight};
use hwtally_view::text::printable;
pub(crate) use layout::Layout;

pub(crate) fn write(
    out: &mut impl Write,
    tables: &[ProfileTable],
    layout: &Layout,
) -> io::Result<()> {
    if let Some(table) = tables.first().filter(|_| !layout.quiet) {
        let lost = table.profile.symbols().recording().statistics().lost_samples;
        writeln!(out, "#\n# Total Lost Samples: {lost}\n#")?;
    }
    for group in Group::all(tables, layout) {
        if !layout.quiet {
            write_totals(out, &group, layout)?;
        }
        match layout.hierarchy {
            true => hierarchy::write(out, &group, layout)?,
            false => flat::write(out, &group, layout)?,
        }
        writeln!(out, "\n")?;
    }
    Ok(())
}

fn write_totals(out: &mut impl Write, group: &Group, layout: &Layout) -> io::Result<()> {
    let (table, total, query) = (group.leader(), group.total(), &layout.settings.query);
    // Rows of branches count branches, but the heading counts the samples that held them.
    let recorded = &table.profile.symbols().recording().statistics().samples;
    let samples = match query.branches {
        true => group.members.iter().map(|member| recorded[member.table.event]).sum(),
        false => total.samples,
    };
    let (count, unit) = match samples {
        count @ ..=1000 => (count, ' '),
        count @ ..1_001_000 => (count / 1000, 'K'),
        count => (count / 1_000_000, 'M'),
    };
    writeln!(out, "# Samples: {count}{unit} of {}", printable(&group.title()))?;
    if query.weight == Weight::Latency {
        let keys: Vec<_> = table.options.keys.iter().map(|key| key.name()).collect();
        writeln!(out, "# Total weight : {}\n# Sort order   : {}", total.cost, keys.join(","))
    } else {
        writeln!(out, "# Event count (approx.): {}", total.period)
    }
}
