//! Formats one sample as `perf script` does.

use std::io::Write;

use hashbrown::HashMap;
use hwtally_analysis::Symbols;
use hwtally_analysis::filter::{Filter, SampleFilter, Window};
use hwtally_analysis::frames::Inlines;
use hwtally_analysis::resolve::{StackQuality, locate_branch_end};
use hwtally_format::attr::{SampleType, kind};
use hwtally_format::data_source::DataSource;
use hwtally_format::record::{CpuMode, Record, RecordKind};
use hwtally_format::sample::Branch;
use hwtally_recording::Sample;
use hwtally_recording::timeline::{ObjectId, Task};
use hwtally_view::number::page_size;
use hwtally_view::text::printable;

use super::bytes::{address, decimal, padded, seconds};
use super::fields::{Field, Fields};
use super::names::Names;
use super::registers::write_registers;
use super::side_band;

/// `PERF_COUNT_SW_PAGE_FAULTS`, and its minor and major kinds.
const PAGE_FAULTS: [u64; 3] = [2, 5, 6];

/// What all workers share.
pub(super) struct Settings {
    /// By event.
    pub(super) fields: Vec<Fields>,
    pub(super) window: Window,
    pub(super) filter: Filter,
    pub(super) stacks: bool,
    pub(super) max_stack: usize,
    pub(super) inlines: Inlines,
    pub(super) full_paths: bool,
    pub(super) nanoseconds: bool,
    /// What is taken off every time.
    pub(super) time_origin: u64,
    /// Times are since the line before.
    pub(super) deltas: bool,
    /// The records to print besides samples.
    pub(super) others: Vec<RecordKind>,
}

/// Where the text of one sample or other record begins.
pub(super) struct Mark {
    pub(super) start: usize,
    pub(super) moment: u64,
    /// The place that is left for a time that depends on the line before, and that time.
    pub(super) unwritten_time: Option<(usize, u64)>,
}

/// What every line begins with.
struct Stamp {
    /// The thread whose name is printed.
    task: Task,
    pid: u32,
    tid: u32,
    cpu: Option<u32>,
    mode: CpuMode,
    time: Option<u64>,
    moment: u64,
}

pub(super) struct Printer<'a> {
    /// The lines of the current batch.
    pub(super) text: Vec<u8>,
    /// Empty unless lines have to be finished, or others put between them, in order.
    pub(super) marks: Vec<Mark>,
    keeps_marks: bool,
    symbols: &'a Symbols<'a>,
    pub(super) settings: &'a Settings,
    /// Each event's name, padded, and its index in `names`.
    events: Vec<(String, usize)>,
    names: Vec<Names<'a>>,
    comms: HashMap<Task, String>,
    sources: HashMap<DataSource, String>,
    filter: SampleFilter<'a>,
}

impl<'a> Printer<'a> {
    pub(super) fn new(symbols: &'a Symbols<'a>, settings: &'a Settings) -> Self {
        let all = symbols.recording().events();
        let width = all.iter().map(|event| event.name.len()).max().unwrap_or(0);
        let mut distinct: Vec<Fields> = Vec::new();
        let events = all.iter().zip(&settings.fields).map(|(event, fields)| {
            let index = distinct.iter().position(|other| other == fields).unwrap_or_else(|| {
                distinct.push(*fields);
                distinct.len() - 1
            });
            (format!("{:>1$}: ", printable(&event.name), width.min(1024)), index)
        });
        let events = events.collect();
        let names = |fields| Names::new(symbols, fields, settings.inlines, settings.full_paths);
        Self {
            text: Vec::new(),
            marks: Vec::new(),
            keeps_marks: settings.deltas || !settings.others.is_empty(),
            symbols,
            settings,
            events,
            names: distinct.into_iter().map(names).collect(),
            comms: HashMap::new(),
            sources: HashMap::new(),
            filter: SampleFilter::new(symbols, &settings.window, &settings.filter),
        }
    }

    pub(super) fn stack_quality(&self) -> impl Iterator<Item = StackQuality> {
        self.names.iter().map(|names| names.resolver.quality())
    }

    pub(super) fn clear(&mut self) {
        self.text.clear();
        self.marks.clear();
    }

    /// Prints a record that is no sample, with the first event's fields. As in perf, only `--cpu`
    /// chooses among them.
    pub(super) fn print_other(&mut self, moment: u64, record: &Record) {
        let (recording, fields) = (self.symbols.recording(), self.settings.fields[0]);
        let (stamp, cpus) = (recording.events().stamp(record), &self.settings.window.cpus);
        let is_chosen = cpus.is_empty() || stamp.cpu.is_none_or(|cpu| cpus.contains(&cpu));
        let Some(text) = side_band::describe(record).filter(|_| is_chosen) else { return };
        let subject = side_band::subject(record).or(stamp.task).unwrap_or_default();
        let (pid, tid) = stamp.task.unwrap_or(subject);
        // A thread has lost its name by the moment of its exit.
        let named_at = moment.saturating_sub((record.kind == RecordKind::EXIT).into());
        let task = recording.task_at(subject.0, subject.1, named_at);
        let has_stacks = recording.events()[0].attr.sample_type.contains(SampleType::CALLCHAIN);
        let (cpu, time) = (stamp.cpu.or(Some(0)), stamp.time.or(Some(0)));
        let stamp = Stamp { task, pid, tid, cpu, mode: record.mode(), time, moment };
        self.stamp(&stamp, fields, has_stacks && self.settings.stacks && fields.has(Field::Ip));
        self.text.extend_from_slice(text.as_bytes());
        self.text.push(b'\n');
    }

