//! A unit's line program, run once into a table that can be searched.

use std::ops::Range;
use std::path::PathBuf;

use gimli::{FileEntry, LineProgramHeader, UnitRef};

use crate::bytes::Reader;
use crate::ranges::RangeMap;
use crate::source::{Checksum, SourceLine};

struct Row {
    address: u64,
    file: u32,
    line: u32,
}

pub(super) struct LineTable {
    /// By DWARF's file number.
    files: Vec<Option<String>>,
    /// Likewise. It is empty if the compiler gave none.
    checksums: Vec<Option<Checksum>>,
    rows: Vec<Row>,
    /// The rows of each contiguous run of instructions.
    sequences: RangeMap<Range<usize>>,
}

impl LineTable {
    /// `live` gives a range of code back unless the linker discarded it.
    pub(super) fn read(
        unit: UnitRef<'_, Reader<'_>>,
        live: impl Fn(gimli::Range) -> Option<Range<u64>>,
    ) -> Self {
        let (mut files, mut rows, mut sequences) = (Vec::new(), Vec::<Row>::new(), Vec::new());
        let mut checksums = Vec::new();
        if let Some(mut program) = unit.line_program.clone().map(|program| program.rows()) {
            let mut first = 0;
            while let Ok(Some((_, row))) = program.next_row() {
                let address = row.address();
                if row.end_sequence() {
                    let begin = rows.get(first).map_or(address, |row| row.address);
                    match live(gimli::Range { begin, end: address }) {
                        Some(code) => sequences.push((code, first..rows.len())),
                        None => rows.truncate(first),
                    }
                    first = rows.len();
                    continue;
                }
                // Of several rows for one address, the last describes the instruction.
                if rows.len() > first {
                    rows.pop_if(|last| last.address == address);
                }
                let file = u32::try_from(row.file_index()).unwrap_or(u32::MAX);
                rows.push(Row { address, file, line: narrow(row.line().map_or(0, u64::from)) });
            }
            let header = program.header();
            let numbers = 0..=header.file_names().len() as u64;
            if header.file_has_md5() {
                let md5 = |number| Some(*header.file(number)?.md5()).filter(|md5| *md5 != [0; 16]);
                checksums.extend(numbers.clone().map(|number| md5(number).map(Checksum)));
            }
            files.extend(numbers.map(|number| path(unit, header, header.file(number)?)));
        }
        Self { files, checksums, rows, sequences: sequences.into_iter().collect() }
    }

    pub(super) fn at(&self, address: u64) -> Option<SourceLine<'_>> {
        let rows = &self.rows[self.sequences.at(address).next()?.clone()];
        let row = &rows[rows.partition_point(|row| row.address <= address).checked_sub(1)?];
        self.line(row.file.into(), row.line.into())
    }

    pub(super) fn checksum(&self, path: &str) -> Option<Checksum> {
        let files = self.files.iter().zip(&self.checksums);
        files.filter(|(file, _)| file.as_deref() == Some(path)).find_map(|(_, checksum)| *checksum)
    }

    pub(super) fn line(&self, file: u64, line: u64) -> Option<SourceLine<'_>> {
        let file = self.files.get(usize::try_from(file).ok()?)?.as_deref()?;
        Some(SourceLine { file, line: narrow(line) })
    }
}

fn narrow(line: u64) -> u32 {
    u32::try_from(line).unwrap_or(0)
}

fn path<'a>(
    unit: UnitRef<'_, Reader<'a>>,
    header: &LineProgramHeader<Reader<'a>>,
    file: &FileEntry<Reader<'a>>,
) -> Option<String> {
    // Folder 0 is the compilation folder itself.
    let folder = file.directory(header).filter(|_| file.directory_index() != 0);
    let folder = folder.and_then(|folder| unit.attr_string(folder).ok());
    let parts = [unit.comp_dir, folder, Some(unit.attr_string(file.path_name()).ok()?)];
    let path: PathBuf =
        parts.iter().flatten().map(|part| part.to_string_lossy().into_owned()).collect();
    path.into_os_string().into_string().ok()
}
