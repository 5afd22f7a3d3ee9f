//! A row's value under each sort key.

use hwtally_format::attr::SampleType;
use hwtally_format::record::CpuMode;
use hwtally_recording::timeline::ObjectId;

use super::sort_key::PER_SAMPLE;
use super::{ProfileRow, ProfileTable, SortKey, Value};
use crate::frames::{Frame, FrameId, Function};

/// Nearly every latency is less than this many cycles.
const USUAL_LATENCIES: usize = 4096;

/// The line or the file of `frame`.
fn frame_value(frame: &Frame, key: SortKey) -> Value<'static> {
    Value::text(frame.line.as_ref().map(|line| match key {
        SortKey::Srcline => line.to_string(),
        _ => line.file().to_owned(),
    }))
}

impl ProfileTable<'_> {
    /// What `row` has under key number `column`.
    pub fn value(&self, row: &ProfileRow, column: usize) -> Value<'_> {
        let (profile, key, sort_key) = (self.profile, &row.key, self.options.keys[column]);
        let total = |each: u64| Value::measured(each.saturating_mul(row.own.samples));
        let code = self.code(row, column);
        match sort_key.base() {
            SortKey::Dso => self.object_name(code),
            SortKey::Symbol => Value::text(profile.name(code)),
            base @ (SortKey::Srcline | SortKey::Srcfile) => frame_value(profile.frame(code), base),
            SortKey::Instruction => match profile.frame(code).function {
                Function::Unnamed(offset) => Value::Address(offset),
                _ => self.symbol_and_offset(code),
            },
            SortKey::DataSymbol => match profile.frame(key.data).function {
                Function::Unnamed(_) => Value::address(key.address),
                _ => self.symbol_and_offset(key.data),
            },
            SortKey::DataDso => self.object_name(key.data),
            SortKey::DataAddress => Value::address(key.address),
            SortKey::CacheLine => {
                Value::address(key.address & !(profile.symbols.recording().cache_line_size() - 1))
            }
            SortKey::PhysicalAddress => Value::address(key.physical_address),
            SortKey::Latency | SortKey::BranchCycles => Value::measured(key.latency.into()),
            SortKey::TotalLatency => total(key.latency.into()),
            SortKey::InstructionLatency => Value::measured(key.instruction_latency.into()),
            SortKey::TotalInstructionLatency => total(key.instruction_latency.into()),
            SortKey::StageCycles => Value::measured(key.stage_cycles.into()),
            SortKey::TotalStageCycles => total(key.stage_cycles.into()),
            _ => self.context_values[key.context as usize][column].borrowed(),
        }
    }

    /// The frame that key number `column` is about: the row's own, or the source of its branches.
    #[inline]
    pub fn code(&self, row: &ProfileRow, column: usize) -> FrameId {
        if self.options.keys[column].is_branch_source() { row.key.data } else { row.key.frame }
    }

    /// A small number that is the same only for rows with the same value in `column`, if that
    /// column's values repeat. A renderer can then format each once.
    #[inline]
    pub fn value_id(&self, row: &ProfileRow, column: usize) -> Option<usize> {
        let id = match self.options.keys[column].base() {
            SortKey::DataDso => row.key.data.0,
            SortKey::Latency | SortKey::BranchCycles => row.key.latency,
            SortKey::InstructionLatency => row.key.instruction_latency.into(),
            SortKey::StageCycles => row.key.stage_cycles.into(),
            key if key.field() == SampleType::IP => self.code(row, column).0,
            key if PER_SAMPLE.contains(key.field()) => return None,
            _ => row.key.context,
        };
        Some(id as usize)
    }

    /// A number that all or nearly all of `column`'s [`Self::value_id`]s are less than.
    pub fn value_ids(&self, column: usize) -> usize {
        match self.options.keys[column].base() {
            key if key == SortKey::DataDso || key.field() == SampleType::IP => {
                self.profile.frames.len()
            }
            SortKey::Latency
            | SortKey::InstructionLatency
            | SortKey::StageCycles
            | SortKey::BranchCycles => USUAL_LATENCIES,
            key if PER_SAMPLE.contains(key.field()) => 0,
            _ => self.profile.contexts.len(),
        }
    }

    /// The privilege level of a row's code or, if the keys do not tell code apart, of its access.
    pub fn mode(&self, row: &ProfileRow) -> CpuMode {
        let by_code = |key: &SortKey| {
            matches!(key.base(), SortKey::Dso | SortKey::Symbol | SortKey::Instruction)
        };
        let frame =
            if self.options.keys.iter().any(by_code) { row.key.frame } else { row.key.data };
        match self.profile.frame(frame).mode {
            CpuMode::Unknown if frame == FrameId(0) && row.key.address >> 63 == 1 => {
                CpuMode::Kernel
            }
            CpuMode::Unknown if frame == FrameId(0) => CpuMode::User,
            mode => mode,
        }
    }

    /// The variable behind a row's data, down to the member and the element where DWARF tells.
    pub fn data_name(&self, row: &ProfileRow) -> Option<String> {
        let data = self.profile.frame(row.key.data);
        let Function::Symbol(symbol) = data.function else { return None };
        Some(self.profile.symbols.data_name(symbol, data.offset))
    }

    fn object_name(&self, frame: FrameId) -> Value<'_> {
        let object = self.profile.frame(frame).object;
        Value::text((object != ObjectId::UNKNOWN).then(|| self.profile.object_name(object)))
    }

    fn symbol_and_offset(&self, frame: FrameId) -> Value<'_> {
        let offset = self.profile.frame(frame).offset;
        Value::text(self.profile.name(frame).map(|name| format!("{name}+{offset:#x}")))
    }
}
