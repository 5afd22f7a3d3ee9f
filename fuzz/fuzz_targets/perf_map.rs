//! A runtime's `/tmp/perf-PID.map`.

#![no_main]

use hwtally_symbols::PerfMap;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let map = PerfMap::parse(text);
    for symbol in map.symbols().iter() {
        let found = map.symbols().symbol_at(symbol.start).map(|id| map.symbols().symbol(id));
        assert_eq!(found, Some(symbol));
    }
});
