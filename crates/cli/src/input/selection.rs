//! The flags that choose which samples to look at.

use std::ops::RangeInclusive;

use anyhow::{Context, ensure};
use hwtally_analysis::filter::{Filter, Window};
use hwtally_analysis::frames::Inlines;
use hwtally_format::attr::SampleType;
use hwtally_recording::Recording;

use super::open::Opened;
use crate::exit::Usage;

const NANOSECONDS: u64 = 1_000_000_000;

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Selection")]
pub(crate) struct Selection {
    /// Show only threads with these names; `file://PATH` reads them from a file, one to a line
    #[arg(short = 'c', long, value_name = "NAME,...")]
    comms: Vec<String>,

    /// Show only these processes
    #[arg(long = "pid", value_name = "PID,...", value_delimiter = ',')]
    pids: Vec<u32>,

    /// Show only these threads
    #[arg(long = "tid", value_name = "TID,...", value_delimiter = ',')]
    tids: Vec<u32>,

    /// Show only these binaries
    #[arg(short = 'd', long, value_name = "NAME,...")]
    dsos: Vec<String>,

    /// Show only these functions
    #[arg(short = 'S', long, value_name = "NAME,...")]
    symbols: Vec<String>,

    /// Read only the samples of these CPUs, such as `0-3,8`
    #[arg(short = 'C', long = "cpu", value_name = "LIST")]
    cpus: Option<String>,

    /// Read only a span: `START,STOP` in seconds as `script` prints them (either may be left out),
    /// `10%-50%` of the recording, or `10%/2` for its second tenth
    #[arg(long, value_name = "SPAN")]
    time: Option<String>,
}

impl Selection {
    /// The flags that were given, with their values.
    pub(crate) fn given(&self) -> Option<String> {
        let Self { comms, pids, tids, dsos, symbols, cpus, time } = self;
        let ids = |ids: &[u32]| Vec::from_iter(ids.iter().map(u32::to_string)).join(",");
        let flags = [
            ("time", time.clone().unwrap_or_default()),
            ("cpu", cpus.clone().unwrap_or_default()),
            ("comms", comms.join(",")),
            ("pid", ids(pids)),
            ("tid", ids(tids)),
            ("dsos", dsos.join(",")),
            ("symbols", symbols.join(",")),
        ];
        let given = flags.iter().filter(|(_, value)| !value.is_empty());
        let given = Vec::from_iter(given.map(|(flag, value)| format!("--{flag} {value}")));
        (!given.is_empty()).then(|| given.join(" "))
    }

    pub(crate) fn filter(&self) -> anyhow::Result<Filter> {
        Ok(Filter {
            comms: names(&self.comms)?,
            pids: self.pids.clone(),
            tids: self.tids.clone(),
            dsos: names(&self.dsos)?,
            symbols: names(&self.symbols)?,
            ..Filter::default()
        })
    }

    /// Whether `--time` was given, which is read against the whole recording's span.
    pub(crate) fn has_time(&self) -> bool {
        self.time.is_some()
    }

    pub(crate) fn window(&self, opened: &Opened) -> anyhow::Result<Window> {
        self.window_in(&opened.recording, &opened.name)
    }

    pub(crate) fn window_in(&self, recording: &Recording, name: &str) -> anyhow::Result<Window> {
        let mut window = Window::default();
        if let Some(list) = &self.cpus {
            let cpus = hwtally_events::parse_cpu_list(list).filter(|cpus| !cpus.is_empty());
            window.cpus =
                cpus.ok_or_else(|| Usage(format!("--cpu {list}: expected CPUs such as 0-3,8")))?;
            ensure!(
                recording.has_fields(SampleType::CPU),
                "the samples in {name} do not say their CPU, which --cpu needs; record with --sample-cpu"
            );
        }
        if let Some(text) = &self.time {
            let whole = recording.time_span().with_context(|| {
                format!("{name} has no samples with times, which --time needs; record with -T")
            })?;
            window.times = spans(text, &whole).ok_or_else(|| {
                Usage(format!(
                    "--time {text}: expected START,STOP in seconds with START first, or shares \
                     such as 10%-50% or 10%/2; the samples are from {:.6} to {:.6}",
                    *whole.start() as f64 / NANOSECONDS as f64,
                    *whole.end() as f64 / NANOSECONDS as f64
                ))
            })?;
        }
        Ok(window)
    }
}

#[derive(clap::Args, Default)]
pub(crate) struct Inlining {
    /// Show inlined functions in every stack, and not only in those unwound with DWARF
    #[arg(long, overrides_with = "no_inline")]
    inline: bool,

