//! Joins a function's instructions with their samples, their lines and their data.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::sync::Arc;

use hwtally_recording::timeline::{Location, ObjectKind};
use hwtally_symbols::disassembly::{Disassembler, Instruction, Reference};
use hwtally_symbols::{ElfAddress, Object, SourceLine};
use rayon::prelude::*;

use super::sampled::SampledFunction;
use super::sources::{SourceFile, SourceFiles};
use crate::frames::Line;
use crate::inference::DataNames;
use crate::profile::Totals;
use crate::resolve::{Blame, Data};
use crate::symbols::Symbols;

/// Anything larger is a symbol with a wrong size.
const LARGEST_FUNCTION: u64 = 4 << 20;
const BATCH: usize = 64;

/// What an instruction or a line cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Costs {
    /// The samples that name it, which is what perf shows.
    pub landed: Totals,
    /// The samples that waited for it. That is inferred, unless they are precise.
    pub blamed: Totals,
}

impl AddAssign for Costs {
    fn add_assign(&mut self, other: Self) {
        self.landed += other.landed;
        self.blamed += other.blamed;
    }
}

/// A function that was inlined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inlined {
    /// Its demangled name.
    pub function: String,
    /// Where it is called.
    pub call: Option<Line>,
}

/// Where in the source an instruction comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The innermost line.
    pub line: Option<Line>,
    /// The inlined calls that lead there, innermost first.
    pub inlined: Vec<Inlined>,
}

/// An address that an instruction names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// The address, in the binary.
    pub address: u64,
    /// Whether it is jumped to or called, rather than data.
    pub is_code: bool,
    /// Its row, if it is jumped to within the function.
    pub row: Option<usize>,
    /// The symbol that holds it, and the offset in that. A row has none.
    pub symbol: Option<(String, u64)>,
}

/// One instruction.
#[derive(Clone, Debug, Default)]
pub struct Row<'a> {
    /// Its address in the binary, as objdump gives it.
    pub address: u64,
    /// Its encoding. Like its text, that is empty if the code cannot be read.
    pub bytes: &'a [u8],
    /// With any prefixes.
    pub mnemonic: String,
    /// The rest of its text.
    pub operands: String,
    /// What it jumps to, calls or addresses.
    pub target: Option<Target>,
    /// Its samples.
    pub costs: Costs,
    /// Neighbours that come from one place share it.
    pub place: Arc<Place>,
    /// The variable or the member that it accesses: `Order.price`.
    pub data: Option<String>,
}

impl Row<'_> {
    /// The mnemonic and the operands, if the code could be read.
    pub fn text(&self) -> Option<String> {
        let gap = if self.operands.is_empty() { "" } else { " " };
        (!self.mnemonic.is_empty()).then(|| format!("{}{gap}{}", self.mnemonic, self.operands))
    }
}

/// A line's instructions together.
#[derive(Clone, Debug)]
pub struct LineCost {
    /// The line.
    pub line: Line,
    /// The sum of its instructions'.
    pub costs: Costs,
    /// The row of the one that has most blame.
    pub hottest: usize,
}

/// A function, instruction by instruction.
#[derive(Clone, Debug)]
pub struct Listing<'a> {
    /// Its demangled name, or its address.
    pub name: String,
    /// The short name of its binary.
    pub object: String,
    /// Its event's index.
    pub event: usize,
    /// The sum of its samples.
    pub totals: Totals,
    /// Whether samples had skid, and were moved to the instructions that they waited for.
    pub is_blamed: bool,
    /// Whether samples had skid that could not be undone.
    pub has_skid_left: bool,
    /// In the order of their addresses.
    pub rows: Vec<Row<'a>>,
    /// Why there is no code. The rows are then only the addresses that have samples.
    pub why_no_code: Option<String>,
    /// The files of its lines, if source was asked for.
    pub files: Vec<Arc<SourceFile>>,
}

impl Listing<'_> {
    /// The text of a line. It may hold anything.
    pub fn source(&self, line: &Line) -> Option<&str> {
        self.files.iter().find(|file| file.path == line.path)?.line(line.number)
    }

    /// The lines that have samples, with most blame first.
    pub fn lines(&self) -> Vec<LineCost> {
        let mut lines = BTreeMap::<&Line, LineCost>::new();
        for (at, row) in
            self.rows.iter().enumerate().filter(|(_, row)| row.costs != Costs::default())
        {
            let Some(line) = &row.place.line else { continue };
            let new = || LineCost { line: line.clone(), costs: Costs::default(), hottest: at };
            let sum = lines.entry(line).or_insert_with(new);
            sum.costs += row.costs;
            if row.costs.blamed.cost > self.rows[sum.hottest].costs.blamed.cost {
                sum.hottest = at;
            }
        }
        let mut lines = Vec::from_iter(lines.into_values());
        lines.sort_by_key(|line| Reverse((line.costs.blamed.cost, line.costs.landed.cost)));
        lines
    }
}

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

/// A function's code in its binary.
struct Code<'a> {
    elf: &'a Object,
    start: u64,
    bytes: &'a [u8],
    instructions: Vec<Instruction>,
}