    pub(super) fn print(&mut self, sample: &Sample) {
        let fields = self.settings.fields[sample.event];
        if fields == Fields::default() || !self.filter.allows(sample) {
            return;
        }
        let with_stack =
            self.settings.stacks && fields.has(Field::Ip) && sample.callchain().is_some();
        let Sample { task, moment, .. } = *sample;
        let (cpu, mode, time) = (sample.cpu(), sample.mode(), sample.time());
        let stamp = Stamp { task, pid: task.pid, tid: task.tid, cpu, mode, time, moment };
        self.stamp(&stamp, fields, with_stack);
        if fields.has(Field::Period) {
            decimal(&mut self.text, sample.period, 10, b' ');
            self.text.push(b' ');
        }
        if fields.has(Field::Event) {
            self.text.extend_from_slice(self.events[sample.event].0.as_bytes());
        }
        self.data(sample, fields);
        let names = &mut self.names[self.events[sample.event].1];
        if with_stack {
            self.text.push(b'\n');
            names.stack(&mut self.text, sample, self.settings.max_stack);
        } else if fields.has(Field::Ip) {
            self.text.push(b' ');
            address(&mut self.text, sample.ip().unwrap_or(0));
            names.sampled(&mut self.text, sample);
        }
        self.trailer(sample, fields);
        self.text.push(b'\n');
    }

    /// Who, where and when.
    #[inline(always)]
    fn stamp(&mut self, stamp: &Stamp, fields: Fields, with_stack: bool) {
        let (line, task) = (&mut self.text, stamp.task);
        let mut mark = Mark { start: line.len(), moment: stamp.moment, unwritten_time: None };
        if fields.has(Field::Comm) {
            let timeline = self.symbols.recording().timeline();
            let comm = self
                .comms
                .entry(task)
                .or_insert_with(|| printable(&timeline.comm(task)).into_owned());
            padded(line, comm.as_bytes(), if with_stack { 0 } else { 16 }, b' ');
            line.push(b' ');
        }
        match (fields.has(Field::Pid), fields.has(Field::Tid)) {
            (true, true) => _ = write!(line, "{:7}/{:<7} ", stamp.pid as i32, stamp.tid as i32),
            (false, false) => {}
            (is_pid, _) => {
                decimal(line, if is_pid { stamp.pid } else { stamp.tid } as i32, 7, b' ');
                line.push(b' ');
            }
        }
        if let Some(cpu) = stamp.cpu.filter(|_| fields.has(Field::Cpu)) {
            line.push(b'[');
            decimal(line, cpu as i32, 3, b'0');
            line.extend_from_slice(b"] ");
        }
        if fields.has(Field::Misc) {
            line.extend_from_slice(match stamp.mode {
                CpuMode::Kernel => b"K     ",
                CpuMode::User => b"U     ",
                CpuMode::Hypervisor => b"H     ",
                CpuMode::GuestKernel => b"G     ",
                CpuMode::GuestUser => b"g     ",
                CpuMode::Unknown => b"      ",
            });
        }
        if let Some(time) = stamp.time.filter(|_| fields.has(Field::Time)) {
            let Settings { deltas, time_origin, nanoseconds, .. } = *self.settings;
            match deltas {
                true => mark.unwritten_time = Some((line.len(), time)),
                false => seconds(line, time.saturating_sub(time_origin), nanoseconds),
            }
            line.extend_from_slice(b": ");
        }
        if self.keeps_marks {
            self.marks.push(mark);
        }
    }

