//! A time conversion record's body, and then SPE packets.

#![no_main]

use hwtally_format::bytes::ByteOrder;
use hwtally_format::record::{Record, RecordKind};
use hwtally_format::spe::{Decoder, Stamp};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((body, payload)) = bytes.split_at_checked(48) else { return };
    let record = |kind| Record { kind, misc: 0, body, payload, order: ByteOrder::Little };
    for midr in [None, Some("0x410fd0c0"), Some("0xc00fac30")] {
        let mut decoder = Decoder::new(midr);
        decoder.observe(&record(RecordKind::TIME_CONV), Stamp::default());
        decoder.observe(&record(RecordKind::AUXTRACE_INFO), Stamp::default());
        decoder
            .decode(&record(RecordKind::AUXTRACE), |sample| drop(sample.data_source.level_text()));
    }
});
