//! What the flags say about perf's table.

use hwtally_analysis::profile::SortKey;
use hwtally_view::profile::Settings;

use super::fields::{Field, Figure};
use crate::perf::graph_style::GraphStyle;

/// One function's name can be thousands of characters, and the other rows are not padded to that.
pub(super) const WIDEST_PADDING: usize = 200;

pub(crate) struct Layout<'a> {
    pub(crate) settings: &'a Settings,
    pub(crate) graph: GraphStyle,
    /// The columns. That of children is left out for an event that has no stacks.
    pub(crate) fields: Vec<Field>,
    /// Rows are ordered by the columns, from the left, rather than by cost.
    pub(crate) orders_by_fields: bool,
    pub(crate) hierarchy: bool,
    /// The events of a group are shown side by side.
    pub(crate) groups: bool,
    pub(crate) separator: Option<&'a str>,
    pub(crate) quiet: bool,
}

impl<'a> Layout<'a> {
    /// The usual columns, with each event in a table of its own.
    pub(crate) fn plain(settings: &'a Settings, graph: GraphStyle, show_samples: bool) -> Self {
        let figures = [Figure::Children, Figure::Own].into_iter();
        let figures = figures.chain(show_samples.then_some(Figure::Samples)).map(Field::Figure);
        Self {
            settings,
            graph,
            fields: figures.chain(settings.options.keys.iter().copied().map(Field::Key)).collect(),
            orders_by_fields: false,
            hierarchy: false,
            groups: false,
            separator: None,
            quiet: false,
        }
    }

    /// Whether a column needs each sample's privilege level.
    pub(crate) fn splits_modes(&self) -> bool {
        [Figure::Kernel, Figure::User].iter().any(|it| self.fields.contains(&Field::Figure(*it)))
    }
}

pub(super) fn key_heading(key: SortKey, keys: &[SortKey]) -> &'static str {
    if key == SortKey::Tid && !keys.contains(&SortKey::Pid) { "Pid:Command" } else { key.heading() }
}
