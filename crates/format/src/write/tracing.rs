//! Tracing data: the tracefs files that explain a tracepoint sample's raw bytes.

use std::collections::BTreeMap;

use super::put::Put;

/// Copies of files from tracefs.
#[derive(Clone, Debug, Default)]
pub struct TracingData {
    /// The machine's page size.
    pub page_size: u32,
    /// `events/header_page`.
    pub header_page: Vec<u8>,
    /// `events/header_event`.
    pub header_event: Vec<u8>,
    /// Each `events/SYSTEM/*/format` in use, by system.
    pub formats: BTreeMap<String, Vec<Vec<u8>>>,
    /// `printk_formats`, which names the kernel's constant strings.
    pub printk_formats: Vec<u8>,
}

impl TracingData {
    pub(super) fn encode(&self) -> Vec<u8> {
        let mut out = b"\x17\x08\x44tracing0.6\0".to_vec();
        out.bytes(&[u8::from(cfg!(target_endian = "big")), size_of::<usize>() as u8]);
        out.u32(self.page_size);
        put_file(out.bytes(b"header_page\0"), &self.header_page);
        put_file(out.bytes(b"header_event\0"), &self.header_event);

        // The ftrace system comes first, and has no name.
        let (ftrace, others): (Vec<_>, Vec<_>) =
            self.formats.iter().partition(|(system, _)| *system == "ftrace");
        put_files(&mut out, ftrace.first().map_or(&[], |(_, formats)| formats));
        out.count(others.len());
        for (system, formats) in others {
            put_files(out.terminated(system.as_bytes(), 1), formats);
        }

        // kallsyms and the saved command lines stay empty: the recording's own records have them.
        out.count(0).count(self.printk_formats.len()).bytes(&self.printk_formats).u64(0);
        out
    }
}

fn put_file(out: &mut Vec<u8>, content: &[u8]) {
    out.u64(content.len() as u64).bytes(content);
}

fn put_files(out: &mut Vec<u8>, files: &[Vec<u8>]) {
    out.count(files.len());
    files.iter().for_each(|content| put_file(out, content));
}
