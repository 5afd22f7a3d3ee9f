//! The Python functions that a profile's samples were taken in.

use hwtally_analysis::profile::{CpuTime, Profile};

use crate::number;
use crate::style::NAME;
use crate::table::{Cell, Column, Table};

/// The `most` hottest, each with the time of the interpreter and the C code that it called.
pub fn python_functions(profile: &Profile, time: &CpuTime, most: usize) -> Option<Table<'static>> {
    let event = profile.events().next()?;
    let functions = Some(profile.python_functions(event)).filter(|all| !all.is_empty())?;
    let columns = [Column::Number("Share"), Column::Bar, Column::Subject("Function")];
    let (mut table, total) = (Table::new(columns).indent(2), time.whole());
    for (name, totals) in functions.into_iter().take(most) {
        let percent = totals.percent_of(total);
        table.row([
            Cell::Share(percent, number::rounded_percent),
            Cell::Bar(percent),
            Cell::styled(name, NAME),
        ]);
    }
    Some(table)
}
