//! The values that sort keys take.

use std::borrow::Cow;

use hwtally_format::data_source::DataSource;
use hwtally_recording::timeline::Task;
use hwtally_symbols::DataType;

use super::{BranchFlags, Context, SortKey};
use crate::symbols::Symbols;

/// One cell.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value<'a> {
    /// A name. It comes from the recording, so it may hold anything.
    Text(Cow<'a, str>),
    /// An id, a size or a latency.
    Number(u64),
    /// An address.
    Address(u64),
    /// The recording, or the binary, does not say.
    Unknown,
}

impl<'a> Value<'a> {
    pub(super) fn text(text: Option<impl Into<Cow<'a, str>>>) -> Self {
        text.map_or(Self::Unknown, |text| Self::Text(text.into()))
    }

    fn number(number: Option<impl Into<u64>>) -> Self {
        number.map_or(Self::Unknown, |number| Self::Number(number.into()))
    }

    /// Hardware and kernel write 0 for a latency or a size that they do not know.
    pub(super) fn measured(number: u64) -> Self {
        Self::number(Some(number).filter(|number| *number != 0))
    }

    pub(super) fn address(address: u64) -> Self {
        if address == 0 { Self::Unknown } else { Self::Address(address) }
    }

    pub(super) fn borrowed(&'a self) -> Self {
        match self {
            Self::Text(text) => Self::Text(Cow::Borrowed(text)),
            other => other.clone(),
        }
    }
}

/// To the microsecond, unless it is finer than that.
fn seconds(time: u64) -> String {
    match (time / 1_000_000_000, time % 1_000_000_000) {
        (whole, nanoseconds) if nanoseconds % 1000 == 0 => {
            format!("{whole}.{:06}", nanoseconds / 1000)
        }
        (whole, nanoseconds) => format!("{whole}.{nanoseconds:09}"),
    }
}

/// Unknown if `key` is not about the context.
pub(super) fn context_value<'a>(
    symbols: &Symbols<'a>,
    context: &Context,
    data_type: Option<&DataType>,
    key: SortKey,
) -> Value<'a> {
    let timeline = symbols.recording().timeline();
    let flag =
        |flag: fn(BranchFlags) -> Option<&'static str>| Value::text(context.branch.and_then(flag));
    let id = |id: u32| Value::number(Some(id).filter(|id| *id != Task::UNKNOWN));
    let source = |words: fn(DataSource) -> String| Value::text(context.source.map(words));
    match key {
        SortKey::Comm => Value::Text(timeline.comm(context.task)),
        SortKey::Pid => id(context.task.pid),
        SortKey::Tid => id(context.task.tid),
        SortKey::Cpu => context.cpu.map_or(Value::Unknown, id),
        SortKey::Operation => source(|source| source.operation_text().into()),
        SortKey::Level => source(|source| source.level_text().trim_end().into()),
        SortKey::Type => Value::text(data_type.map(|it| it.name.clone())),
        SortKey::TypeOffset => Value::text(data_type.map(|DataType { name, offset, member }| {
            format!("{name} +{offset:#x} ({})", member.as_deref().unwrap_or("no field"))
        })),
        SortKey::Snoop => source(DataSource::snoop_text),
        SortKey::Tlb => source(DataSource::tlb_text),
        SortKey::Locked => source(|source| source.lock_text().into()),
        SortKey::Blocked => source(|source| source.blocked_text().trim_start().into()),
        SortKey::DataPageSize => Value::measured(context.data_page_size.unwrap_or(0)),
        SortKey::CodePageSize => Value::measured(context.code_page_size.unwrap_or(0)),
        SortKey::Time => Value::text(context.time.map(seconds)),
        SortKey::Parent => Value::Text(
            context.parent.map_or("[other]".into(), |parent| symbols.name(parent).into()),
        ),
        SortKey::Mispredicted => {
            flag(|it| it.mispredicted.map(|wrong| if wrong { "Y" } else { "N" }))
        }
        SortKey::Aborted => flag(|it| Some(if it.aborted { "A" } else { "." })),
        SortKey::InTransaction => flag(|it| Some(if it.in_transaction { "T" } else { "." })),
        _ => Value::Unknown,
    }
}
