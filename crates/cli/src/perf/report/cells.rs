//! The text of one cell of perf's table.

use std::fmt::Write as _;

use hwtally_analysis::profile::{ProfileRow, ProfileTable, SortKey, Totals, Value};
use hwtally_format::attr::SampleType;
use hwtally_view::number::{hex_digits, page_size};
use hwtally_view::text::printable;

use super::fields::Figure;

#[inline(always)]
pub(super) fn push_figure(cell: &mut String, figure: Figure, amount: u64, total: Totals) {
    if matches!(figure, Figure::Samples | Figure::Period) {
        return cell.push_str(itoa::Buffer::new().format(amount));
    }
    match (Totals { cost: amount, ..Totals::default() }).percent_of(total) {
        // Most rows of a long table are this, and formatting a float is slow.
        ..0.004 => cell.push_str("0.00%"),
        percent => _ = write!(cell, "{percent:.2}%"),
    }
}

pub(super) fn push_key(cell: &mut String, table: &ProfileTable, row: &ProfileRow, index: usize) {
    use SortKey::{CacheLine, DataSymbol, Instruction, PhysicalAddress, Symbol};
    let (asked, code) = (table.options.keys[index], table.code(row, index));
    let (key, frame) = (asked.base(), table.profile.frame(code));
    if matches!(key, Symbol | Instruction | DataSymbol | CacheLine | PhysicalAddress) {
        let is_branch = asked.field() == SampleType::BRANCH_STACK;
        cell.push('[');
        cell.push(if is_branch { frame.mode } else { table.mode(row) }.letter());
        cell.push_str("] ");
    }
    match (key, table.value(row, index)) {
        (SortKey::Pid | SortKey::Tid, _) => {
            let (timeline, task) =
                (table.profile.symbols().recording().timeline(), table.task(row));
            let id = if key == SortKey::Pid { task.pid } else { task.tid };
            let comm = timeline.comm(timeline.last_seen(task.pid, id));
            let _ = write!(cell, "{:7}:{}", id as i32, printable(&comm));
        }
        (SortKey::Cpu, Value::Number(cpu)) => _ = write!(cell, "{cpu:03}"),
        (SortKey::DataPageSize | SortKey::CodePageSize, Value::Number(size)) => {
            cell.push_str(&page_size(size));
        }
        (_, Value::Text(text)) => cell.push_str(&printable(&text)),
        (_, Value::Number(number)) => cell.push_str(itoa::Buffer::new().format(number)),
        (_, Value::Address(address)) => push_address(cell, address),
        (SortKey::Symbol, _) if let Some(offset) = frame.address() => push_address(cell, offset),
        (SortKey::Srcline, _) => cell.push_str(&printable(&table.profile.label(code))),
        (SortKey::Symbol | SortKey::Dso | SortKey::DataDso | SortKey::Srcfile, _) => {
            cell.push_str("[unknown]")
        }
        (SortKey::BranchCycles, Value::Unknown) => cell.push('-'),
        (_, Value::Unknown) => cell.push_str("N/A"),
    }
    if key == SortKey::Symbol && frame.is_inlined() {
        cell.push_str(" (inlined)");
    }
}

fn push_address(cell: &mut String, address: u64) {
    cell.push_str("0x");
    cell.push_str(str::from_utf8(&hex_digits(address)).unwrap_or_default());
}

#[inline]
pub(super) fn push_spaces(text: &mut String, count: usize) {
    // Copying a fixed size and taking some back is quicker than copying a size that varies.
    let end = text.len() + count;
    while text.len() < end {
        text.push_str("                                                                ");
    }
    text.truncate(end);
}
