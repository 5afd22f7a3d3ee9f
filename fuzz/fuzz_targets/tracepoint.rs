//! A tracefs `format` file, a NUL, and a sample's raw data.

#![no_main]

use hwtally_format::bytes::{ByteOrder, text};
use hwtally_format::tracepoint::{Format, Tracepoints};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    Tracepoints::parse(bytes);
    let raw = bytes.splitn(2, |byte| *byte == 0).last().unwrap_or_default();
    for (order, long_size) in [(ByteOrder::Little, 8), (ByteOrder::Big, 4)] {
        if let Some((_, format)) = Format::parse("system", &text(bytes), order, long_size) {
            format.print(raw, &|address| Some(("symbol".to_owned(), address)));
        }
    }
});
