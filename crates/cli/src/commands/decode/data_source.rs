//! `perf_mem_data_src`.

use hwtally_format::data_source::{DataSource, Level, Operation, Snoop};

use super::decoded::{Decoded, Field};

pub(super) fn decode(value: u64) -> Decoded {
    let source = DataSource(value);
    let field = |name, is_set: fn(DataSource) -> bool, meaning: &str| {
        Field::probed(name, |bit| is_set(DataSource(bit)), value, meaning.trim())
    };
    let level_flags = field("mem_lvl", |s| !s.level_flags().is_empty(), "");
    let level_number = field("mem_lvl_num", |s| s.level_number().is_some(), "");
    let distance = match source.hops() {
        0 => "not given",
        1 => "another core",
        2 => "another node",
        3 => "another socket",
        4 => "another board",
        _ => "reserved",
    };
    let fields = vec![
        field("mem_op", |s| !s.operation().is_empty(), source.operation_text()),
        alone(level_flags, value),
        alone(level_number, value),
        field("mem_snoop", |s| !s.snoop().is_empty(), &source.snoop_text()),
        field("mem_lock", |s| !s.lock().is_empty(), source.lock_text()),
        field("mem_dtlb", |s| !s.tlb().is_empty(), &source.tlb_text()),
        field("mem_remote", DataSource::remote_bit, "served from outside this core or node"),
        field("mem_blk", |s| !s.blocked().is_empty(), source.blocked_text()),
        field("mem_hops", |s| s.hops() != 0, distance),
    ];
    let mut decoded = Decoded::new("data_src", value, fields);
    decoded.add_finding("Access", summary(source));
    decoded.add_finding("In perf", perf_words(source));
    decoded
}

/// Describes one of the two forms of the level as if the other were not there.
fn alone(field: Field, value: u64) -> Field {
    Field { meaning: DataSource(value & field.mask).level_text().trim().to_owned(), ..field }
}

pub(super) fn summary(source: DataSource) -> String {
    let operation = match source.operation() - Operation::NA {
        Operation::LOAD => "a load",
        Operation::STORE => "a store",
        Operation::PREFETCH => "a prefetch",
        _ => "an access",
    };
    let modified = source.snoop().contains(Snoop::HIT_MODIFIED);
    let contention = if modified { "; another core had modified the line" } else { "" };
    match source.level() {
        Level::Unknown => format!("{operation} served by an unknown level{contention}"),
        level @ (Level::MissedL1 | Level::MissedL2 | Level::MissedL3) => {
            format!("{operation} served {}{contention}", level.name())
        }
        level => format!("{operation} served by {}{contention}", level.name()),
    }
}

fn perf_words(source: DataSource) -> String {
    format!(
        "|OP {}|LVL {}|SNP {}|TLB {}|LCK {}|BLK {}",
        source.operation_text(),
        source.level_text(),
        source.snoop_text(),
        source.tlb_text(),
        source.lock_text(),
        source.blocked_text(),
    )
}
