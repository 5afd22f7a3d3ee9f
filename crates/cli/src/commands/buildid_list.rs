//! `hwtally buildid-list`.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use hwtally_recording::timeline::ObjectId;
use hwtally_symbols::BuildId;
use hwtally_view::text::printable;
use serde_json::json;

use crate::input::{Input, Opened};
use crate::output::format::Document;
use crate::output::{self, Output, json};

#[derive(clap::Args)]
// `-k` is the running kernel here, as in perf.
#[command(mut_arg("vmlinux", |flag| flag.short(None)))]
pub(crate) struct Args {
    /// List only the binaries that samples are in, or may lead to
    #[arg(short = 'H', long)]
    with_hits: bool,

    /// Print the running kernel's build id
    #[arg(short, long, conflicts_with = "with_hits")]
    kernel: bool,

    /// Write perf's lines, or one JSON document, which also has the hashes of files with no id
    #[arg(long, default_value = "text")]
    format: Document,

    /// Write to this file
    #[arg(short = 'o', long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    input: Input,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut out = Output::create(args.output.as_deref())?;
    let (entries, warnings) = if args.kernel {
        let id = hwtally_symbols::kernel_build_id();
        (
            vec![(id.context("the running kernel has no build id in /sys/kernel/notes")?, None)],
            vec![],
        )
    } else if let Some(id) = args.input.named_path().and_then(hwtally_symbols::build_id) {
        (vec![(id, None)], vec![])
    } else {
        let opened = args.input.open()?;
        (recorded(&opened, args.with_hits), opened.warnings(&opened.symbols()))
    };
    warnings.iter().for_each(output::warn);
    if args.format == Document::Json {
        let entry = |(id, path): &(BuildId, _)| json!({"id": id.to_string(), "path": path, "is_content_hash": id.is_content_hash()});
        json::write(
            &mut out,
            &json!({"build_ids": Vec::from_iter(entries.iter().map(entry))}),
            &warnings,
        )?;
    } else {
        for (id, path) in entries.iter().filter(|(id, _)| !id.is_content_hash()) {
            match path {
                Some(path) => writeln!(out, "{:<40} {}", id.to_string(), printable(path))?,
                None => writeln!(out, "{id}")?,
            }
        }
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

/// The recording's table, and then the ids that only its mappings carry.
fn recorded(opened: &Opened, only_sampled: bool) -> Vec<(BuildId, Option<String>)> {
    let (recording, timeline) = (&opened.recording, opened.recording.timeline());
    let objects: BTreeSet<ObjectId> = match only_sampled {
        true => hwtally_archive::sampled_objects(recording),
        false => (0..timeline.objects().len() as u32).map(ObjectId).collect(),
    };
    let objects = objects.into_iter().map(|id| timeline.object(id));
    let mapped = objects.filter_map(|object| Some((object.build_id?, &object.path)));
    let table = recording.header().features.build_ids.iter().filter(|_| !only_sampled);
    let mut seen = hashbrown::HashSet::new();
    let all = table.map(|entry| (entry.id, &entry.path)).chain(mapped);
    let distinct = all.filter(|entry| seen.insert(*entry));
    distinct.map(|(id, path)| (id.as_bytes().into(), Some(path.clone()))).collect()
}
