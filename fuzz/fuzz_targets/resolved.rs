//! The accesses that a resolved sample stores, and the marks on it.

#![no_main]

use std::num::NonZeroUsize;

use hwtally_analysis::inference::Inference;
use hwtally_analysis::{Symbols, sharing};
use hwtally_format::attr::{Attr, AttrFlags, SampleType, kind};
use hwtally_format::write::{Description, Event, Records, SampleFields};
use hwtally_recording::{Options, Recording};
use hwtally_symbols::Search;

libfuzzer_sys::fuzz_target!(|samples: Vec<(u16, &[u8])>| {
    use SampleType as S;
    let raw = Attr {
        kind: kind::SOFTWARE,
        sample_period: 500_000,
        sample_type: S::IP | S::TID | S::TIME | S::CPU | S::REGS_USER | S::STACK_USER,
        sample_regs_user: 0xff_0fff,
        flags: AttrFlags::SAMPLE_ID_ALL,
        ..Attr::default()
    };
    let attr = raw.once_resolved().expect("it copies the stack");
    let mut records = Records::new(&attr, 1);
    for (number, (misc, raw)) in (0u32..).zip(samples) {
        records.task(1, 1 + number % 2).cpu(number % 2).time(250_000 * u64::from(number));
        records.sample(&SampleFields { misc, raw, ..SampleFields::default() });
    }
    let description = Description::new("x86_64", vec![Event::new("cpu-clock", attr, 1)]);
    let file = description.to_file(records.as_bytes()).expect("memory takes it");
    let options = Options { threads: NonZeroUsize::MIN, ..Options::default() };
    let Ok(recording) = Recording::from_bytes(file, options) else { return };
    let symbols = Symbols::new(&recording, Search::recorded_paths_only());
    let Ok(inference) = Inference::new(&symbols) else { return };
    recording.fold(
        || (),
        |(), sample| {
            let mut blamed = None;
            inference
                .accesses(sample, |access| blamed = blamed.or(access.blamed.then_some(access)));
            assert_eq!(blamed, inference.blamed(sample).ok());
        },
    );
    let _ = sharing::analyse(&symbols, sharing::Options::default());
});
