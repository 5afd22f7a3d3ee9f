//! The least that any report must do, for `cargo xtask bench` to compare with: one thread walks a
//! plain file and counts the samples at each address.

use std::fs::File;
use std::io::Write;

use hashbrown::HashMap;
use hwtally_format::read::Header;
use hwtally_format::record::{Record, RecordKind};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let file = File::open(std::env::args_os().nth(1).ok_or("usage: floor FILE")?)?;
    #[expect(unsafe_code, reason = "a memory map")]
    // SAFETY: the benchmark does not change its inputs while they are read.
    let bytes = unsafe { memmap2::Mmap::map(&file) }?;
    let header = Header::parse(&bytes)?;
    let (mut rest, mut counts) = (&bytes[header.data], HashMap::<Option<u64>, u64>::new());
    while let Some(record) = Record::parse(rest, header.order) {
        if record.kind == RecordKind::SAMPLE {
            *counts.entry(header.order.u64(record.body, 0)).or_default() += 1;
        }
        rest = &rest[record.size()..];
    }
    Ok(writeln!(std::io::stdout(), "{} addresses", counts.len())?)
}
