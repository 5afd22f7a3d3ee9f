//! `-F`: which fields each event's samples are printed with.

use anyhow::bail;
use hwtally_format::attr::{Attr, SampleType, kind};
use hwtally_recording::Recording;

use crate::exit::Usage;

macro_rules! fields {
    ($($field:ident: $name:literal $(needs $($sample:ident)|+)?,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Field { $($field,)* }

        /// Each field, its name, and the sample fields of which it needs one.
        const FIELDS: &[(Field, &str, SampleType)] =
            &[$((Field::$field, $name, SampleType::empty()$($(.union(SampleType::$sample))+)?),)*];
    };
}

fields! {
    Comm: "comm",
    Pid: "pid" needs TID,
    Tid: "tid" needs TID,
    Cpu: "cpu" needs CPU,
    Misc: "misc",
    Time: "time" needs TIME,
    Period: "period",
    Event: "event",
    Trace: "trace",
    Address: "addr" needs ADDR,
    DataSource: "data_src" needs DATA_SRC,
    Weight: "weight" needs WEIGHT | WEIGHT_STRUCT,
    InstructionLatency: "ins_lat" needs WEIGHT_STRUCT,
    RetireLatency: "retire_lat" needs WEIGHT_STRUCT,
    Ip: "ip" needs IP,
    Symbol: "sym",
    SymbolOffset: "symoff",
    Dso: "dso",
    DsoOffset: "dsoff",
    Srcline: "srcline",
    InterruptRegisters: "iregs" needs REGS_INTR,
    UserRegisters: "uregs" needs REGS_USER,
    Branches: "brstack" needs BRANCH_STACK,
    BranchSymbols: "brstacksym" needs BRANCH_STACK,
    PhysicalAddress: "phys_addr" needs PHYS_ADDR,
    DataPageSize: "data_page_size" needs DATA_PAGE_SIZE,
    CodePageSize: "code_page_size" needs CODE_PAGE_SIZE,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Fields(u32);

impl Fields {
    pub(super) fn of(fields: &[Field]) -> Self {
        Self(fields.iter().fold(0, |set, field| set | 1 << *field as u32))
    }

    #[inline]
    pub(super) fn has(self, field: Field) -> bool {
        self.0 >> field as u32 & 1 != 0
    }

    /// What perf prints for such an event when it is not told.
    fn usual(attr: &Attr, shows_stack: bool) -> Self {
        use Field::*;
        let (stamp, code) = ([Comm, Tid, Cpu, Time, Event], [Ip, Symbol, SymbolOffset, Dso]);
        let memory = [
            Address,
            DataSource,
            Weight,
            InstructionLatency,
            RetireLatency,
            PhysicalAddress,
            DataPageSize,
            CodePageSize,
        ];
        let parts: &[&[Field]] = match EventType::of(attr) {
            EventType::Trace if shows_stack => &[&stamp, &[Trace], &code],
            EventType::Trace => &[&stamp, &[Trace]],
            EventType::Raw => &[&stamp, &[Period], &code, &memory],
            _ => &[&stamp, &[Period], &code],
        };
        Self::of(&parts.concat())
    }

    /// Those that samples with `present` can give.
    fn possible(present: SampleType) -> Self {
        let possible =
            FIELDS.iter().filter(|(.., needs)| needs.is_empty() || present.intersects(*needs));
        Self::of(&possible.map(|(field, ..)| *field).collect::<Vec<_>>())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum EventType {
    Hardware,
    Software,
    Trace,
    Raw,
    Breakpoint,
}

impl EventType {
    fn of(attr: &Attr) -> Self {
        match attr.kind {
            kind::HARDWARE | kind::HW_CACHE => Self::Hardware,
            kind::SOFTWARE => Self::Software,
            kind::TRACEPOINT => Self::Trace,
            kind::BREAKPOINT => Self::Breakpoint,
            _ => Self::Raw,
        }
    }
}

/// One `-F`.
#[derive(Clone, Debug, Default)]
pub(super) struct Choice {
    only_for: Option<EventType>,
    /// Whether `added` stands in place of what was chosen before.
    replaces: bool,
    added: Fields,
    removed: Fields,
}

impl Choice {
    pub(super) fn parse(text: &str) -> Result<Self, Usage> {
        let (only_for, list) = match text.split_once(':') {
            None => (None, text),
            Some(("hw", list)) => (Some(EventType::Hardware), list),
            Some(("sw", list)) => (Some(EventType::Software), list),
            Some(("trace", list)) => (Some(EventType::Trace), list),
            Some(("raw", list)) => (Some(EventType::Raw), list),
            Some(("break", list)) => (Some(EventType::Breakpoint), list),
            Some((other, _)) => {
                return Err(Usage(format!("'{other}' is not hw, sw, trace, raw or break")));
            }
        };
        let words: Vec<_> =
            list.split(',').map(str::trim).filter(|word| !word.is_empty()).collect();
        let changes = words.iter().filter(|word| word.starts_with(['+', '-'])).count();
        if (changes != 0 && changes != words.len()) || (words.is_empty() && only_for.is_none()) {
            return Err(Usage(
                "give either a list of fields, or changes such as +addr,-period".into(),
            ));
        }
        let mut choice = Self { only_for, replaces: changes == 0, ..Self::default() };
        for word in words {
            let name = word.trim_start_matches(['+', '-']);
            let (field, ..) =
                FIELDS.iter().find(|(_, known, _)| *known == name).ok_or_else(|| {
                    let known: Vec<_> = FIELDS.iter().map(|(_, name, _)| *name).collect();
                    Usage(format!(
                        "'{name}' is not a supported field; choose from {}",
                        known.join(", ")
                    ))
                })?;
            let set = if word.starts_with('-') { &mut choice.removed } else { &mut choice.added };
            set.0 |= Fields::of(&[*field]).0;
        }
        Ok(choice)
    }
}

/// The fields for each event of `recording`. An event with none is not printed.
pub(super) fn choose(
    recording: &Recording,
    choices: &[Choice],
    stacks: bool,
) -> anyhow::Result<Vec<Fields>> {
    let all = recording
        .events()
        .iter()
        .fold(SampleType::empty(), |all, event| all | event.attr.sample_type);
    let mut asked =
        FIELDS.iter().filter(|(field, ..)| choices.iter().any(|choice| choice.added.has(*field)));
    let missing = asked.find(|(field, ..)| !Fields::possible(all).has(*field));
    if let Some((_, name, needs)) = missing {
        // BOLT goes on without the field only if it finds perf's own sentence.
        let event = recording.events().first().map_or("", |event| &event.name);
        let attribute = needs.iter_names().next().map_or("", |(name, _)| name);
        bail!(
            "Samples for '{event}' event do not have {attribute} attribute set. Cannot print \
             '{name}' field. Leave it out of -F, or record with it (`hwtally evlist -v` shows what \
             they have)"
        );
    }
    let fields = recording.events().iter().map(|event| {
        let attr = &event.attr;
        let usual = Fields::usual(attr, stacks && attr.sample_type.contains(SampleType::CALLCHAIN));
        let applying = choices
            .iter()
            .filter(|choice| choice.only_for.is_none_or(|only| only == EventType::of(attr)));
        let chosen = applying.fold(usual.0, |before, choice| {
            (if choice.replaces { 0 } else { before } | choice.added.0) & !choice.removed.0
        });
        Fields(chosen & Fields::possible(attr.sample_type).0)
    });
    Ok(fields.collect())
}
