//! The hottest functions as shares of all CPU time, among rows for the time that has no samples.

use std::cmp::Reverse;

use hwtally_analysis::profile::{CpuTime, Profile, SortKey, TableOptions, Unsampled};

use super::printed::main_paths;
use super::table::{percent, words};
use crate::block::{Block, Text};
use crate::number::{counted, grouped, si};
use crate::style;
use crate::table::{Cell, Column};
use crate::view::{Rows, Section, View};

const LEAST_ROW_PERCENT: f64 = 0.5;
/// Unsampled time is explained from this share on. Below it, only the kernel's is a row.
const NOTABLE_PERCENT: f64 = 5.0;
/// Any run leaves a few periods unsampled.
const NOTABLE_PERIODS: u64 = 10;
/// A higher rate would slow the program too much to advise.
const HIGHEST_ADVISED_HZ: u64 = 20_000;

#[derive(Clone)]
struct Row {
    time: u64,
    /// `None` for unsampled time.
    samples: Option<u64>,
    name: String,
    object: String,
    /// What follows the share in the finding.
    finding: String,
}

/// The `most` hottest rows. `None` if the run was too short to have any.
pub fn hottest_functions(
    profile: &Profile,
    time: &CpuTime,
    most: usize,
    with_paths: bool,
) -> Option<View<'static>> {
    let options = TableOptions { keys: vec![SortKey::Symbol, SortKey::Dso], ..Default::default() };
    let mut table = profile.table(0, &options);
    let samples = table.total.samples;
    table.total = time.whole();
    let functions = table.rows.iter().take(most).map(|row| {
        let [name, object] = [0, 1].map(|column| words(&table, row, column));
        let finding = format!("is in {name} ({object})");
        Row { time: row.own.period, samples: Some(row.own.samples), name, object, finding }
    });
    let shown = time.unsampled.iter().filter(|(cause, part)| match cause {
        Unsampled::Kernel => *part >= time.period,
        _ => is_notable(time, *part),
    });
    let mut rows = Vec::from_iter(functions.chain(shown.map(|part| unsampled_row(*part))));
    rows.sort_by_key(|row| Reverse(row.time));
    let above_limit = rows.partition_point(|row| time.percent(row.time) >= LEAST_ROW_PERCENT);
    rows.truncate(above_limit.clamp(1, most));

    let top = rows.first()?;
    let finding = format!("{} of the CPU time {}", percent(time.percent(top.time)), top.finding);
    let [sampled, total] = [time.sampled, time.total()].map(|ns| si(ns as f64 / 1e9, "s"));
    let amount =
        format!("{}, for {sampled} of the {total} of CPU time", counted(samples, "sample"));
    let mut lead: Vec<Block> = vec![
        Text::styled(finding, style::HEADING).cut().into(),
        Text::styled(amount, style::DIM).into(),
    ];
    if with_paths && table.has_stacks() {
        lead.extend(main_paths(&table));
    }
    let time = time.clone();
    Some(View { lead, ..View::default() }.tab("", move || section(rows.clone(), &time)))
}

fn section(rows: Vec<Row>, time: &CpuTime) -> Section<'static> {
    let rows = Vec::from_iter(rows.into_iter().map(|row| (time.percent(row.time), row)));
    Rows::new(rows.len(), move |at| rows[at].clone())
        .column(Column::Number("Share"), |(share, _)| Cell::Share(share, percent))
        .column(Column::Bar, |(share, _)| Cell::Bar(share))
        .column(Column::Number("Samples"), |(_, row)| Cell::Count(row.samples))
        .column(Column::Subject("Function"), |(_, row)| Cell::styled(row.name, style::NAME))
        .column(Column::Text("Object"), |(_, row)| row.object.into())
        .finish()
}

fn is_notable(time: &CpuTime, part: u64) -> bool {
    time.percent(part) >= NOTABLE_PERCENT && part / NOTABLE_PERIODS >= time.period
}

fn unsampled_row((cause, time): (Unsampled, u64)) -> Row {
    let (name, finding) = match cause {
        Unsampled::Kernel => ("[kernel]", "is in the kernel"),
        Unsampled::ShortThreads => ("[short threads]", "is in threads too short to sample"),
        Unsampled::Lost => ("[lost samples]", "is in samples that were lost"),
        Unsampled::NotRecorded => ("[not recorded]", "was not recorded"),
        Unsampled::Other => ("[unknown]", "was not sampled"),
    };
    let [name, object, finding] = [name, "not sampled", finding].map(str::to_owned);
    Row { time, samples: None, name, object, finding }
}

/// For each notable part of the unsampled time: its share, its cause, and how to sample it.
pub fn unsampled_advice(time: &CpuTime, max_sample_rate: Option<u64>) -> Vec<String> {
    let advice = |(cause, part): &(Unsampled, u64)| {
        let why = match cause {
            Unsampled::Kernel => "it is in the kernel. To see where, run as root or set \
                 kernel.perf_event_paranoid to 1"
                .to_owned(),
            Unsampled::ShortThreads => short_threads(time, max_sample_rate),
            Unsampled::Lost => "a buffer was full. Raise -m, or lower -F".to_owned(),
            Unsampled::NotRecorded => "the recording ends before the run does".to_owned(),
            Unsampled::Other => "no timer runs in a setuid program, at the end of a process's \
                 exit, or while a hypervisor has taken the CPU away"
                .to_owned(),
        };
        format!("{} of the CPU time has no samples: {why}", percent(time.percent(*part)))
    };
    time.unsampled.iter().filter(|(_, part)| is_notable(time, *part)).map(advice).collect()
}

fn short_threads(time: &CpuTime, max_sample_rate: Option<u64>) -> String {
    let hertz = 1_000_000_000 / time.period.max(1);
    let highest = max_sample_rate.unwrap_or(u64::MAX).min(HIGHEST_ADVISED_HZ);
    let advised = (10 * hertz).next_multiple_of(1000).min(highest);
    let remedy = match advised > hertz && !time.is_rate_lowered {
        true => format!("Run again with -F {advised}"),
        false => "Give each thread more work, as a thread pool does".to_owned(),
    };
    format!(
        "a thread is sampled only after each {} that it runs, and there were {} threads or \
         processes. {remedy}",
        si(time.period as f64 / 1e9, "s"),
        grouped(time.threads)
    )
}
