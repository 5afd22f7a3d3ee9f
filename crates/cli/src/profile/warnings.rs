//! Why a report is empty, or lacks something that was asked for.

use hwtally_analysis::inference::Addresses;
use hwtally_analysis::profile::{Profile, SortKey};
use hwtally_analysis::samples::Samples;
use hwtally_format::attr::SampleType;
use hwtally_recording::Recording;
use hwtally_view::profile::{Graphs, Settings};

use super::flags::Flags;

fn empty(recording: &Recording) -> String {
    match recording.sampled_events().next() {
        None => {
            "the recording has no samples; record processes that are busy, or raise -F".to_owned()
        }
        Some(_) => "no sample is inside --time and --cpu".to_owned(),
    }
}

pub(super) fn of_samples(samples: &Samples) -> Vec<String> {
    let mut warnings = samples.quality.warnings();
    match (samples.visited, samples.hidden) {
        (0, 0) => warnings.push(empty(samples.symbols.recording())),
        (0, _) => warnings.push("no sample passes the filters".to_owned()),
        _ => {}
    }
    warnings
}

pub(super) fn of_profile(flags: &Flags, settings: &Settings, profile: &Profile) -> Vec<String> {
    let (recording, keys) = (profile.symbols().recording(), &settings.options.keys);
    if profile.events().next().is_none() {
        return vec![empty(recording)];
    }
    let mut warnings = profile.stack_quality().warnings();
    if keys.contains(&SortKey::Symbol) {
        warnings.extend(profile.naming_advice());
    }
    let is_inferred = |key: &SortKey| {
        key.field() == SampleType::ADDR && Addresses::of(recording) == Addresses::Inferred
    };
    let asked = keys.iter().filter(|key| flags.names_keys() && !is_inferred(key));
    warnings.extend(asked.filter_map(|key| lacking(recording, *key)));
    if keys.iter().any(is_inferred) {
        warnings.push("data addresses are inferred from the sampled registers".to_owned());
    }
    let wants_stacks = flags.children || settings.graphs == Graphs::ByRow;
    if wants_stacks && !recording.has_fields(SampleType::CALLCHAIN) {
        warnings.push(
            "the samples have no call stacks; record with -g or --call-graph dwarf".to_owned(),
        );
    }
    warnings
}

fn lacking(recording: &Recording, key: SortKey) -> Option<String> {
    let flag = match key.field() {
        SampleType::TIME => "-T",
        SampleType::CALLCHAIN => "-g",
        SampleType::CPU => "--sample-cpu",
        SampleType::WEIGHT if recording.has_fields(SampleType::WEIGHT_STRUCT) => return None,
        SampleType::WEIGHT | SampleType::WEIGHT_STRUCT => "-W",
        SampleType::ADDR | SampleType::DATA_SRC => "-d",
        SampleType::PHYS_ADDR => "--phys-data",
        SampleType::DATA_PAGE_SIZE => "--data-page-size",
        SampleType::CODE_PAGE_SIZE => "--code-page-size",
        _ => return None,
    };
    let message =
        || format!("the samples have nothing to sort by `{}`; record with {flag}", key.name());
    (!recording.has_fields(key.field())).then(message)
}
