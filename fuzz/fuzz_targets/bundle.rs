//! The archive inside a bundle.

#![no_main]

use hwtally_archive::bundle::Bundle;

libfuzzer_sys::fuzz_target!(|archive: &[u8]| {
    let packed = zstd::encode_all(archive, 1).expect("it writes to memory");
    let _ = Bundle::unpack(&packed[..], packed.len() as u64);
});
