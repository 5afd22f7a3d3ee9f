//! Names a contended line's threads, code and data.

use std::sync::Arc;

use hashbrown::HashMap;
use hwtally_recording::timeline::{Location, ObjectId, ObjectKind};
use hwtally_symbols::demangle;

use super::callers::{RowContext, RowId};
use super::footprint::STRAYS;
use super::line::{Contended, Row, RowKey};
use super::{Access, Code, Frame, Line, Stack};
use crate::inference::DataNames;
use crate::own_code::{Owner, is_generated};
use crate::symbols::Symbols;

pub(super) struct Describer<'a> {
    symbols: &'a Symbols<'a>,
    line_size: u64,
    source_lines: bool,
    contexts: HashMap<RowId, RowContext>,
    names: DataNames<'a>,
    code: HashMap<Location, Arc<Code>>,
}

impl<'a> Describer<'a> {
    pub(super) fn new(
        symbols: &'a Symbols<'a>,
        line_size: u64,
        source_lines: bool,
        contexts: HashMap<RowId, RowContext>,
    ) -> Self {
        let (names, code) = (DataNames::new(symbols), HashMap::new());
        Self { symbols, line_size, source_lines, contexts, names, code }
    }

    pub(super) fn line(&mut self, line: Contended, share: f64) -> Option<Line> {
        let recording = self.symbols.recording();
        let busiest = line.rows.iter().max_by_key(|(_, row)| row.counts.samples)?.1.latest;
        let object = self.symbols.data_at(busiest.space, busiest.moment, busiest.address).object();
        let rivals = line.rival_rows();
        let accesses = line.rows.iter().map(|(key, row)| self.access(line.number, *key, row));
        let mut accesses: Vec<Access> = accesses.collect();
        share_names(&mut accesses);
        Some(Line {
            address: busiest.address & !(self.line_size - 1),
            nodes: distinct(line.physical.iter().filter_map(|at| recording.node_of_memory(*at))),
            region: (object != ObjectId::UNKNOWN)
                .then(|| recording.timeline().object(object).path.clone()),
            verdict: line.verdict,
            in_libc: line.in_libc,
            rivals,
            share,
            counts: line.counts(),
            accesses,
            physical: line.physical,
            counters: line.counters,
        })
    }

    fn access(&mut self, line: usize, key: RowKey, row: &Row) -> Access {
        let (recording, latest) = (self.symbols.recording(), row.latest);
        let context = self.contexts.remove(&(line, key)).unwrap_or_default();
        let stacks = context.commonest_callers();
        let calls = stacks.first().map_or(&[][..], |(calls, _)| calls);
        let place = self.symbols.data_at(latest.space, latest.moment, latest.address);
        let global = place.symbol.map(|(symbol, offset)| self.symbols.data_name(symbol, offset));
        let mut by_code = || {
            latest.exact.then_some(())?;
            Some(self.names.member(key.code, calls, context.registers.as_ref())?.path)
        };
        // A watchpoint gives only the word, which may hold several fields.
        let is_narrow =
            row.counts.samples == 0 && global.as_ref().is_none_or(|it| !it.contains('['));
        let data = if is_narrow { by_code().or(global) } else { global.or_else(by_code) };
        let stacks = stacks.iter().map(|(calls, samples)| Stack {
            samples: *samples,
            callers: calls.iter().map(|call| self.code(*call)).collect(),
        });
        Access {
            stacks: stacks.collect(),
            offset: key.offset,
            size: row.size,
            pid: latest.task.pid,
            tid: key.tid,
            comm: recording.timeline().comm(latest.task).into_owned(),
            data,
            ip: latest.ip,
            code: self.code(key.code),
            cpus: row.cpus.to_vec(),
            nodes: distinct(row.cpus.iter().filter_map(|cpu| recording.node_of_cpu(*cpu))),
            reads: row.counts.loads.samples > 0 || row.counts.watched > 0 && !row.writes,
            writes: row.writes,
            counts: row.counts,
        }
    }

    fn code(&mut self, location: Location) -> Arc<Code> {
        let new = || Arc::new(code(self.symbols, location, self.source_lines));
        self.code.entry(location).or_insert_with(new).clone()
    }
}

fn code(symbols: &Symbols, location: Location, source_lines: bool) -> Code {
    let mapped = symbols.recording().timeline().object(location.object);
    let object = mapped.name();
    let symbol = symbols.symbol_at(location).map(|(symbol, _)| symbols.name(symbol));
    let frame = |function: Option<String>, source: Option<(String, u32)>| {
        let file = source.as_ref().map(|(file, _)| file.as_str());
        let library = Owner::of(mapped, function.as_deref(), file) != Owner::Program;
        Frame { function, source, library }
    };
    let binary = symbols.elf_address(location).filter(|_| source_lines);
    let inlined = binary.map_or(Vec::new(), |(elf, address)| elf.frames_at(address));
    let frames = inlined.into_iter().map(|found| {
        let function = found.function.map(|name| demangle(&name).into_owned());
        let source = found.source.filter(|source| source.line > 0);
        frame(function.or(symbol.clone()), source.map(|at| (at.file.to_owned(), at.line)))
    });
    let mut frames: Vec<Frame> = frames.collect();
    if frames.is_empty() {
        frames.push(frame(symbol.clone(), None));
    }
    let kernel = matches!(mapped.kind, ObjectKind::Kernel | ObjectKind::Module);
    Code {
        object,
        offset: location.offset,
        kernel,
        generated: is_generated(mapped),
        symbol,
        frames,
    }
}

/// Debug information may name a member at one instruction and not at the next. A library's few
/// samples name nothing: they are the allocator's, which uses a free block for its own lists.
fn share_names(accesses: &mut [Access]) {
    for same in accesses.chunk_by_mut(|one, other| one.offset == other.offset) {
        let all: u64 = same.iter().map(|access| access.counts.samples).sum();
        let is_stray = |access: &Access| {
            access.code.frames.iter().all(|frame| frame.library)
                && access.counts.samples * STRAYS < all
        };
        let named = same.iter().filter(|access| access.data.is_some() && !is_stray(access));
        let name = named.max_by_key(|access| access.counts.samples).and_then(|a| a.data.clone());
        for access in same.iter_mut().filter(|access| access.data.is_none()) {
            access.data.clone_from(&name);
        }
    }
}

fn distinct(values: impl Iterator<Item = u32>) -> Vec<u32> {
    let mut values: Vec<u32> = values.collect();
    values.sort_unstable();
    values.dedup();
    values
}
