//! A firmware's sample buffer, through `import` and back out of the recording.

#![no_main]

use std::io::Cursor;
use std::path::Path;

use hwtally_buffer::{checksum, text};
use hwtally_format::write::Writer;
use hwtally_import::{Dump, Images};
use hwtally_recording::{Options, Recording};

const ELF: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/import/tests/fixtures/firmware.elf");

thread_local!(static IMAGES: Images = Images::open(Path::new(ELF)).unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // A mutated line would fail its checksum, so the input is also taken as lines that pass.
    let line = |fields: &[u8]| {
        let checked = fields.iter().copied().chain(checksum(fields).to_le_bytes());
        text::PREFIX.to_owned()
            + &checked.map(|byte| format!("{byte:02x}")).collect::<String>()
            + "\n"
    };
    let log: String = bytes.chunks(41).map(line).collect();
    for input in [bytes, log.as_bytes()] {
        let mut dump = Dump::default();
        let Ok(()) = dump.add(Path::new("dump"), input) else { continue };
        let Ok(imported) = IMAGES.with(|images| hwtally_import::import(&dump, images)) else {
            continue;
        };
        let mut writer = Writer::file(Cursor::default(), &imported.description).unwrap();
        imported.write(&mut writer).unwrap();
        let recording = Recording::from_bytes(writer.into_inner().into_inner(), Options::default());
        let read_back = recording.unwrap().statistics().samples.clone();
        assert!(
            imported.summary.samples.iter().zip(read_back).all(|(it, read)| it.samples == read)
        );
    }
});
