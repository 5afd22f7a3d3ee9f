//! The three blocks of totals that open `perf c2c report --stdio`.

use std::io::{self, Write};

use hwtally_analysis::sharing::Sharing;
use hwtally_format::data_source::C2cCounters;

use super::layout::{Key, Layout, Transfer};
use hwtally_view::text::printable;

/// What the tables rank by. Like perf, they go by peers where the hardware reports only those.
pub(super) fn transfer(sharing: &Sharing, layout: &Layout) -> Transfer {
    let peers_only = sharing.counters.is_some_and(|all| all.tot_peer > 0 && all.tot_hitm == 0);
    layout.display.unwrap_or(if peers_only { Transfer::Peer } else { Transfer::Tot })
}

pub(super) fn keys<'a>(layout: &Layout<'a>) -> &'a [Key] {
    if layout.coalesce.is_empty() { &[Key::Iaddr] } else { layout.coalesce }
}

pub(super) fn banner(out: &mut impl Write, indent: usize, title: &str) -> io::Result<()> {
    let rule = "=".repeat(49);
    let title = format!("{:indent$}{title}", "");
    writeln!(out, "{rule}\n{title:49}\n{rule}")
}

fn figures(out: &mut impl Write, figures: &[(&str, u64)]) -> io::Result<()> {
    figures.iter().try_for_each(|(label, value)| writeln!(out, "  {label:<34}: {value:>10}"))
}

pub(crate) fn write(out: &mut impl Write, sharing: &Sharing, layout: &Layout) -> io::Result<()> {
    banner(out, 12, "Trace Event Information")?;
    write_all(out, &sharing.counters.unwrap_or_default(), sharing)?;
    writeln!(out)?;
    banner(out, 4, "Global Shared Cache Line Event Information")?;
    write_contended(
        out,
        &sharing.contended_counters.unwrap_or_default(),
        sharing.contended_lines(),
    )?;
    writeln!(out)?;
    banner(out, 17, "c2c details")?;
    for (index, event) in sharing.events.iter().enumerate() {
        writeln!(out, "  {:<34}: {}", if index == 0 { "Events" } else { "" }, printable(event))?;
    }
    let order = match transfer(sharing, layout) {
        Transfer::Tot => "Total HITMs",
        Transfer::Lcl => "Local HITMs",
        Transfer::Rmt => "Remote HITMs",
        Transfer::Peer => "Peer Snoop",
    };
    let grouping = keys(layout).iter().map(|key| match key {
        Key::Pid => ",pid",
        Key::Tid => ",tid",
        Key::Iaddr => ",iaddr",
        Key::Dso => ",dso",
    });
    writeln!(out, "  {:<34}: {order}", "Cachelines sort on")?;
    writeln!(out, "  {:<34}: offset{}", "Cacheline data grouping", grouping.collect::<String>())
}

fn write_all(out: &mut impl Write, all: &C2cCounters, sharing: &Sharing) -> io::Result<()> {
    let beyond = [
        ("Local DRAM", all.lcl_dram),
        ("Remote DRAM", all.rmt_dram),
        ("Remote cache (HIT)", all.rmt_hit),
        ("Remote cache (HITM)", all.rmt_hitm),
    ];
    let misses: u64 = beyond.iter().map(|(_, loads)| loads).sum();
    let loads = [
        ("Total records", all.nr_entries),
        ("Locked Load/Store Operations", all.locks),
        ("Load Operations", all.load),
        ("Loads - uncacheable", all.ld_uncache),
        ("Loads - IO", all.ld_io),
        ("Loads - Miss", all.ld_miss),
        ("Loads - no mapping", sharing.unaddressed.loads.samples),
        ("Load Fill Buffer Hit", all.ld_fbhit),
        ("Load L1D hit", all.ld_l1hit),
        ("Load L2D hit", all.ld_l2hit),
        ("Load LLC hit", all.ld_llchit + all.lcl_hitm),
        ("Load Local HITM", all.lcl_hitm),
        ("Load Remote HITM", all.rmt_hitm),
        ("Load Remote HIT", all.rmt_hit),
        ("Load Local DRAM", all.lcl_dram),
        ("Load Remote DRAM", all.rmt_dram),
        ("Load MESI State Exclusive", all.ld_excl),
        ("Load MESI State Shared", all.ld_shared),
        ("Load LLC Misses", misses),
        ("Load access blocked by data", all.blk_data),
        ("Load access blocked by address", all.blk_addr),
        ("Load HIT Local Peer", all.lcl_peer),
        ("Load HIT Remote Peer", all.rmt_peer),
    ];
    figures(out, &loads)?;
    for (place, loads) in beyond {
        let share = 100.0 * loads as f64 / misses.max(1) as f64;
        writeln!(out, "  {:<34}: {share:>10.1}%", format!("LLC Misses to {place}"))?;
    }
    let stores = [
        ("Store Operations", all.store),
        ("Store - uncacheable", all.st_uncache),
        ("Store - no mapping", sharing.unaddressed.stores),
        ("Store L1D Hit", all.st_l1hit),
        ("Store L1D Miss", all.st_l1miss),
        ("Store No available memory level", all.st_na),
        // A sample needs no mapping to be counted here.
        ("No Page Map Rejects", 0),
        ("Unable to parse data source", all.noparse),
    ];
    figures(out, &stores)
}

fn write_contended(out: &mut impl Write, shared: &C2cCounters, lines: u64) -> io::Result<()> {
    let all = [
        ("Total Shared Cache Lines", lines),
        ("Load HITs on shared lines", shared.load),
        ("Fill Buffer Hits on shared lines", shared.ld_fbhit),
        ("L1D hits on shared lines", shared.ld_l1hit),
        ("L2D hits on shared lines", shared.ld_l2hit),
        ("LLC hits on shared lines", shared.ld_llchit + shared.lcl_hitm),
        ("Load hits on peer cache or nodes", shared.lcl_peer + shared.rmt_peer),
        ("Locked Access on shared lines", shared.locks),
        ("Blocked Access on shared lines", shared.blk_data + shared.blk_addr),
        ("Store HITs on shared lines", shared.store),
        ("Store L1D hits on shared lines", shared.st_l1hit),
        ("Store No available memory level", shared.st_na),
        ("Total Merged records", shared.lcl_hitm + shared.rmt_hitm + shared.store),
    ];
    figures(out, &all)
}
