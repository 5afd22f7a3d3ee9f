//! Makes a function's listing.

use std::cmp::Reverse;
use std::sync::Arc;

use hwtally_recording::timeline::{Location, ObjectKind};
use hwtally_symbols::disassembly::{Disassembler, Instruction, Reference};
use hwtally_symbols::{ElfAddress, FileOffset, Object, RuntimeAddress, SourceLine, instruction};
use rayon::prelude::*;

use super::listing::{Inlined, Listing, Place, Row, Target};
use super::sampled::SampledFunction;
use super::sources::{SourceFile, SourceFiles};
use crate::frames::Line;
use crate::inference::DataNames;
use crate::resolve::{Blame, Data};
use crate::symbols::Symbols;

/// Anything larger is a symbol with a wrong size.
const LARGEST_FUNCTION: u64 = 4 << 20;
const BATCH: usize = 64;
/// A name's cost grows with the function's variables, and an interpreter's loop has thousands. So
/// beyond this many instructions, only the accesses with most blame are named.
const LONGEST_NAMED_WHOLE: usize = 400;
const MOST_NAMED: usize = 24;

/// Makes listings, with as much in them as is wanted.
pub struct Annotator<'a> {
    /// The recording's names.
    pub symbols: &'a Symbols<'a>,
    /// How instructions are written.
    pub disassembler: Disassembler,
    /// Where the text of lines comes from, if it is wanted.
    pub sources: Option<Arc<SourceFiles>>,
    /// Whether to follow inlined calls and undo skid, which perf's layout has no place for.
    pub explains: bool,
}

/// The three addresses of one instruction, which relate those of any other in its function.
#[derive(Clone, Copy)]
struct Anchor {
    location: Location,
    elf: ElfAddress,
    shown: u64,
}

impl Anchor {
    fn location(self, shown: u64) -> Location {
        Location {
            offset: self.location.offset.wrapping_add(shown.wrapping_sub(self.shown)),
            ..self.location
        }
    }

    fn elf(self, shown: u64) -> ElfAddress {
        ElfAddress(self.elf.0.wrapping_add(shown.wrapping_sub(self.shown)))
    }

    fn shown(self, location: Location) -> u64 {
        self.shown.wrapping_add(location.offset.wrapping_sub(self.location.offset))
    }
}

