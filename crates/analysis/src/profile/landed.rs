//! The raw counts that stand beside a table whose lines are ranked by blame.

use hashbrown::HashMap;

use super::sort_key::KeySet;
use super::{ProfileRow, ProfileTable, Query, RowId, SortKey, TableOptions, Value};
use crate::frames::Function;
use crate::resolve::has_skid;
use crate::summed;

/// Whether rows by `keys` are finer than symbols. Blame never moves a sample to another symbol.
pub(crate) fn splits_symbols(keys: &[SortKey]) -> bool {
    use SortKey::{Instruction, Srcfile, Srcline, SymbolOffset};
    KeySet::of(keys).has_any(&[Srcline, Srcfile, Instruction, SymbolOffset])
}

impl Query {
    /// The query for where samples landed, if blame may have moved them to other rows.
    pub(super) fn for_landed(&self) -> Option<Self> {
        let may_move = self.blame && splits_symbols(&self.keys);
        may_move.then(|| Self { blame: false, stacks: false, ..self.clone() })
    }
}

impl ProfileTable<'_> {
    /// Whether the rows are those that samples are blamed on, and may not be where they landed.
    pub fn is_blamed(&self) -> bool {
        let attr = &self.profile.symbols.recording().events()[self.event].attr;
        let can_tell = has_skid(attr) && splits_symbols(&self.options.keys);
        can_tell && self.profile.landed.is_some()
    }

    /// How many samples landed on each row, if the table [is blamed](Self::is_blamed).
    pub fn landed(&self) -> Option<HashMap<RowId, u64>> {
        let options = TableOptions { children: false, ..self.options.clone() };
        let raw =
            self.profile.landed.as_ref().filter(|_| self.is_blamed())?.table(self.event, &options);
        let counts = summed(raw.rows.iter().map(|row| (raw.identity(row), row.own.samples)));
        let rows = self.rows.iter().filter(|row| !self.profile.frame(row.key.frame).is_inlined());
        Some(rows.filter_map(|row| Some((row.id(), *counts.get(&self.identity(row))?))).collect())
    }

    /// What a row is known by in another profile of the recording.
    fn identity(&self, row: &ProfileRow) -> (Vec<Value<'_>>, Option<&Function>) {
        let (frame, keys) = (self.profile.frame(row.key.frame), &self.options.keys);
        let by_function = keys.contains(&SortKey::Symbol)
            || (keys.contains(&SortKey::Srcline) && frame.line.is_none());
        let values = (0..keys.len()).map(|column| self.value(row, column));
        (values.collect(), by_function.then_some(&frame.function))
    }
}
