//! `hwtally evlist`.

use std::io::Write;
use std::process::ExitCode;

use hwtally_format::attr::{AttrFlags, kind};
use hwtally_format::read::Event;
use hwtally_recording::Recording;
use hwtally_view::text::printable;
use serde_json::json;

use crate::input::Input;
use crate::output::format::{Destination, Document};
use crate::output::{self, Output, json};
use crate::perf::attr::attr_fields;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Show every field of each event's attr that is set
    #[arg(short = 'v', long)]
    verbose: bool,

    /// Show each event's sampling frequency or period
    #[arg(short = 'F', long)]
    freq: bool,

    /// Show groups, in braces
    #[arg(short = 'g', long, conflicts_with_all = ["verbose", "freq", "trace_fields"])]
    group: bool,

    /// Show the fields of tracepoints
    #[arg(long)]
    trace_fields: bool,

    #[command(flatten)]
    destination: Destination<Document>,

    #[command(flatten)]
    input: Input,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let opened = args.input.open()?;
    let (recording, warnings) = (&opened.recording, opened.warnings(&opened.symbols()));
    warnings.iter().for_each(output::warn);
    let mut out = Output::create(args.destination.output.as_deref())?;
    if args.destination.format == Document::Json {
        json::write(&mut out, &document(recording), &warnings)?;
        return Ok(ExitCode::SUCCESS);
    }
    let lines = match args.group {
        true => groups(recording),
        false => recording.events().iter().map(|event| line(&args, recording, event)).collect(),
    };
    for line in lines {
        writeln!(out, "{}", printable(&line))?;
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn line(args: &Args, recording: &Recording, event: &Event) -> String {
    let mut details = Vec::new();
    if args.verbose {
        details.extend(
            attr_fields(&event.opened_attr())
                .iter()
                .map(|(name, value)| format!("{name}: {value}")),
        );
    } else if args.freq {
        let name = if event.attr.flags.contains(AttrFlags::FREQ) { "freq" } else { "period" };
        details.push(format!("sample_{name}={}", event.attr.sample_period));
    }
    if let Some(fields) = trace_fields(recording, event).filter(|_| args.trace_fields) {
        details.push(format!("trace_fields: {}", fields.join(",")));
    }
    if details.is_empty() {
        event.name.clone()
    } else {
        format!("{}: {}", event.name, details.join(", "))
    }
}

fn trace_fields<'a>(recording: &'a Recording, event: &Event) -> Option<Vec<&'a str>> {
    let format = recording.header().tracepoints.get(event.attr.config);
    let fields = format.filter(|_| event.attr.kind == kind::TRACEPOINT)?.own_fields();
    Some(fields.map(|field| field.name.as_str()).collect())
}

/// The index of the event that leads `event`'s group, if it is in one.
fn leader(recording: &Recording, event: usize) -> Option<u32> {
    let mut groups = recording.header().features.groups.iter();
    groups
        .find(|group| (event as u32).wrapping_sub(group.leader) < group.members)
        .map(|group| group.leader)
}

fn groups(recording: &Recording) -> Vec<String> {
    let events = recording.events().iter().enumerate();
    let events: Vec<_> =
        events.map(|(index, event)| (leader(recording, index), &*event.name)).collect();
    let groups = events.chunk_by(|a, b| a.0.is_some() && a.0 == b.0).map(|members| match members {
        [(_, alone)] => (*alone).to_owned(),
        _ => format!("{{{}}}", members.iter().map(|(_, name)| *name).collect::<Vec<_>>().join(",")),
    });
    groups.collect()
}

fn document(recording: &Recording) -> serde_json::Value {
    let events = recording.events().iter().enumerate().map(|(index, event)| {
        let attr = &event.opened_attr();
        let by_frequency = attr.flags.contains(AttrFlags::FREQ);
        json!({
            "name": event.name,
            "samples": recording.statistics().samples[index],
            "type": attr.kind,
            "config": json::Hex(attr.config),
            "sample_freq": by_frequency.then_some(attr.sample_period),
            "sample_period": (!by_frequency).then_some(attr.sample_period),
            "sample_type": attr.sample_type.iter_names().map(|(name, _)| name).collect::<Vec<_>>(),
            "group_leader": leader(recording, index),
            "trace_fields": trace_fields(recording, event),
        })
    });
    json!({ "events": events.collect::<Vec<_>>() })
}
