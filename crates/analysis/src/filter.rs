//! Which samples a result is about.

use std::ops::RangeInclusive;

use hwtally_recording::timeline::{Task, Timeline};
use hwtally_recording::{Recording, Sample};

use crate::frames::{Detail, Frame, Function};
use crate::resolve::Resolver;
use crate::symbols::Symbols;

/// The part of a recording to read. What lies outside it does not count towards the totals.
#[derive(Clone, Debug, Default)]
pub struct Window {
    /// Nanoseconds on the recording's clock; empty for all.
    pub times: Vec<RangeInclusive<u64>>,
    /// Empty for all.
    pub cpus: Vec<u32>,
}

impl Window {
    /// The first and the last nanosecond of `recording` that it covers, if samples have times.
    pub fn span(&self, recording: &Recording) -> Option<RangeInclusive<u64>> {
        let whole = recording.time_span()?;
        let first = self.times.iter().map(|span| *span.start()).min().unwrap_or(0);
        let last = self.times.iter().map(|span| *span.end()).max().unwrap_or(u64::MAX);
        Some(first.max(*whole.start())..=last.min(*whole.end())).filter(|span| !span.is_empty())
    }

    /// Whether `sample` is inside.
    #[inline]
    pub fn holds(&self, sample: &Sample) -> bool {
        let in_time = |time| self.times.iter().any(|range| range.contains(&time));
        (self.times.is_empty() || sample.time().is_some_and(in_time))
            && (self.cpus.is_empty() || sample.cpu().is_some_and(|cpu| self.cpus.contains(&cpu)))
    }
}

/// What to show. As in perf, shares stay those of the whole window. An empty list allows all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    /// Thread names.
    pub comms: Vec<String>,
    /// Processes.
    pub pids: Vec<u32>,
    /// Threads.
    pub tids: Vec<u32>,
    /// Objects, by short name or by path.
    pub dsos: Vec<String>,
    /// Functions, demangled or not, or addresses such as `0x1f20` where there is no symbol.
    pub symbols: Vec<String>,
    /// Hides code that has no symbol.
    pub named_only: bool,
    /// Hides the rows that have no parent, in a table that is sorted by that.
    pub with_parent: bool,
}

#[inline]
fn allows<T>(list: &[T], matches: impl FnMut(&T) -> bool) -> bool {
    list.is_empty() || list.iter().any(matches)
}

impl Filter {
    /// Whether a thread's samples are to be shown.
    #[inline]
    pub(crate) fn allows_task(&self, timeline: &Timeline, task: Task) -> bool {
        allows(&self.comms, |comm| *comm == timeline.comm(task))
            && allows(&self.pids, |pid| *pid == task.pid)
            && allows(&self.tids, |tid| *tid == task.tid)
    }

    /// Whether a frame is to be shown. This is too slow to ask for every sample.
    pub(crate) fn allows_frame(&self, symbols: &Symbols, frame: &Frame) -> bool {
        let object = symbols.recording().timeline().object(frame.object);
        let is_function = |name: &String| match frame.function {
            Function::Unnamed(offset) => {
                name.strip_prefix("0x").and_then(|hex| u64::from_str_radix(hex, 16).ok())
                    == Some(offset)
            }
            Function::Symbol(symbol) if symbols.raw_name(symbol) == *name => true,
            _ => frame.name(symbols).as_ref() == Some(name),
        };
        allows(&self.dsos, |dso| *dso == object.path || *dso == object.name())
            && allows(&self.symbols, is_function)
            && (!self.named_only || frame.has_name())
    }

    /// Whether it looks at code, and not only at threads.
    pub(crate) fn judges_code(&self) -> bool {
        !self.dsos.is_empty() || !self.symbols.is_empty() || self.named_only
    }
}

/// Applies a window and a filter to whole samples. Each worker has its own.
pub struct SampleFilter<'a> {
    symbols: &'a Symbols<'a>,
    window: &'a Window,
    filter: &'a Filter,
    resolver: Resolver<'a>,
    allows_all: bool,
    /// By frame id.
    allowed: Vec<bool>,
}

impl<'a> SampleFilter<'a> {
    /// Objects and symbols are judged by the sampled instruction.
    pub fn new(symbols: &'a Symbols<'a>, window: &'a Window, filter: &'a Filter) -> Self {
        Self {
            symbols,
            window,
            filter,
            resolver: Resolver::new(symbols, Detail::default(), None),
            allows_all: window.times.is_empty()
                && window.cpus.is_empty()
                && *filter == Filter::default(),
            allowed: Vec::new(),
        }
    }

    /// Whether `sample` is in the window and is to be shown.
    #[inline(always)]
    pub fn allows(&mut self, sample: &Sample) -> bool {
        self.allows_all || self.matches(sample)
    }

    fn matches(&mut self, sample: &Sample) -> bool {
        let (recording, filter) = (self.symbols.recording(), self.filter);
        if !self.window.holds(sample) || !filter.allows_task(recording.timeline(), sample.task) {
            return false;
        } else if !filter.judges_code() {
            return true;
        }
        let id = self.resolver.sampled(sample);
        if id.0 as usize == self.allowed.len() {
            self.allowed.push(filter.allows_frame(self.symbols, self.resolver.frame(id)));
        }
        self.allowed[id.0 as usize]
    }
}
