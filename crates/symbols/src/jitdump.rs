//! The `jit-PID.dump` files in which runtimes log the code that they generate, with its time,
//! lines and unwinding data. Linux's `jitdump-specification.txt` gives the format.
//!
//! A dump holds a copy of each function, so it is treated as a binary whose addresses are its
//! file offsets. Those stay distinct when the runtime reuses memory. It is parsed here, rather
//! than by a streaming reader, so that the code and names can stay in the mapped file.

use std::ops::Range;

use gimli::{Reader as _, RunTimeEndian, UnwindContext};
use hashbrown::HashMap;
use object::{Endianness, elf};

use crate::address::{FileOffset, RuntimeAddress};
use crate::architecture::Architecture;
use crate::bytes::{Bytes, Reader};
use crate::cfi::{Abi, Rule, rule_in_lone_function};
use crate::elf::Elf;
use crate::ranges::RangeMap;
use crate::source::SourceLine;
use crate::table::{Binding, Entry, Name, Names, SymbolKind};

const CODE_LOAD: u32 = 0;
const CODE_MOVE: u32 = 1;
const DEBUG_INFO: u32 = 2;
const UNWINDING_INFO: u32 = 4;
const RECORD_HEADER_SIZE: usize = 16;
const FLAG_ARCH_TIMESTAMP: u64 = 1;
/// V8 fills the header's reserved field with this.
const V8_PADDING: u32 = 0xdead_beef;
/// V8 adds this to the addresses of lines: it is where `perf inject` puts the code in a file.
const V8_LINE_BIAS: u64 = 0x40;
/// What lies beyond this in a dump is not read.
const MAX_BYTES: usize = u32::MAX as usize;

struct Header {
    endian: RunTimeEndian,
    size: usize,
    architecture: Architecture,
    line_bias: u64,
    has_monotonic_times: bool,
}

impl Header {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let endian = match bytes.first_chunk()? {
            b"DTiJ" => RunTimeEndian::Little,
            b"JiTD" => RunTimeEndian::Big,
            _ => return None,
        };
        let mut input = Reader::new(bytes, endian);
        let mut word = || input.read_u32().ok();
        let [_magic, _version, size, machine, padding, _pid] = [(); 6].map(|()| word());
        let (_created, flags) = (input.read_u64().ok()?, input.read_u64().ok()?);
        let machine = elf::Machine(u16::try_from(machine?).ok()?);
        Some(Self {
            endian,
            size: size? as usize,
            architecture: Architecture::from_elf(machine, endian == RunTimeEndian::Little),
            line_bias: if padding? == V8_PADDING { V8_LINE_BIAS } else { 0 },
            has_monotonic_times: flags & FLAG_ARCH_TIMESTAMP == 0,
        })
    }
}

/// The file as a binary, if it is a jitdump.
pub(crate) fn as_binary(bytes: &Bytes) -> Option<Elf> {
    let header = Header::parse(bytes)?;
    let endian = match header.endian {
        RunTimeEndian::Little => Endianness::Little,
        RunTimeEndian::Big => Endianness::Big,
    };
    Some(Elf::flat(bytes.clone(), endian, header.architecture))
}

/// The ranges are places in the file.
struct Function {
    name: Range<usize>,
    code: Range<usize>,
    /// Where it was first loaded, which is what its lines refer to.
    address: u64,
    lines: Range<usize>,
    eh_frame: Range<usize>,
}

/// A function's arrival at an address.
struct Load {
    time: u64,
    address: u64,
    function: usize,
}

/// The code that one process generated.
pub struct JitDump {
    bytes: Bytes,
    header: Header,
    /// In the order of the file.
    functions: Vec<Function>,
    loads: RangeMap<Load>,
}

/// What records have said so far. Lines and unwinding data come before their function.
#[derive(Default)]
struct Log {
    functions: Vec<Function>,
    loads: Vec<(Range<u64>, Load)>,
    by_code_index: HashMap<u64, usize>,
    lines: HashMap<u64, Range<usize>>,
    eh_frame: Range<usize>,
}

