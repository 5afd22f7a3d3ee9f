//! The terms that any event takes, as opposed to those of a PMU's format.

use super::error::Fault;
use super::syntax::Term;
use crate::names::number;

/// Settings for one event, which override those of the command line.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Terms {
    /// `name=`. It is already in [`Event::name`](super::Event::name).
    pub name: Option<String>,
    /// `period=`: events per sample.
    pub period: Option<u64>,
    /// `freq=`: samples per second.
    pub freq: Option<u64>,
    /// `call-graph=`: `fp`, `dwarf`, `lbr` or `no`.
    pub call_graph: Option<String>,
    /// `stack-size=`: bytes of stack to copy for DWARF unwinding.
    pub stack_size: Option<u32>,
    /// `max-stack=`: frames in a call chain.
    pub max_stack: Option<u16>,
    /// `branch_type=`, as `PERF_SAMPLE_BRANCH_*` bits. 0 turns branch sampling off.
    pub branch_type: Option<u64>,
    /// `time=`: whether samples carry a time.
    pub time: Option<bool>,
    /// `inherit` or `no-inherit`.
    pub inherit: Option<bool>,
    /// `overwrite` or `no-overwrite`.
    pub overwrite: Option<bool>,
    /// `nr=`: stop after this many samples.
    pub max_events: Option<u64>,
    /// `percore`: sum the hardware threads of each core.
    pub percore: bool,
    /// `aux-output`: write samples to the group leader's AUX area.
    pub aux_output: bool,
    /// `aux-sample-size=`: bytes of the AUX area to put in each sample.
    pub aux_sample_size: Option<u32>,
}

pub(super) const NAMES: [&str; 16] = [
    "name",
    "period",
    "freq",
    "call-graph",
    "stack-size",
    "max-stack",
    "branch_type",
    "time",
    "inherit",
    "no-inherit",
    "overwrite",
    "no-overwrite",
    "nr",
    "percore",
    "aux-output",
    "aux-sample-size",
];

/// `PERF_SAMPLE_BRANCH_*`, from bit 0.
const BRANCH_TYPES: [&str; 20] = [
    "u",
    "k",
    "hv",
    "any",
    "any_call",
    "any_ret",
    "ind_call",
    "abort_tx",
    "in_tx",
    "no_tx",
    "cond",
    "stack",
    "ind_jmp",
    "call",
    "no_flags",
    "no_cycles",
    "save_type",
    "hw_index",
    "priv",
    "counter",
];

impl Terms {
    /// Takes `term` if it is one of ours, and says whether it was.
    pub(super) fn take(&mut self, term: &Term) -> Result<bool, Fault> {
        match term.name.text.to_ascii_lowercase().as_str() {
            "name" => self.name = Some(text(term)?.to_owned()),
            "period" => (self.period, self.freq) = (Some(value(term)?), None),
            "freq" => (self.period, self.freq) = (None, Some(value(term)?)),
            "call-graph" => self.call_graph = Some(call_graph(term)?),
            "stack-size" => self.stack_size = Some(value(term)?),
            "max-stack" => self.max_stack = Some(value(term)?),
            "branch_type" => self.branch_type = Some(branch_type(term)?),
            "time" => self.time = Some(switch(term)?),
            "inherit" => self.inherit = Some(switch(term)?),
            "no-inherit" => self.inherit = Some(!switch(term)?),
            "overwrite" => self.overwrite = Some(switch(term)?),
            "no-overwrite" => self.overwrite = Some(!switch(term)?),
            "nr" => self.max_events = Some(value(term)?),
            "percore" => self.percore = switch(term)?,
            "aux-output" => self.aux_output = switch(term)?,
            "aux-sample-size" => self.aux_sample_size = Some(value(term)?),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn wrong(term: &Term, takes: &str) -> Fault {
    let span = term.value.unwrap_or(term.name).span();
    Fault::syntax(span, format!("'{}' takes {takes}", term.name.text))
}

fn text<'a>(term: &Term<'a>) -> Result<&'a str, Fault> {
    let value = term.value.map(|value| value.text).filter(|text| !text.is_empty());
    value.ok_or_else(|| wrong(term, "a value after '='"))
}

/// The term's number. A term with no value is 1.
pub(super) fn value<T: TryFrom<u64>>(term: &Term) -> Result<T, Fault> {
    let value = term.value.map_or(Some(1), |value| number(value.text));
    let takes = || format!("a decimal or 0x number of up to {} bits", 8 * size_of::<T>());
    value.and_then(|value| value.try_into().ok()).ok_or_else(|| wrong(term, &takes()))
}

fn switch(term: &Term) -> Result<bool, Fault> {
    match value::<u8>(term) {
        Ok(value @ (0 | 1)) => Ok(value == 1),
        _ => Err(wrong(term, "0 or 1")),
    }
}

fn call_graph(term: &Term) -> Result<String, Fault> {
    match text(term)? {
        mode @ ("fp" | "dwarf" | "lbr" | "no") => Ok(mode.to_owned()),
        _ => Err(wrong(term, "fp, dwarf, lbr or no")),
    }
}

fn branch_type(term: &Term) -> Result<u64, Fault> {
    const LEVELS: u64 = 0b111;
    const ANY: u64 = 1 << 3;
    let names = text(term)?;
    if names == "no" {
        return Ok(0);
    }
    let add = |mask: u64, name: &str| {
        Some(mask | 1 << BRANCH_TYPES.iter().position(|known| known.eq_ignore_ascii_case(name))?)
    };
    let mask = names.split(',').try_fold(0, add);
    let mask =
        mask.ok_or_else(|| wrong(term, &format!("no, or any of {}", BRANCH_TYPES.join(" "))))?;
    Ok(if mask & !LEVELS == 0 { mask | ANY } else { mask })
}
