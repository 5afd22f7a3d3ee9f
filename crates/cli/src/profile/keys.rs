//! `--sort` and `-F`: what tells rows apart, and which columns perf's layout has.

use hwtally_analysis::profile::SortKey;
use hwtally_format::attr::SampleType;
use itertools::Itertools;

use crate::exit::Usage;
use crate::perf::report::fields::{Field, FieldList, Figure};

pub(super) const CODE_KEYS: &[SortKey] = &[SortKey::Comm, SortKey::Dso, SortKey::Symbol];
pub(super) const BRANCH_KEYS: &[SortKey] = &[
    SortKey::Comm,
    SortKey::DsoFrom,
    SortKey::SymbolFrom,
    SortKey::SymbolTo,
    SortKey::BranchCycles,
];
pub(super) const MEMORY_KEYS: &[SortKey] = &[
    SortKey::Latency,
    SortKey::Level,
    SortKey::Symbol,
    SortKey::Dso,
    SortKey::DataSymbol,
    SortKey::DataDso,
    SortKey::Snoop,
    SortKey::Tlb,
    SortKey::Locked,
    SortKey::Blocked,
    SortKey::InstructionLatency,
    SortKey::StageCycles,
];

/// The flags that choose keys.
pub(super) struct KeyChoice<'a> {
    pub(super) sort: Option<&'a str>,
    pub(super) fields: Option<&'a FieldList>,
    /// `--parent` was given.
    pub(super) by_parent: bool,
    /// perf's `pid` is one row for each thread, and scripts of its layout expect that.
    pub(super) pid_is_thread: bool,
}

impl KeyChoice<'_> {
    fn sort_names(&self) -> impl Iterator<Item = &str> {
        self.sort.unwrap_or_default().split([',', ' ', '+']).filter(|name| !name.is_empty())
    }

    /// `-F` without a `+`, which replaces the usual columns.
    pub(super) fn own_fields(&self) -> Option<&FieldList> {
        self.fields.filter(|list| !list.adds)
    }

    /// The keys that were named.
    fn named(&self) -> Result<Vec<SortKey>, Usage> {
        let mut keys = Vec::from_iter(self.fields.iter().flat_map(|list| list.keys()));
        // Rows are always ranked by overhead.
        for name in self.sort_names().filter(|name| *name != "overhead") {
            keys.push(SortKey::parse(name).ok_or_else(|| unknown_key(name))?);
        }
        Ok(keys)
    }

    pub(super) fn names_branches(&self) -> Result<bool, Usage> {
        Ok(self.named()?.iter().any(|key| key.field() == SampleType::BRANCH_STACK))
    }

    fn meant(&self, key: SortKey) -> SortKey {
        let has_tid = self.named().is_ok_and(|keys| keys.contains(&SortKey::Tid));
        let is_thread = self.pid_is_thread && !has_tid && !self.sort_names().contains(&"tgid");
        if key == SortKey::Pid && is_thread { SortKey::Tid } else { key }
    }

    pub(super) fn keys(&self, usual: &[SortKey]) -> Result<Vec<SortKey>, Usage> {
        let keeps_usual = self.sort.map_or(self.own_fields().is_none(), |it| it.starts_with('+'));
        let usual = usual.iter().copied().filter(|_| keeps_usual);
        let all = usual.chain(self.named()?).chain(self.by_parent.then_some(SortKey::Parent));
        let keys: Vec<_> = all.map(|key| self.meant(key)).unique().collect();
        if keys.is_empty() && self.own_fields().is_none() {
            return Err(unknown_key(self.sort.unwrap_or_default()));
        }
        Ok(keys)
    }

    /// The columns of perf's layout, given the figures that other flags ask for.
    pub(super) fn columns(&self, figures: &[Figure], keys: &[SortKey]) -> Vec<Field> {
        let usual =
            [Figure::Children, Figure::Own].into_iter().filter(|_| self.own_fields().is_none());
        let listed = self.fields.iter().flat_map(|list| &list.fields).map(|field| match *field {
            Field::Key(key) => Field::Key(self.meant(key)),
            figure => figure,
        });
        let figures = figures.iter().copied().map(Field::Figure);
        let all = usual.map(Field::Figure).chain(listed).chain(figures);
        all.chain(keys.iter().copied().map(Field::Key)).unique().collect()
    }
}

fn unknown_key(name: &str) -> Usage {
    let known: Vec<_> = SortKey::ALL.iter().map(|key| key.name()).collect();
    Usage(format!("--sort: '{name}' is not a supported key; choose from {}", known.join(", ")))
}
