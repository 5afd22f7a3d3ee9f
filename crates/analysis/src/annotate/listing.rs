//! A function's instructions, with their samples, their lines and their data.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::sync::Arc;

use super::sources::SourceFile;
use crate::frames::Line;
use crate::profile::Totals;

/// What an instruction or a line cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Costs {
    /// The samples that name it, which is what perf shows.
    pub landed: Totals,
    /// The samples that waited for it. That is inferred, unless they are precise.
    pub blamed: Totals,
}

impl AddAssign for Costs {
    fn add_assign(&mut self, other: Self) {
        self.landed += other.landed;
        self.blamed += other.blamed;
    }
}

/// A function that was inlined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inlined {
    /// Its demangled name.
    pub function: String,
    /// Where it is called.
    pub call: Option<Line>,
}

/// Where in the source an instruction comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The innermost line.
    pub line: Option<Line>,
    /// The inlined calls that lead there, innermost first.
    pub inlined: Vec<Inlined>,
}

/// An address that an instruction names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// The address, of the same kind as a row's.
    pub address: u64,
    /// Whether it is jumped to or called, rather than data.
    pub is_code: bool,
    /// Its row, if it is jumped to within the function.
    pub row: Option<usize>,
    /// The symbol that holds it, and the offset in that. A row has none.
    pub symbol: Option<(String, u64)>,
}

/// One instruction.
#[derive(Clone, Debug, Default)]
pub struct Row<'a> {
    /// Its address in the binary, as objdump gives it; for generated code, the one that it ran at.
    pub address: u64,
    /// Its encoding. Like its text, that is empty if the code cannot be read.
    pub bytes: &'a [u8],
    /// With any prefixes.
    pub mnemonic: String,
    /// The rest of its text.
    pub operands: String,
    /// What it jumps to, calls or addresses.
    pub target: Option<Target>,
    /// Its samples.
    pub costs: Costs,
    /// Neighbours that come from one place share it.
    pub place: Arc<Place>,
    /// The variable or the member that it accesses: `Order.price`.
    pub data: Option<String>,
}

impl Row<'_> {
    /// The mnemonic and the operands, if the code could be read.
    pub fn text(&self) -> Option<String> {
        let gap = if self.operands.is_empty() { "" } else { " " };
        (!self.mnemonic.is_empty()).then(|| format!("{}{gap}{}", self.mnemonic, self.operands))
    }
}

/// A line's instructions together.
#[derive(Clone, Debug)]
pub struct LineCost {
    /// The line.
    pub line: Line,
    /// The sum of its instructions'.
    pub costs: Costs,
    /// The row of the one that has most blame.
    pub hottest: usize,
}

/// A function, instruction by instruction.
#[derive(Clone, Debug)]
pub struct Listing<'a> {
    /// Its demangled name, or its address.
    pub name: String,
    /// The short name of its binary.
    pub object: String,
    /// Its event's index.
    pub event: usize,
    /// The sum of its samples.
    pub totals: Totals,
    /// Whether samples had skid, and were moved to the instructions that they waited for.
    pub is_blamed: bool,
    /// Whether samples had skid that could not be undone.
    pub has_skid_left: bool,
    /// In the order of their addresses.
    pub rows: Vec<Row<'a>>,
    /// Why there is no code. The rows are then only the addresses that have samples.
    pub why_no_code: Option<String>,
    /// The files of its lines, if source was asked for.
    pub files: Vec<Arc<SourceFile>>,
}

impl Listing<'_> {
    /// The text of a line. It may hold anything.
    pub fn source(&self, line: &Line) -> Option<&str> {
        self.files.iter().find(|file| file.path == line.path)?.line(line.number)
    }

    /// The lines that have samples, with most blame first.
    pub fn lines(&self) -> Vec<LineCost> {
        let mut lines = BTreeMap::<&Line, LineCost>::new();
        for (at, row) in
            self.rows.iter().enumerate().filter(|(_, row)| row.costs != Costs::default())
        {
            let Some(line) = &row.place.line else { continue };
            let new = || LineCost { line: line.clone(), costs: Costs::default(), hottest: at };
            let sum = lines.entry(line).or_insert_with(new);
            sum.costs += row.costs;
            if row.costs.blamed.cost > self.rows[sum.hottest].costs.blamed.cost {
                sum.hottest = at;
            }
        }
        let mut lines = Vec::from_iter(lines.into_values());
        lines.sort_by_key(|line| Reverse((line.costs.blamed.cost, line.costs.landed.cost)));
        lines
    }
}