impl Log {
    /// Takes in the record that ends at `end` in the file.
    fn add(&mut self, mut record: Reader<'_>, end: usize) -> gimli::Result<()> {
        let (kind, _size, time) = (record.read_u32()?, record.read_u32()?, record.read_u64()?);
        let take = |record: &mut Reader<'_>, size: u64| {
            let start = end - record.len();
            record.skip(usize::try_from(size).unwrap_or(usize::MAX))?;
            gimli::Result::Ok(start..end - record.len())
        };
        match kind {
            CODE_LOAD => {
                let eh_frame = std::mem::take(&mut self.eh_frame);
                let [_threads, _vma, address, size, index] = words(&mut record)?;
                let name_size = gimli::Reader::find(&record, 0)? as u64;
                let name = take(&mut record, name_size)?;
                record.skip(1)?;
                let code = take(&mut record, size)?;
                let lines = self.lines.remove(&address).unwrap_or_default();
                self.by_code_index.insert(index, self.functions.len());
                self.functions.push(Function { name, code, address, lines, eh_frame });
                self.load(time, address, self.functions.len() - 1);
            }
            CODE_MOVE => {
                let [_threads, _vma, _old, address, _size, index] = words(&mut record)?;
                if let Some(&function) = self.by_code_index.get(&index) {
                    self.load(time, address, function);
                }
            }
            DEBUG_INFO => {
                let [address] = words(&mut record)?;
                self.lines.insert(address, end - record.len()..end);
            }
            UNWINDING_INFO => {
                // Runtimes put the index last, although the specification has it first.
                let [size, index_size, _mapped] = words(&mut record)?;
                self.eh_frame = take(&mut record, size.saturating_sub(index_size))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn load(&mut self, time: u64, address: u64, function: usize) {
        let end = address.saturating_add(self.functions[function].code.len() as u64);
        self.loads.push((address..end, Load { time, address, function }));
    }
}

fn words<const N: usize>(input: &mut Reader<'_>) -> gimli::Result<[u64; N]> {
    let mut words = [0; N];
    for word in &mut words {
        *word = input.read_u64()?;
    }
    Ok(words)
}

impl JitDump {
    /// Reads every whole record: the process may be writing, or have been killed.
    pub(crate) fn read(bytes: &Bytes) -> Option<Self> {
        let header = Header::parse(bytes)?;
        let (file, mut log) = (&bytes[..bytes.len().min(MAX_BYTES)], Log::default());
        let record_at = |start: usize| {
            let rest = file.get(start..)?;
            let size = Reader::new(rest.get(4..)?, header.endian).read_u32().ok()? as usize;
            rest.get(..size).filter(|_| size >= RECORD_HEADER_SIZE)
        };
        let mut position = header.size;
        while let Some(record) = record_at(position) {
            position += record.len();
            // A damaged record costs only itself.
            let _ = log.add(Reader::new(record, header.endian), position);
        }
        let (functions, loads) = (log.functions, log.loads.into_iter().collect());
        Some(Self { bytes: bytes.clone(), header, functions, loads })
    }

    /// The dump's copy of the instruction that was at `address` at `time`, which is on
    /// `CLOCK_MONOTONIC`. Without a time there is no answer for an address that was reused.
    pub fn locate(&self, address: RuntimeAddress, time: Option<u64>) -> Option<FileOffset> {
        let mut loads = self.loads.at(address.0);
        let load = match time.filter(|_| self.header.has_monotonic_times) {
            Some(time) => loads
                .filter(|load| load.time <= time)
                .max_by_key(|load| (load.time, load.function))?,
            None => {
                let first = loads.next()?;
                let name = |load: &Load| &self.bytes[self.functions[load.function].name.clone()];
                loads.all(|other| name(other) == name(first)).then_some(first)?
            }
        };
        Some(FileOffset(
            self.functions[load.function].code.start as u64 + (address.0 - load.address),
        ))
    }

    /// Where the instruction whose copy is at `offset` was first loaded.
    pub fn runtime_address(&self, offset: FileOffset) -> Option<RuntimeAddress> {
        let (function, within) = self.function_at(offset.0)?;
        Some(RuntimeAddress(function.address.wrapping_add(within)))
    }

    /// Whether the runtime ever put code at `address`.
    pub fn covers(&self, address: RuntimeAddress) -> bool {
        self.loads.at(address.0).next().is_some()
    }

    pub(crate) fn add_symbols(&self, names: &mut Names, entries: &mut Vec<Entry>) {
        let strings = names.adopt(self.bytes.clone());
        entries.extend(self.functions.iter().map(|function| Entry {
            start: function.code.start as u64,
            size: function.code.len() as u64,
            open_ended: false,
            name: Name { strings, offset: function.name.start as u32 },
            kind: SymbolKind::Code,
            binding: Binding::Global,
        }));
    }

    /// The function whose copy holds a file offset, and the offset from its start.
    fn function_at(&self, offset: u64) -> Option<(&Function, u64)> {
        let after = self.functions.partition_point(|it| it.code.start as u64 <= offset);
        let function = &self.functions[after.checked_sub(1)?];
        (offset < function.code.end as u64).then(|| (function, offset - function.code.start as u64))
    }

    /// Whether the bytes at `offset` are instructions. Python's dump has other bytes there.
    pub(crate) fn has_code_at(&self, offset: u64) -> bool {
        let name = |(function, _): (&Function, _)| &self.bytes[function.name.clone()];
        self.function_at(offset).map(name).is_some_and(|name| !name.starts_with(b"py::"))
    }

    /// A table with any entry that makes no sense gives no lines: Node 20 writes freed memory over
    /// the file names, and the entries after one cannot be found.
    pub(crate) fn source_line(&self, offset: u64) -> Option<SourceLine<'_>> {
        let (function, within) = self.function_at(offset)?;
        let mut input = Reader::new(&self.bytes[function.lines.clone()], self.header.endian);
        let start = function.address.wrapping_add(self.header.line_bias);
        let (mut found, mut file) = (None, "");
        for _ in 0..input.read_u64().ok()? {
            let from = input.read_u64().ok()?.wrapping_sub(start);
            let (line, _column) = (input.read_u32().ok()?, input.read_u32().ok()?);
            match input.read_null_terminated_slice().ok()?.slice() {
                // The same file as in the entry before.
                b"\xff" => {}
                name => file = str::from_utf8(name).ok()?,
            }
            if from > function.code.len() as u64 || file.contains(char::is_control) {
                return None;
            }
            if from <= within && found.is_none_or(|(nearest, _)| nearest <= from) {
                found = Some((from, SourceLine { file, line }));
            }
        }
        found.map(|(_, source)| source)
    }

    pub(crate) fn rule(&self, offset: u64, scratch: &mut UnwindContext<usize>) -> Option<Rule> {
        let (function, within) = self.function_at(offset)?;
        let eh_frame = Reader::new(&self.bytes[function.eh_frame.clone()], self.header.endian);
        rule_in_lone_function(Abi::of(self.header.architecture)?, eh_frame, within, scratch)
    }
}