    /// A tracepoint's fields, or the memory access.
    fn data(&mut self, sample: &Sample, fields: Fields) {
        let (symbols, recording) = (self.symbols, self.symbols.recording());
        let attr = &recording.events()[sample.event].attr;
        if attr.kind == kind::TRACEPOINT
            && fields.has(Field::Trace)
            && let Some((format, raw)) =
                recording.header().tracepoints.get(attr.config).zip(sample.raw())
        {
            let kernel_name = |address| {
                let location = recording.timeline().locate(
                    sample.space,
                    sample.moment,
                    CpuMode::Kernel,
                    address,
                );
                symbols.symbol_at(location).map(|(symbol, offset)| (symbols.name(symbol), offset))
            };
            self.text.extend_from_slice(printable(&format.print(raw, &kernel_name)).as_bytes());
        }
        if let Some(data) = sample.address().filter(|_| fields.has(Field::Address)) {
            address(&mut self.text, data);
            if attr.kind == kind::SOFTWARE && PAGE_FAULTS.contains(&attr.config) {
                self.faulting_data(sample, fields, data);
            }
        }
        if let Some(source) = sample.data_source().filter(|_| fields.has(Field::DataSource)) {
            let words = self.sources.entry(source).or_insert_with(|| source_words(source));
            self.text.extend_from_slice(words.as_bytes());
        }
        let weight = sample.weight().unwrap_or_default();
        let latencies = [
            (Field::Weight, weight.access),
            (Field::InstructionLatency, weight.instruction.into()),
            (Field::RetireLatency, weight.stage.into()),
        ];
        for (_, latency) in latencies.into_iter().filter(|(field, _)| fields.has(*field)) {
            decimal(&mut self.text, latency, 16, b' ');
        }
    }

    fn faulting_data(&mut self, sample: &Sample, fields: Fields, data: u64) {
        if !fields.has(Field::Symbol) && !fields.has(Field::Dso) {
            return;
        }
        let place = self.symbols.data_at(sample.space, sample.moment, data);
        let _ = match place.symbol.map(|(symbol, offset)| (self.symbols.name(symbol), offset)) {
            _ if !fields.has(Field::Symbol) => Ok(()),
            Some((name, offset)) if fields.has(Field::SymbolOffset) => {
                write!(self.text, " {}+{offset:#x}", printable(&name))
            }
            Some((name, _)) => write!(self.text, " {}", printable(&name)),
            None => write!(self.text, " [unknown]"),
        };
        if fields.has(Field::Dso) {
            self.object(place.object());
        }
    }

    fn object(&mut self, object: ObjectId) {
        let path = self.symbols.recording().timeline().object(object).long_name();
        let _ = write!(self.text, " ({})", printable(&path));
    }

    fn trailer(&mut self, sample: &Sample, fields: Fields) {
        let architecture = || self.symbols.recording().architecture();
        if fields.has(Field::InterruptRegisters) {
            write_registers(&mut self.text, architecture(), sample.interrupt_registers());
        }
        if fields.has(Field::UserRegisters) {
            write_registers(&mut self.text, architecture(), sample.user_registers());
        }
        if fields.has(Field::Branches) || fields.has(Field::BranchSymbols) {
            sample
                .branches()
                .into_iter()
                .flatten()
                .for_each(|branch| self.branch(sample, fields, branch));
        }
        if fields.has(Field::PhysicalAddress) {
            address(&mut self.text, sample.physical_address().unwrap_or(0));
        }
        if fields.has(Field::DataPageSize) {
            let _ = write!(self.text, " {}", page_size(sample.data_page_size().unwrap_or(0)));
        }
        if fields.has(Field::CodePageSize) {
            let _ = write!(self.text, " {}", page_size(sample.code_page_size().unwrap_or(0)));
        }
    }

    fn branch(&mut self, sample: &Sample, fields: Fields, branch: Branch) {
        const KINDS: [&str; 15] = [
            "",
            "COND",
            "UNCOND",
            "IND",
            "CALL",
            "IND_CALL",
            "RET",
            "SYSCALL",
            "SYSRET",
            "COND_CALL",
            "COND_RET",
            "ERET",
            "IRQ",
            "SERROR",
            "NO_TX",
        ];
        const SPECULATION: [&str; 4] =
            ["-", "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH", "SPEC_CORRECT_PATH"];
        self.text.push(b' ');
        for end in [branch.from, branch.to] {
            let location = locate_branch_end(self.symbols, sample, end).0;
            let symbol = fields.has(Field::BranchSymbols).then(|| self.symbols.symbol_at(location));
            let _ = match symbol {
                None => write!(self.text, "{end:#x}"),
                Some(None) => write!(self.text, "[unknown]"),
                Some(Some((symbol, at))) => {
                    write!(self.text, "{}+{at:#x}", printable(&self.symbols.name(symbol)))
                }
            };
            if fields.has(Field::Dso) {
                self.object(location.object);
            }
            self.text.push(b'/');
        }
        let flag = |is_set, letter| if is_set { letter } else { '-' };
        let _ = write!(
            self.text,
            "{}/{}/{}/{}/{}/{} ",
            if branch.mispredicted { 'M' } else { flag(branch.predicted, 'P') },
            flag(branch.in_transaction, 'X'),
            flag(branch.aborted, 'A'),
            branch.cycles,
            KINDS.get(usize::from(branch.kind)).unwrap_or(&""),
            SPECULATION[usize::from(branch.speculation)],
        );
    }
}

fn source_words(source: DataSource) -> String {
    format!(
        "{:16x} |OP {}|LVL {}|SNP {}|TLB {}|LCK {}|BLK {}",
        source.0,
        source.operation_text(),
        source.level_text(),
        source.snoop_text(),
        source.tlb_text(),
        source.lock_text(),
        source.blocked_text()
    )
}
