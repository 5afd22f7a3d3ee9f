//! An ELF file or a jitdump: symbols, MiniDebugInfo, DWARF, Go's table and unwinding rules.

#![no_main]

use hwtally_symbols::{FileOffset, Object, RuntimeAddress, Search, Unwinder, UserRegisters};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(object) = Object::from_bytes(&Search::recorded_paths_only(), bytes.to_vec()) else {
        return;
    };
    let step = object.symbols().len() / 32 + 1;
    for symbol in object.symbols().iter().step_by(step) {
        let address = symbol.start.0.wrapping_add(symbol.size / 2);
        object.frames_at(address.into());
        object.function_range(address.into());
        object.data_at(address.into());
        object.link_register_is_caller(address.into());
        if let Some(dump) = object.jitdump() {
            dump.locate(address.into(), Some(address));
            dump.locate(address.into(), None);
        }
        if let Some(mut unwinder) = Unwinder::new(object.architecture()) {
            let registers = UserRegisters { mask: u64::MAX, values: &[address; 64] };
            let locate = |RuntimeAddress(at)| Some((&object, FileOffset(at % bytes.len() as u64)));
            unwinder.unwind(registers, &bytes[..bytes.len().min(512)], locate, &mut Vec::new());
        }
    }
});
