//! `report -F`: the columns of perf's table, in their order.

use hwtally_analysis::profile::SortKey;

use crate::exit::Usage;

/// A column of numbers. It has one figure for each event of a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Figure {
    Children,
    Own,
    Kernel,
    User,
    Samples,
    Period,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Field {
    Figure(Figure),
    Key(SortKey),
}

const FIGURES: [(&str, Figure); 6] = [
    ("overhead", Figure::Own),
    ("overhead_children", Figure::Children),
    ("overhead_sys", Figure::Kernel),
    ("overhead_us", Figure::User),
    ("sample", Figure::Samples),
    ("period", Figure::Period),
];

impl Figure {
    pub(crate) fn parse(name: &str) -> Option<Self> {
        let name = if name == "samples" { "sample" } else { name };
        FIGURES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|found| found.1)
    }

    pub(super) fn width(self) -> usize {
        if matches!(self, Self::Samples | Self::Period) { 12 } else { 8 }
    }

    pub(super) fn heading(self, has_children: bool) -> &'static str {
        match self {
            Self::Children => "Children",
            Self::Own if has_children => "Self",
            Self::Own => "Overhead",
            Self::Kernel => "sys",
            Self::User => "usr",
            Self::Samples => "Samples",
            Self::Period => "Period",
        }
    }
}

/// The argument of `-F`.
#[derive(Clone, Debug)]
pub(crate) struct FieldList {
    /// It begins with `+`, and so adds to the usual columns.
    pub(crate) adds: bool,
    pub(crate) fields: Vec<Field>,
}

impl std::str::FromStr for FieldList {
    type Err = Usage;

    fn from_str(text: &str) -> Result<Self, Usage> {
        let unknown = |name: &str| {
            let figures = FIGURES.map(|(name, _)| name).join(", ");
            Usage(format!(
                "'{name}' is not a supported field; choose from {figures} and the keys of --sort"
            ))
        };
        let field = |name| {
            let key = || SortKey::parse(name).map(Field::Key);
            Figure::parse(name).map(Field::Figure).or_else(key).ok_or_else(|| unknown(name))
        };
        let names = text.split([',', ' ', '+']).filter(|name| !name.is_empty());
        match names.map(field).collect::<Result<Vec<_>, _>>()? {
            fields if fields.is_empty() => Err(unknown(text)),
            fields => Ok(Self { adds: text.starts_with('+'), fields }),
        }
    }
}

impl FieldList {
    pub(crate) fn keys(&self) -> impl Iterator<Item = SortKey> {
        self.fields.iter().filter_map(|field| match field {
            Field::Key(key) => Some(*key),
            Field::Figure(_) => None,
        })
    }
}