impl<'a> Annotator<'a> {
    /// The listing of `function`. Naming the data of its accesses takes far longer than the rest.
    pub fn listing(&self, function: &SampledFunction, names_data: bool) -> Listing<'a> {
        let location = function.hits[0].location;
        let (elf, address) = self.symbols.elf_address(location).unzip();
        let address = address.unwrap_or(ElfAddress(location.offset));
        let ran_at = elf.and_then(|elf| elf.jitdump()?.runtime_address(FileOffset(address.0)));
        let anchor = Anchor { location, elf: address, shown: ran_at.map_or(address.0, |at| at.0) };
        let code = elf.ok_or_else(|| self.why_no_binary(location).to_owned());
        let (mut rows, why_no_code) = match code.and_then(|elf| self.rows(elf, anchor)) {
            Ok(rows) => (rows, None),
            Err(why) => (bare_rows(function, anchor), Some(why)),
        };
        let is_decoded = elf.is_some_and(|elf| instruction::is_supported(elf.architecture()));
        let has_skid = function.hits.iter().any(|hit| hit.is_late);
        let is_blamed = has_skid && self.explains && is_decoded && why_no_code.is_none();
        self.charge(&mut rows, function, anchor, is_blamed);
        if let Some(elf) = elf {
            self.place(&mut rows, elf, anchor);
        }
        if names_data {
            let mut names = DataNames::new(self.symbols);
            for row in worth_naming(&mut rows) {
                let at = Some(anchor.location(row.address));
                row.data = Data::Unnamed(location.object).name(self.symbols, &mut names, at);
            }
        }
        Listing {
            name: function.label(self.symbols),
            object: self.symbols.recording().timeline().object(location.object).name(),
            event: function.event,
            totals: function.totals,
            is_blamed,
            has_skid_left: has_skid && !is_blamed,
            files: self.files(&rows, anchor),
            rows,
            why_no_code,
        }
    }

    /// The listings of `functions`, in order. They are made in parallel, a batch at a time.
    pub fn listings(
        &'a self,
        functions: &'a [SampledFunction],
        names_data: impl Fn(&SampledFunction) -> bool + Sync,
    ) -> impl Iterator<Item = Listing<'a>> {
        functions.chunks(BATCH).flat_map(move |batch| {
            batch.par_iter().map(|it| self.listing(it, names_data(it))).collect::<Vec<_>>()
        })
    }

    fn why_no_binary(&self, within: Location) -> &'static str {
        match self.symbols.recording().timeline().object(within.object).kind {
            ObjectKind::Kernel => "it needs the kernel's image; give that with --vmlinux FILE",
            ObjectKind::Jit(_) => {
                "it was generated at run time, and its runtime wrote no jitdump with a copy of it"
            }
            ObjectKind::File => {
                "its binary is missing or has changed; give the recorded one with --symfs DIR"
            }
            _ => "no file holds its code",
        }
    }

    fn rows(&self, elf: &'a Object, anchor: Anchor) -> Result<Vec<Row<'a>>, String> {
        let range =
            elf.function_range(anchor.elf).filter(|it| it.end.0 - it.start.0 <= LARGEST_FUNCTION);
        let range = range.ok_or("neither a symbol nor an unwinding table gives its bounds")?;
        let code = elf.bytes_at(range.start, range.end.0 - range.start.0);
        let code = code.ok_or("the file that names it does not hold its code")?;
        let start = anchor.shown.wrapping_sub(anchor.elf.0.wrapping_sub(range.start.0));
        let instructions = self.disassembler.run(elf.architecture(), ElfAddress(start), code);
        let instructions = instructions.map_err(|error| error.to_string())?;
        let addresses = Vec::from_iter(instructions.iter().map(|it| it.address));
        if addresses.first() != Some(&ElfAddress(start)) || !addresses.is_sorted() {
            return Err("it has no whole instruction".to_owned());
        }
        let rows = instructions.into_iter().map(|it| {
            let Instruction { address: ElfAddress(address), size, mnemonic, operands, reference } =
                it;
            let from = (address - start) as usize;
            let bytes = code.get(from..from.saturating_add(size)).unwrap_or_default();
            let target = reference.map(|reference| self.target(elf, &addresses, reference));
            Row { address, bytes, mnemonic, operands, target, ..Row::default() }
        });
        Ok(rows.collect())
    }

    fn target(&self, elf: &Object, rows: &[ElfAddress], reference: Reference) -> Target {
        let (Reference::Jump(to) | Reference::Call(to) | Reference::Data(to)) = reference;
        let row = rows.binary_search(&to).ok().filter(|_| reference == Reference::Jump(to));
        let symbol = || {
            let within = match elf.jitdump() {
                Some(dump) => ElfAddress(dump.locate(RuntimeAddress(to.0), None)?.0),
                None => to,
            };
            let symbol = elf.symbol(elf.symbol_at(within)?);
            Some((self.symbols.spelled(&symbol.name), within.0 - symbol.start.0))
        };
        let symbol = row.is_none().then(symbol).flatten();
        Target { address: to.0, is_code: reference != Reference::Data(to), row, symbol }
    }

    /// A sample within an instruction, as after a jump over a prefix, counts for that instruction.
    fn charge(
        &self,
        rows: &mut [Row],
        function: &SampledFunction,
        anchor: Anchor,
        is_blamed: bool,
    ) {
        let mut blame = Blame::new(self.symbols);
        for hit in &function.hits {
            let blamed =
                if is_blamed && hit.is_late { blame.of(hit.location) } else { hit.location };
            let [landed, blamed] = [hit.location, blamed].map(|location| {
                rows.partition_point(|row| row.address <= anchor.shown(location)).saturating_sub(1)
            });
            rows[landed].costs.landed += hit.totals;
            rows[blamed].costs.blamed += hit.totals;
        }
    }

    fn place(&self, rows: &mut [Row], elf: &Object, anchor: Anchor) {
        let (mut previous, mut place) = (Vec::new(), Arc::default());
        for row in rows {
            let address = anchor.elf(row.address);
            let frames = match self.explains {
                true => elf.frames_at(address),
                false => vec![hwtally_symbols::Frame {
                    function: None,
                    source: elf.source_line(address),
                }],
            };
            if frames != previous {
                let inlined = frames.windows(2).map(|pair| Inlined {
                    function: self.symbols.spelled(pair[0].function.as_deref().unwrap_or("?")),
                    call: line(pair[1].source),
                });
                let line = line(frames.first().and_then(|frame| frame.source));
                (place, previous) = (Arc::new(Place { line, inlined: inlined.collect() }), frames);
            }
            row.place = Arc::clone(&place);
        }
    }

    fn files(&self, rows: &[Row], anchor: Anchor) -> Vec<Arc<SourceFile>> {
        let Some(sources) = &self.sources else { return Vec::new() };
        let mut files = Vec::<Arc<SourceFile>>::new();
        for row in rows {
            let outermost = row.place.inlined.last().and_then(|inlined| inlined.call.as_ref());
            for Line { path, .. } in row.place.line.iter().chain(outermost) {
                if files.iter().all(|file| file.path != *path) {
                    files.push(sources.at(self.symbols, anchor.location(row.address), path));
                }
            }
        }
        files
    }
}

/// Compilers give line 0 to code that belongs to no one line.
fn line(source: Option<SourceLine>) -> Option<Line> {
    source.filter(|it| it.line > 0).map(|it| Line { path: it.file.into(), number: it.line })
}

fn bare_rows<'a>(function: &SampledFunction, anchor: Anchor) -> Vec<Row<'a>> {
    let same = function.hits.chunk_by(|one, next| one.location == next.location);
    same.map(|hits| Row { address: anchor.shown(hits[0].location), ..Row::default() }).collect()
}

fn worth_naming<'r, 'a>(rows: &'r mut [Row<'a>]) -> Vec<&'r mut Row<'a>> {
    let is_long = rows.len() > LONGEST_NAMED_WHOLE;
    let mut accesses = Vec::from_iter(rows.iter_mut().filter(|row| may_access_data(row)));
    if is_long {
        accesses.retain(|row| row.costs.blamed.samples > 0);
        accesses.sort_by_key(|row| Reverse(row.costs.blamed.cost));
        accesses.truncate(MOST_NAMED);
    }
    accesses
}

/// Pushes and pops have no operand in memory, and the slots that they use have no name.
fn may_access_data(row: &Row) -> bool {
    row.operands.contains(['(', '[', ':'])
}