    /// Show no inlined functions
    #[arg(long)]
    no_inline: bool,
}

impl Inlining {
    pub(crate) fn choice(&self) -> Inlines {
        match (self.inline, self.no_inline) {
            (true, _) => Inlines::Always,
            (_, true) => Inlines::Never,
            _ => Inlines::WhenUnwound,
        }
    }
}

/// The names in lists that are split at commas, and in the files that `file://` names.
pub(crate) fn names(lists: &[String]) -> anyhow::Result<Vec<String>> {
    let mut names = Vec::new();
    for name in lists.iter().flat_map(|list| split_names(list)) {
        match name.strip_prefix("file://") {
            Some(path) => {
                let text =
                    std::fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?;
                let lines = text.trim_start_matches('\u{feff}').split(['\r', '\n']).map(str::trim);
                names.extend(lines.filter(|line| !line.is_empty()).map(str::to_owned));
            }
            None => names.push(name.to_owned()),
        }
    }
    Ok(names)
}

/// Splits at commas, but not at those between the brackets of a C++ or Rust name.
fn split_names(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0u32;
    let is_separator = move |character| {
        match character {
            '<' | '(' => depth += 1,
            '>' | ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ',' && depth == 0
    };
    list.split(is_separator).map(str::trim).filter(|name| !name.is_empty())
}

fn spans(text: &str, whole: &RangeInclusive<u64>) -> Option<Vec<RangeInclusive<u64>>> {
    let spans: Option<Vec<_>> = if text.contains('%') {
        text.split(',').map(|share| share_of(share.trim(), whole)).collect()
    } else {
        text.split_whitespace().map(between_seconds).collect()
    };
    spans.filter(|spans| !spans.is_empty())
}

fn between_seconds(span: &str) -> Option<RangeInclusive<u64>> {
    let (start, stop) = span.split_once(',').unwrap_or((span, ""));
    let or = |text: &str, absent| if text.is_empty() { Some(absent) } else { nanoseconds(text) };
    Some(or(start, 0)?..=or(stop, u64::MAX)?).filter(|span| !span.is_empty())
}

/// Exact, which a float would not be on a machine that has been up for months.
fn nanoseconds(seconds: &str) -> Option<u64> {
    let (whole, fraction) = seconds.split_once('.').unwrap_or((seconds, ""));
    let fraction = Some(fraction).filter(|digits| digits.len() <= 9)?;
    format!("{whole}{fraction:0<9}").parse().ok()
}

fn share_of(share: &str, whole: &RangeInclusive<u64>) -> Option<RangeInclusive<u64>> {
    let percent = |text: &str| text.strip_suffix('%')?.parse::<f64>().ok();
    let (from, to) = match (share.split_once('-'), share.split_once('/')) {
        (Some((from, to)), _) => (percent(from)?, percent(to)?),
        (_, Some((size, nth))) => {
            let (size, nth) = (percent(size)?, f64::from(nth.parse::<u32>().ok()?));
            (size * (nth - 1.0), size * nth)
        }
        _ => (0.0, percent(share)?),
    };
    (0.0 <= from && from < to && to <= 100.0).then_some(())?;
    let length = (whole.end() - whole.start()) as f64;
    let at = |percent: f64| whole.start().saturating_add((length * percent / 100.0).round() as u64);
    // Neighbouring slices must not both have the sample on their border.
    Some(at(from)..=if to == 100.0 { *whole.end() } else { at(to).saturating_sub(1) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_are_read_in_seconds_or_in_shares() {
        let read = |text| spans(text, &(1000..=2000));
        assert_eq!(read("9876543.000000001,"), Some(vec![9_876_543_000_000_001..=u64::MAX]));
        assert_eq!(read(",1.5 2,3"), Some(vec![0..=1_500_000_000, 2_000_000_000..=3_000_000_000]));
        assert_eq!(read("10%/2,90%-100%"), Some(vec![1100..=1199, 1900..=2000]));
        for wrong in ["", "2,1", "1,5,2", "1.0000000001,", "10%/0", "10%/11", "50%-10%", "soon"] {
            assert_eq!(read(wrong), None, "{wrong}");
        }
    }

    #[test]
    fn a_list_of_names_may_have_any_line_ends() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "\u{feff}main\rparse\r\nlex\n").unwrap();
        let list = format!("file://{}", file.path().display());
        assert_eq!(names(&[list]).unwrap(), ["main", "parse", "lex"]);
    }

    #[test]
    fn a_template_keeps_its_commas() {
        let names: Vec<_> = split_names("map<int, int>::find, main,").collect();
        assert_eq!(names, ["map<int, int>::find", "main"]);
    }
}
