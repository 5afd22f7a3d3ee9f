//! Packs a recording with the files that it needs.

use std::collections::BTreeMap;
use std::io::{self, Write};

use hwtally_analysis::Symbols;

use super::layout::{self, FORMAT, MANIFEST};
use crate::sampled::sampled_objects;

/// What went into a bundle besides the recording.
#[derive(Clone, Copy, Debug)]
pub struct Contents {
    /// How many binaries, debug files and maps.
    pub files: usize,
    /// Their size before compression.
    pub bytes: u64,
}

/// Writes the bundle of the recording of `symbols`, whose warnings then say what it lacks.
pub fn write(symbols: &Symbols, out: impl Write) -> io::Result<Contents> {
    let recording = symbols.recording();
    let (mut manifest, mut builds) = (format!("{FORMAT}\n"), BTreeMap::new());
    for id in sampled_objects(recording) {
        let (object, files) = (recording.timeline().object(id), symbols.files(id));
        let needs_id = object.build_id.is_none() && !object.path.contains(['\r', '\n']);
        if let Some(own) = files.first().filter(|_| needs_id) {
            manifest += &format!("{} {} {}\n", own.id, object.inode.unwrap_or(0), object.path);
        }
        builds.extend(files.into_iter().map(|it| (layout::build_file(&it.id, it.artifact), it)));
    }

    let mut compressed = zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
    compressed.include_checksum(true)?;
    let mut archive = tar::Builder::new(compressed);
    let mut add = |name: &str, content: &[u8]| {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o600);
        archive.append_data(&mut header, name, content)
    };
    add(MANIFEST, manifest.as_bytes())?;
    let numbers = [None].into_iter().chain((0..=u16::MAX).map(Some));
    for (content, number) in recording.stored_files().zip(numbers) {
        add(&layout::recording_file(number), content)?;
    }
    builds.iter().try_for_each(|(name, file)| add(name, file.content()))?;
    archive.into_inner()?.finish()?;
    let bytes = builds.values().map(|file| file.content().len() as u64).sum();
    Ok(Contents { files: builds.len(), bytes })
}
