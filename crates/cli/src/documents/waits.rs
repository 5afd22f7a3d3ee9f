//! Waits as JSON and CSV.

use std::io::{self, Write};

use hwtally_analysis::frames::FrameId;
use hwtally_analysis::waits::{Holder, State, Thread, Wait, Waits};
use hwtally_view::waits::{function, srcline};
use serde_json::{Value, json};

use crate::output::csv::{Cell, Writer};
use crate::output::json::Hex;

pub(crate) fn document(waits: &Waits) -> Value {
    // perf's off-CPU samples may come without switch records.
    let measured = |ns: u64| (!waits.threads.is_empty()).then_some(ns);
    json!({
        "elapsed_ns": measured(waits.coverage.elapsed_ns()),
        "covered_ns": measured(waits.coverage.covered_ns()),
        "unplaced_ns": measured(waits.unplaced_ns),
        "threads": Vec::from_iter(waits.threads.iter().map(thread)),
        "waits": Vec::from_iter(waits.waits.iter().map(|it| wait(waits, it))),
    })
}

fn thread(thread: &Thread) -> Value {
    json!({
        "pid": thread.task.pid,
        "tid": thread.task.tid,
        "comm": thread.comm,
        "running_ns": thread.running_ns,
        "runnable_ns": thread.runnable_ns,
        "blocked_ns": thread.blocked_ns,
    })
}

fn wait(waits: &Waits, wait: &Wait) -> Value {
    json!({
        "reason": wait.reason.key(),
        "ns": wait.ns,
        "estimated_ns": wait.estimated_ns,
        "spinning_ns": wait.spinning_ns,
        "count": wait.count,
        "idle": wait.idle,
        "function": function(waits, wait.own, &wait.stack),
        "srcline": srcline(waits, wait.own),
        "call": wait.call,
        "data": wait.data,
        "address": wait.address.map(Hex),
        "tids": Vec::from_iter(wait.threads.iter().map(|index| waits.threads[*index].task.tid)),
        "stack": stack(waits, &wait.stack),
        "holders": Vec::from_iter(wait.holders.iter().map(|it| holder(waits, it))),
    })
}

fn holder(waits: &Waits, holder: &Holder) -> Value {
    let (state, wait) = match holder.state {
        State::Running => ("running", None),
        State::Runnable => ("runnable", None),
        State::Blocked(wait) => ("blocked", wait),
    };
    json!({
        "function": function(waits, holder.own, &holder.stack),
        "srcline": srcline(waits, holder.own),
        "ns": holder.ns,
        "calls": holder.callee.and_then(|callee| waits.frame(callee).name()),
        "state": state,
        "wait": wait,
        "inferred": holder.is_inferred,
        "stack": stack(waits, &holder.stack),
    })
}

fn stack<'w>(waits: &'w Waits, frames: &[FrameId]) -> Vec<&'w str> {
    frames.iter().map(|id| waits.frame(*id).label.as_str()).collect()
}

pub(crate) fn write_csv(out: &mut impl Write, waits: &Waits) -> io::Result<()> {
    let header = [
        "reason",
        "ns",
        "estimated_ns",
        "spinning_ns",
        "count",
        "idle",
        "function",
        "srcline",
        "call",
        "data",
        "holder",
    ];
    let mut writer = Writer::new(out, &header)?;
    for wait in &waits.waits {
        let line = srcline(waits, wait.own);
        let holder = wait.holders.first().and_then(|it| function(waits, it.own, &it.stack));
        let figures = [Some(wait.ns), Some(wait.estimated_ns), Some(wait.spinning_ns), wait.count];
        let words = [
            Some(if wait.idle { "true" } else { "false" }),
            function(waits, wait.own, &wait.stack),
            line.as_deref(),
            wait.call.as_deref(),
            wait.data.as_deref(),
            holder,
        ];
        let figures = figures.map(|figure| figure.map_or(Cell::Unknown, Cell::Integer));
        let words = words.map(|word| word.map_or(Cell::Unknown, Cell::Text));
        writer.row([Cell::Text(wait.reason.key())].into_iter().chain(figures).chain(words))?;
    }
    writer.flush()
}
