//! The table of `perf diff`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::str::FromStr;

use hwtally_analysis::diff::{EventSum, RowKey, SummedRow};
use hwtally_analysis::profile::{SortKey, TableOptions, Totals};
use hwtally_view::text::printable;

use super::summed::Table;

const PERIOD_WIDTH: usize = 14;

/// What `-c` sets against the baseline.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Compute {
    Delta,
    DeltaAbs,
    Ratio,
    /// The weights of the baseline's period and of the other's.
    WeightedDiff(u32, u32),
}

impl FromStr for Compute {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let weighted = || {
            let (first, second) = text.strip_prefix("wdiff:")?.split_once(',')?;
            Some(Self::WeightedDiff(first.parse().ok()?, second.parse().ok()?))
        };
        match text {
            "delta" => Ok(Self::Delta),
            "delta-abs" => Ok(Self::DeltaAbs),
            "ratio" => Ok(Self::Ratio),
            _ => weighted().ok_or("expected delta, delta-abs, ratio or wdiff:W1,W2"),
        }
    }
}

/// A row's samples in one recording, and all of that recording's.
type Share = (Totals, Totals);

impl Compute {
    fn heading(self) -> (&'static str, usize) {
        match self {
            Self::Delta => ("Delta", 7),
            Self::DeltaAbs => ("Delta Abs", 9),
            Self::Ratio => ("Ratio", PERIOD_WIDTH),
            Self::WeightedDiff(..) => ("Weighted diff", PERIOD_WIDTH),
        }
    }

    /// `None` where it needs a baseline and there is none.
    fn value(self, base: Option<Share>, (own, whole): Share) -> Option<f64> {
        match self {
            Self::Delta | Self::DeltaAbs => {
                Some(own.percent_of(whole) - base.map_or(0.0, |(own, whole)| own.percent_of(whole)))
            }
            Self::Ratio => Some(own.period as f64 / base?.0.period as f64),
            Self::WeightedDiff(first, second) => Some(
                own.period as f64 * f64::from(second) - base?.0.period as f64 * f64::from(first),
            ),
        }
    }

    fn cell(self, value: Option<f64>) -> String {
        match (self, value) {
            (_, None) => "N/A".to_owned(),
            (Self::Delta | Self::DeltaAbs, Some(points)) => format!("{points:+.2}%"),
            (Self::Ratio, Some(ratio)) => format!("{ratio:.6}"),
            (Self::WeightedDiff(..), Some(events)) => format!("{events:.0}"),
        }
    }
}

pub(crate) struct Layout<'a> {
    pub(crate) compute: Compute,
    /// The recording whose rows are listed.
    pub(crate) order: usize,
    pub(crate) baseline_only: bool,
    pub(crate) show_period: bool,
    pub(crate) relative: bool,
    pub(crate) separator: Option<&'a str>,
    pub(crate) quiet: bool,
}

/// perf leaves out the column of a key that a filter holds to one value, unless none would be left.
pub(crate) fn shown_keys(options: &TableOptions) -> Vec<SortKey> {
    let varies = |key: &SortKey| match key {
        SortKey::Comm => options.filter.comms.len() != 1,
        SortKey::Dso => options.filter.dsos.len() != 1,
        SortKey::Symbol => options.filter.symbols.len() != 1,
        _ => true,
    };
    let keys = Vec::from_iter(options.keys.iter().copied().filter(varies));
    if keys.is_empty() { options.keys.clone() } else { keys }
}

/// `files` has each one's name and events, the baseline first.
pub(crate) fn write(
    out: &mut impl Write,
    files: &[(&str, Vec<EventSum>)],
    keys: &[SortKey],
    layout: &Layout,
) -> io::Result<()> {
    for (nth, base) in files[0].1.iter().enumerate() {
        let events = files.iter().map(|(_, events)| {
            let named = events.iter().find(|event| event.name == base.name);
            named.or_else(|| events.iter().find(|event| event.is_like(base)))
        });
        if !layout.quiet {
            let gap = if nth == 0 { "" } else { "\n" };
            writeln!(out, "{gap}# Event '{}'\n#", printable(&base.name))?;
            if files.len() > 2 {
                writeln!(out, "# Data files:")?;
                for (nth, (name, _)) in files.iter().enumerate() {
                    writeln!(
                        out,
                        "#  [{nth}] {} {}",
                        printable(name),
                        if nth == 0 { "(Baseline)" } else { "" }
                    )?;
                }
                writeln!(out, "#")?;
            }
        }
        layout.table(&Vec::from_iter(events), keys).write(out, layout.separator, layout.quiet)?;
    }
    Ok(())
}

impl Layout<'_> {
    fn table<'a>(&self, events: &[Option<&'a EventSum>], keys: &'a [SortKey]) -> Table<'a> {
        let mut joined = BTreeMap::<&RowKey, (&SummedRow, Vec<Option<Share>>)>::new();
        for (nth, event) in events.iter().enumerate().filter_map(|(nth, it)| Some((nth, (*it)?))) {
            for row in &event.rows {
                let (_, shares) = joined.entry(&row.key).or_insert((row, vec![None; events.len()]));
                shares[nth] = Some((row.cost.own.totals, event.whole(self.relative)));
            }
        }
        let mut rows = Vec::from_iter(joined.into_values());
        rows.retain(|(_, shares)| shares[0].is_some() || !self.baseline_only);
        rows.sort_by(|(_, one), (_, other)| self.rank(other).total_cmp(&self.rank(one)));
        let rows = rows.into_iter().map(|(row, shares)| (self.cells(&shares), row));
        Table { figures: self.headings(events.len()), keys, rows: rows.collect() }
    }

    fn rank(&self, shares: &[Option<Share>]) -> f64 {
        let value = match (shares[self.order], self.order) {
            (None, _) => return f64::NEG_INFINITY,
            (Some((own, whole)), 0) => Some(own.percent_of(whole)),
            (Some(share), _) => self.compute.value(shares[0], share),
        };
        value.map_or(f64::MIN, |it| if self.compute == Compute::DeltaAbs { it.abs() } else { it })
    }

    fn headings(&self, files: usize) -> Vec<(String, usize)> {
        let mut headings = Vec::new();
        for nth in 0..files {
            let (first, period) = if nth == 0 {
                (("Baseline", 8), "Base period")
            } else {
                (self.compute.heading(), "Period")
            };
            for (title, room) in [Some(first), self.show_period.then_some((period, PERIOD_WIDTH))]
                .into_iter()
                .flatten()
            {
                let title = if files > 2 { format!("{title}/{nth}") } else { title.to_owned() };
                headings.push((title.clone(), room.max(title.len())));
            }
        }
        headings
    }

    fn cells(&self, shares: &[Option<Share>]) -> Vec<String> {
        let mut cells = Vec::new();
        for (nth, share) in shares.iter().enumerate() {
            cells.push(match (*share, nth) {
                (None, _) => String::new(),
                (Some((own, whole)), 0) => {
                    format!(
                        "{:.2}{}",
                        own.percent_of(whole),
                        if self.separator.is_some() { "" } else { "%" }
                    )
                }
                (Some(share), _) => self.compute.cell(self.compute.value(shares[0], share)),
            });
            let period = share.map(|(own, _)| own.period).or((nth == 0).then_some(0));
            cells.extend(
                self.show_period.then(|| period.map(|it| it.to_string()).unwrap_or_default()),
            );
        }
        cells
    }
}