impl<'a> Annotator<'a> {
    /// The listing of `function`. Naming the data of its accesses takes far longer than the rest.
    pub fn listing(&self, function: &SampledFunction, names_data: bool) -> Listing<'a> {
        let first = function.hits[0].location;
        let binary = self.symbols.elf_address(first);
        let shift = binary.map_or(0, |(_, address)| first.offset.wrapping_sub(address.0));
        let location = |address: u64| Location { offset: address.wrapping_add(shift), ..first };
        let (mut rows, why_no_code) = match self.code(first) {
            Ok(code) => (self.rows(code), None),
            Err(why) => (bare_rows(function, shift), Some(why)),
        };
        let is_decoded = binary
            .is_some_and(|(elf, _)| hwtally_symbols::instruction::is_supported(elf.architecture()));
        let has_skid = function.hits.iter().any(|hit| hit.is_late);
        let is_blamed = has_skid && self.explains && is_decoded && why_no_code.is_none();
        self.charge(&mut rows, function, shift, is_blamed);
        if let Some((elf, _)) = binary {
            self.place(&mut rows, elf);
        }
        if names_data {
            let mut names = DataNames::new(self.symbols);
            for row in rows.iter_mut().filter(|row| may_access_data(row)) {
                let at = Some(location(row.address));
                row.data = Data::Unnamed(first.object).name(self.symbols, &mut names, at);
            }
        }
        Listing {
            name: function.label(self.symbols),
            object: self.symbols.recording().timeline().object(first.object).name(),
            event: function.event,
            totals: function.totals,
            is_blamed,
            has_skid_left: has_skid && !is_blamed,
            files: self.files(&rows, location),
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

    fn code(&self, within: Location) -> Result<Code<'a>, String> {
        let (elf, address) =
            self.symbols.elf_address(within).ok_or_else(|| self.why_no_binary(within))?;
        let range =
            elf.function_range(address).filter(|it| it.end.0 - it.start.0 <= LARGEST_FUNCTION);
        let range = range.ok_or("neither a symbol nor an unwinding table gives its bounds")?;
        let bytes = elf.bytes_at(range.start, range.end.0 - range.start.0);
        let bytes = bytes.ok_or("the file that names it does not hold its code")?;
        let instructions = self.disassembler.run(elf.architecture(), range.start, bytes);
        let instructions = instructions.map_err(|error| error.to_string())?;
        if instructions.first().is_none_or(|first| first.address != range.start) {
            return Err("it has no whole instruction".to_owned());
        }
        Ok(Code { elf, start: range.start.0, bytes, instructions })
    }

    fn why_no_binary(&self, within: Location) -> &'static str {
        match self.symbols.recording().timeline().object(within.object).kind {
            ObjectKind::Kernel => "it needs the kernel's image; give that with --vmlinux FILE",
            ObjectKind::Jit(_) => {
                "it was generated at run time, and no jitdump holds a copy; start the program with `hwtally run`"
            }
            ObjectKind::File => {
                "its binary is missing or has changed; give the recorded one with --symfs DIR"
            }
            _ => "no file holds its code",
        }
    }

    fn rows(&self, Code { elf, start, bytes, instructions }: Code<'a>) -> Vec<Row<'a>> {
        let addresses = Vec::from_iter(instructions.iter().map(|it| it.address));
        let target = |reference| {
            let (Reference::Jump(to) | Reference::Call(to) | Reference::Data(to)) = reference;
            let row =
                addresses.binary_search(&to).ok().filter(|_| reference == Reference::Jump(to));
            // A jitdump has each function at another address than the one that it ran at.
            let id =
                (row.is_none() && elf.jitdump().is_none()).then(|| elf.symbol_at(to)).flatten();
            let symbol = id.map(|id| elf.symbol(id));
            let symbol = symbol.map(|it| (self.symbols.spelled(&it.name), to.0 - it.start.0));
            Target { address: to.0, is_code: reference != Reference::Data(to), row, symbol }
        };
        let rows = instructions.into_iter().map(
            |Instruction { address, size, mnemonic, operands, reference }| {
                let from = address.0.wrapping_sub(start) as usize;
                let bytes = bytes.get(from..from.saturating_add(size)).unwrap_or_default();
                let target = reference.map(target);
                Row { address: address.0, bytes, mnemonic, operands, target, ..Row::default() }
            },
        );
        rows.collect()
    }

    /// A sample within an instruction, as after a jump over a prefix, counts for that instruction.
    fn charge(&self, rows: &mut [Row], function: &SampledFunction, shift: u64, is_blamed: bool) {
        let mut blame = Blame::new(self.symbols);
        for hit in &function.hits {
            let blamed =
                if is_blamed && hit.is_late { blame.of(hit.location) } else { hit.location };
            let [landed, blamed] = [hit.location, blamed].map(|Location { offset, .. }| {
                rows.partition_point(|row| row.address <= offset.wrapping_sub(shift))
                    .saturating_sub(1)
            });
            rows[landed].costs.landed += hit.totals;
            rows[blamed].costs.blamed += hit.totals;
        }
    }

    fn place(&self, rows: &mut [Row], elf: &Object) {
        let (mut previous, mut place) = (Vec::new(), Arc::default());
        for row in rows {
            let address = ElfAddress(row.address);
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

    fn files(&self, rows: &[Row], location: impl Fn(u64) -> Location) -> Vec<Arc<SourceFile>> {
        let Some(sources) = &self.sources else { return Vec::new() };
        let mut files = Vec::<Arc<SourceFile>>::new();
        for row in rows {
            let outermost = row.place.inlined.last().and_then(|inlined| inlined.call.as_ref());
            for Line { path, .. } in row.place.line.iter().chain(outermost) {
                if files.iter().all(|file| file.path != *path) {
                    files.push(sources.at(self.symbols, location(row.address), path));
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

fn bare_rows<'a>(function: &SampledFunction, shift: u64) -> Vec<Row<'a>> {
    let same = function.hits.chunk_by(|one, next| one.location == next.location);
    same.map(|hits| Row { address: hits[0].location.offset.wrapping_sub(shift), ..Row::default() })
        .collect()
}

/// Pushes and pops have no operand in memory, and the slots that they use have no name.
fn may_access_data(row: &Row) -> bool {
    row.operands.contains(['(', '[', ':'])
}
