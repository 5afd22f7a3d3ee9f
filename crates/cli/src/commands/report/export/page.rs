//! The page of a recording: what it is, and which sections it gets.

use std::io::Write;

use hwtally_analysis::samples::Samples;
use hwtally_export::page::Page;
use hwtally_format::attr::SampleType;
use hwtally_recording::Recording;

use super::{Args, Opened};
use crate::commands::mem;
use crate::output::number::si;

pub(super) fn write(
    samples: &mut Samples,
    args: &Args,
    opened: &Opened,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let recording = &opened.recording;
    let has_levels = recording.has_fields(SampleType::ADDR | SampleType::DATA_SRC);
    let summary =
        (args.mem_mode || has_levels).then(|| mem::summarise(args, opened, samples.symbols));
    let mut page = heading(recording, opened.name.rsplit('/').next().unwrap_or_default());
    if args.mem_mode {
        summary.transpose()?.inspect(|summary| page.memory(summary));
        page.profile(samples);
    } else {
        page.profile(samples);
        summary.and_then(Result::ok).inspect(|summary| page.memory(summary));
    }
    Ok(page.write(out, &super::warnings(samples, opened))?)
}

fn heading(recording: &Recording, file: &str) -> Page {
    let features = &recording.header().features;
    let mut words = features.command_line.clone();
    if let Some(recorder) = words.first_mut() {
        *recorder = recorder.rsplit('/').next().unwrap_or_default().to_owned();
    }
    let mut page = Page::new(file, &words.join(" "));
    let length =
        recording.time_span().map(|span| si((span.end() - span.start()) as f64 / 1e9, "s"));
    let facts = [
        ("Host", features.hostname.clone()),
        ("CPU", features.cpu_description.clone().or(features.architecture.clone())),
        ("Kernel", features.os_release.clone()),
        ("Length", length),
    ];
    for (label, value) in facts {
        value.into_iter().for_each(|value| page.fact(label, value));
    }
    page
}
