//! The Firefox Profiler's processed format.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io::{self, Write};

use fxprof_processed_profile::{
    CategoryColor, CpuDelta, Frame, FrameFlags, FrameInfo, ProcessHandle, Profile,
    ReferenceTimestamp, SamplingInterval, ThreadHandle, Timestamp,
};
use hwtally_analysis::samples::{Lookup, ResolvedSample, Samples};
use hwtally_format::attr::AttrFlags;
use hwtally_recording::Recording;
use hwtally_recording::timeline::Task;

const NANOSECONDS: u64 = 1_000_000_000;
/// For events that are sampled by count, which have no interval of their own.
const USUAL_INTERVAL: u64 = 1_000_000;

/// Writes each sample on its thread's track. Times count from the recording's first sample, if it
/// is known which that is.
pub fn write(samples: &mut Samples, mut out: impl Write) -> io::Result<()> {
    let recording = samples.symbols.recording();
    let origin = recording.time_span().map_or(0, |span| *span.start());
    let wall_time = Samples::wall_time(samples.symbols, origin).unwrap_or(0);
    let interval = interval(samples);
    let mut profile = Profile::new(
        "hwtally",
        ReferenceTimestamp::from_millis_since_unix_epoch(wall_time as f64 / 1e6),
        SamplingInterval::from_nanos(interval),
    );
    profile.set_symbolicated(true);
    let user = profile.add_category("User", CategoryColor::Yellow);
    let kernel = profile.add_category("Kernel", CategoryColor::Orange);

    let (mut tracks, mut frames) = (Tracks::new(recording), Vec::new());
    let Ok(()) = samples.each(Lookup::Functions, |row, stack, named| {
        for named in &named[frames.len()..] {
            frames.push(FrameInfo {
                frame: Frame::Label(profile.intern_string(&named.label)),
                category_pair: if named.is_kernel() { kernel } else { user }.into(),
                flags: FrameFlags::empty(),
            });
        }
        let time = row.time.unwrap_or(0).saturating_sub(origin);
        let start = time.saturating_sub(row.blocked_ns.unwrap_or(0));
        let track = tracks.of(&mut profile, row, start);
        // The height of a track is drawn from this, so it cannot be left out.
        let last_time = std::mem::replace(&mut track.last_time, time);
        let gap = time.saturating_sub(last_time);
        let is_clock = recording.events()[row.event].attr.is_clock();
        let busy = if is_clock { row.totals.period } else { gap.min(interval) };
        let outside_in = stack.iter().rev().map(|id| frames[id.0 as usize].clone());
        let stack = profile.intern_stack_frames(track.thread, outside_in);
        let weight = if is_clock { track.intervals_in(row.totals.period, interval) } else { 1 };
        let mut add = |time, busy, weight| {
            let time = Timestamp::from_nanos_since_reference(time);
            profile.add_sample(track.thread, time, stack, CpuDelta::from_nanos(busy), weight);
        };
        match row.blocked_ns {
            // A stack is drawn from its sample until the next, so a wait needs one at each end.
            Some(_) => {
                add(start.max(last_time), 0, weight);
                add(time, 0, 0);
            }
            None => add(time, busy, weight),
        }
        Ok::<_, Infallible>(())
    });
    serde_json::to_writer(&mut out, &profile)?;
    writeln!(out)
}

/// The nanoseconds between samples of the first event.
fn interval(samples: &Samples) -> u64 {
    let recording = samples.symbols.recording();
    let event = recording.sampled_events().next().unwrap_or(0);
    let attr = &recording.events()[event].attr;
    let interval = match attr.flags.contains(AttrFlags::FREQ) {
        true => NANOSECONDS.checked_div(attr.sample_period),
        false => attr.is_clock().then_some(attr.sample_period),
    };
    interval.filter(|interval| *interval > 0 && !recording.is_reweighed()).unwrap_or(USUAL_INTERVAL)
}

struct Track {
    thread: ThreadHandle,
    last_time: u64,
    /// The sum of the periods so far.
    sampled_ns: u64,
}

impl Track {
    /// A sample's weight counts intervals. Periods vary, so what is rounded off is carried over.
    fn intervals_in(&mut self, period: u64, interval: u64) -> i32 {
        let rounded = |ns: u64| ns.saturating_add(interval / 2) / interval;
        let before = rounded(self.sampled_ns);
        self.sampled_ns = self.sampled_ns.saturating_add(period);
        (rounded(self.sampled_ns) - before).try_into().unwrap_or(i32::MAX)
    }
}

/// A track for each event of each thread, under each of the names that the thread had.
struct Tracks<'a> {
    recording: &'a Recording,
    has_several_events: bool,
    processes: HashMap<u32, ProcessHandle>,
    tracks: HashMap<(usize, Task), Track>,
}

impl<'a> Tracks<'a> {
    fn new(recording: &'a Recording) -> Self {
        let has_several_events = recording.sampled_events().nth(1).is_some();
        Self { recording, has_several_events, processes: HashMap::new(), tracks: HashMap::new() }
    }

    fn of(&mut self, profile: &mut Profile, row: &ResolvedSample, time: u64) -> &mut Track {
        self.tracks.entry((row.event, row.task)).or_insert_with(|| {
            let (timeline, Task { pid, tid, .. }) = (self.recording.timeline(), row.task);
            let start = Timestamp::from_nanos_since_reference(time);
            let process = *self.processes.entry(pid).or_insert_with(|| {
                profile.add_process(&timeline.comm(timeline.last_seen(pid, pid)), pid, start)
            });
            // A main thread goes by its process's name, which would hide the event's.
            let is_main = row.task == timeline.last_seen(pid, pid) && !self.has_several_events;
            let thread = profile.add_thread(process, tid, start, is_main);
            let mut name = timeline.comm(row.task).into_owned();
            if self.has_several_events {
                name = format!("{name} ({})", self.recording.events()[row.event].name);
            }
            profile.set_thread_name(thread, &name);
            Track { thread, last_time: time, sampled_ns: 0 }
        })
    }
}
