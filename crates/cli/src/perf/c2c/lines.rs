//! The table of lines and the table of their accesses, laid out as `perf c2c report --stdio` does.

use std::cmp::Reverse;
use std::io::{self, Write};

use hwtally_analysis::sharing::{Access, Counts, Line, Sharing, Timed};

use super::layout::{Key, Layout, PERF_THRESHOLD, Transfer};
use super::totals::{banner, keys, transfer};
use hwtally_view::number::ranges;
use hwtally_view::sharing::{Merged, merge, spread};
use hwtally_view::text::{self, printable};

const SYMBOL_WIDTH: usize = 30;

/// Columns under one upper heading, each with its lower heading and its least width.
struct Group(&'static str, Vec<(&'static str, usize)>);

fn group<const N: usize>(title: &'static str, columns: [(&'static str, usize); N]) -> Group {
    Group(title, columns.into())
}

/// Writes the headings, and returns the width of each column.
fn write_headings(
    out: &mut impl Write,
    groups: &[Group],
    rows: &[Vec<String>],
) -> io::Result<Vec<usize>> {
    let mut widths = Vec::new();
    let (mut upper, mut lower, mut dots) = (Vec::new(), Vec::new(), Vec::new());
    for Group(title, columns) in groups {
        let first = widths.len();
        for (heading, least) in columns {
            let cells = rows.iter().filter_map(|row| row.get(widths.len()));
            let width = cells.map(|cell| text::width(cell)).fold(*least, usize::max);
            lower.push(format!("{heading:>width$}"));
            dots.push(".".repeat(width));
            widths.push(width);
        }
        let span = widths[first..].iter().sum::<usize>() + 2 * (columns.len() - 1);
        upper.push(match columns.len() {
            1 => format!("{title:>span$}"),
            _ => format!("{:-^span$}", format!(" {title} ")),
        });
    }
    let [upper, lower, dots] = [upper, lower, dots].map(|cells| cells.join("  "));
    writeln!(out, "#\n# {}\n# {lower}\n# {dots}\n#", upper.trim_end())?;
    Ok(widths)
}

fn write_row(out: &mut impl Write, cells: &[String], widths: &[usize]) -> io::Result<()> {
    cells.iter().zip(widths).try_for_each(|(cell, width)| write!(out, "  {cell:>width$}"))?;
    writeln!(out)
}

fn share(part: u64, whole: u64) -> String {
    format!("{:.2}%", 100.0 * part as f64 / whole.max(1) as f64)
}

fn node(line: &Line) -> String {
    if line.nodes.is_empty() { "N/A".to_owned() } else { ranges(&line.nodes) }
}

pub(crate) fn write(out: &mut impl Write, sharing: &Sharing, layout: &Layout) -> io::Result<()> {
    let tables = Tables { sharing, layout, transfer: transfer(sharing, layout) };
    let lines = tables.lines();
    writeln!(out)?;
    banner(out, 11, "Shared Data Cache Line Table")?;
    tables.write_lines(out, &lines)?;
    if let Some(spread) = spread(sharing) {
        writeln!(out, "#\n#{spread}")?;
    }
    writeln!(out)?;
    banner(out, 6, "Shared Cache Line Distribution Pareto")?;
    tables.write_accesses(out, &lines)
}

struct Tables<'a> {
    sharing: &'a Sharing,
    layout: &'a Layout<'a>,
    transfer: Transfer,
}

impl<'a> Tables<'a> {
    fn transfers(&self, counts: &Counts) -> u64 {
        self.transfer.rank().transfers(counts)
    }

    fn by_peers(&self) -> bool {
        self.transfer == Transfer::Peer
    }

    /// Remote, then local.
    fn classes(&self, counts: &Counts) -> [Timed; 2] {
        match self.by_peers() {
            true => [counts.remote_peer, counts.local_peer],
            false => [counts.remote_hitm, counts.local_hitm],
        }
    }

    /// The lines that perf would show or, where that is none, the worst.
    fn lines(&self) -> Vec<&'a Line> {
        let transfers = |line: &Line| self.transfers(&line.counts);
        let mut lines: Vec<&Line> =
            self.sharing.lines.iter().filter(|line| transfers(line) > 0).collect();
        lines.sort_by_key(|line| Reverse(transfers(line)));
        let least = PERF_THRESHOLD * self.transfers(&self.sharing.totals) as f64;
        let shown = lines.partition_point(|line| transfers(line) as f64 >= least);
        if shown > 0 && !self.layout.show_all {
            lines.truncate(shown);
        }
        lines
    }

    fn write_lines(&self, out: &mut impl Write, lines: &[&Line]) -> io::Result<()> {
        let (ranked, loads) = match self.transfer {
            Transfer::Tot => (group("Tot", [("Hitm", 7)]), "Load Hitm"),
            Transfer::Lcl => (group("Lcl", [("Hitm", 7)]), "Load Hitm"),
            Transfer::Rmt => (group("Rmt", [("Hitm", 7)]), "Load Hitm"),
            Transfer::Peer => (group("Peer", [("Snoop", 7)]), "Load Peer"),
        };
        let [local, remote] =
            if self.by_peers() { ["Local", "Remote"] } else { ["LclHitm", "RmtHitm"] };
        let groups = [
            group("", [("Index", 5)]),
            group("Cacheline", [("Address", 18), ("Node", 4), ("PA cnt", 6)]),
            ranked,
            group(loads, [("Total", 7), (local, 7), (remote, 7)]),
            group("Total", [("records", 7)]),
            group("Total", [("Loads", 7)]),
            group("Total", [("Stores", 7)]),
            group("Stores", [("L1Hit", 7), ("L1Miss", 7), ("N/A", 7)]),
            group("Core Load Hit", [("FB", 7), ("L1", 7), ("L2", 7)]),
            group("LLC Load Hit", [("LclHit", 8), ("LclHitm", 7)]),
            group("RMT Load Hit", [("RmtHit", 8), ("RmtHitm", 7)]),
            group("Load Dram", [("Lcl", 8), ("Rmt", 8)]),
        ];
        let rows = lines.iter().enumerate().map(|(index, line)| self.line_cells(index, line));
        let rows: Vec<Vec<String>> = rows.collect();
        let widths = write_headings(out, &groups, &rows)?;
        rows.iter().try_for_each(|row| write_row(out, row, &widths))
    }

    fn line_cells(&self, index: usize, line: &Line) -> Vec<String> {
        let own = line.counters.as_deref().copied().unwrap_or_default();
        let [remote, local] = self.classes(&line.counts).map(|class| class.samples);
        let place = [
            index.to_string(),
            format!("{:#x}", line.address),
            node(line),
            line.physical.len().to_string(),
            share(self.transfers(&line.counts), self.transfers(&self.sharing.totals)),
        ];
        let totals = [local + remote, local, remote, own.nr_entries, own.load, own.store];
        let near =
            [own.st_l1hit, own.st_l1miss, own.st_na, own.ld_fbhit, own.ld_l1hit, own.ld_l2hit];
        let far =
            [own.ld_llchit, own.lcl_hitm, own.rmt_hit, own.rmt_hitm, own.lcl_dram, own.rmt_dram];
        let counts = [totals, near, far].into_iter().flatten().map(|count| count.to_string());
        place.into_iter().chain(counts).collect()
    }

    fn has(&self, key: Key) -> bool {
        keys(self.layout).contains(&key)
    }

    fn access_groups(&self) -> Vec<Group> {
        let (transfers, cycles) = match self.by_peers() {
            true => (group("Peer Snoop", [("Rmt", 7), ("Lcl", 7)]), ["rmt peer", "lcl peer"]),
            false => (group("HITM", [("RmtHitm", 7), ("LclHitm", 7)]), ["rmt hitm", "lcl hitm"]),
        };
        let code = self.has(Key::Iaddr);
        let groups = [
            Some(group("", [("Num", 5)])),
            Some(transfers),
            Some(group("Store Refs", [("L1 Hit", 7), ("L1 Miss", 7), ("N/A", 7)])),
            Some(group("Data address", [("Offset", 18), ("Node", 4), ("PA cnt", 6)])),
            self.has(Key::Pid).then(|| group("", [("Pid", 7)])),
            self.has(Key::Tid).then(|| group("", [("Tid", 7)])),
            code.then(|| group("", [("Code address", 18)])),
            Some(group("cycles", [(cycles[0], 8), (cycles[1], 8), ("load", 8)])),
            Some(group("Total", [("records", 7)])),
            Some(group("cpu", [("cnt", 8)])),
            code.then(|| group("", [("Symbol", 6)])),
            (code || self.has(Key::Dso)).then(|| group("Shared", [("Object", 6)])),
            (code && !self.layout.no_source).then(|| group("", [("Source:Line", 11)])),
            Some(group("", [("Node", 4)])),
        ];
        groups.into_iter().flatten().collect()
    }

    fn write_accesses(&self, out: &mut impl Write, lines: &[&Line]) -> io::Result<()> {
        let key = |access: &'_ Access| {
            let ids = [
                (Key::Pid, access.pid.into()),
                (Key::Tid, access.tid.into()),
                (Key::Iaddr, access.ip),
            ];
            let object = self.has(Key::Dso).then(|| access.code.object.clone());
            (access.offset, ids.map(|(key, value)| self.has(key).then_some(value)), object)
        };
        let merged: Vec<Vec<Merged>> =
            lines.iter().map(|line| merge(&line.accesses, key)).collect();
        let cells = lines
            .iter()
            .zip(&merged)
            .flat_map(|(line, rows)| rows.iter().map(|row| self.access_cells(line, row)));
        let cells: Vec<Vec<String>> = cells.collect();
        let widths = write_headings(out, &self.access_groups(), &cells)?;
        let mut cells = cells.iter();
        for (index, (line, rows)) in lines.iter().zip(&merged).enumerate() {
            let heading = self.outcomes(&line.counts).map(|count| count.to_string());
            let heading =
                [&[index.to_string()][..], &heading, &[format!("{:#x}", line.address)]].concat();
            writeln!(out, "  {:-<70}", "")?;
            write_row(out, &heading, &widths)?;
            writeln!(out, "  {:-<70}", "")?;
            for (row, cells) in rows.iter().zip(&mut cells) {
                write_row(out, cells, &widths)?;
                write_stacks(out, row.busiest)?;
            }
            writeln!(out)?;
        }
        Ok(())
    }

    /// The five counts that head a line's accesses, and that each access has a share of.
    fn outcomes(&self, counts: &Counts) -> [u64; 5] {
        let [remote, local] = self.classes(counts);
        let unplaced = counts.stores.saturating_sub(counts.store_hits + counts.store_misses);
        [remote.samples, local.samples, counts.store_hits, counts.store_misses, unplaced]
    }

    fn access_cells(&self, line: &Line, row: &Merged) -> Vec<String> {
        let (access, code) = (row.busiest, self.has(Key::Iaddr));
        let shares = self.outcomes(&row.counts).into_iter().zip(self.outcomes(&line.counts));
        let [remote, local] = self.classes(&row.counts);
        let (loads, cpus) = (row.counts.loads, row.all(|access| &access.cpus));
        let others = Timed {
            samples: loads.samples.saturating_sub(remote.samples + local.samples),
            cycles: loads.cycles.saturating_sub(remote.cycles).saturating_sub(local.cycles),
        };
        let (offset, has_object) = (access.offset, code || self.has(Key::Dso));
        let nodes = row.all(|access| &access.nodes).into_iter().map(|node| node.to_string());
        let mut cells = vec![String::new()];
        cells.extend(shares.map(|(part, whole)| share(part, whole)));
        cells.extend([format!("{offset:#x}"), node(line), line.physical.len().to_string()]);
        cells.extend(self.has(Key::Pid).then(|| access.pid.to_string()));
        let thread = || format!("{}:{}", access.tid, printable(&access.comm));
        cells.extend(self.has(Key::Tid).then(thread));
        cells.extend(code.then(|| format!("{:#x}", access.ip)));
        cells.extend([remote, local, others].map(|class| class.mean().unwrap_or(0).to_string()));
        cells.extend([row.counts.samples.to_string(), cpus.len().to_string()]);
        cells.extend(code.then(|| self.symbol(access)));
        cells.extend(has_object.then(|| printable(&access.code.object).into_owned()));
        cells.extend((code && !self.layout.no_source).then(|| source_line(access)));
        cells.push(Vec::from_iter(nodes).join(" "));
        cells
    }

    fn symbol(&self, access: &Access) -> String {
        let code = &access.code;
        let name = code.symbol.clone().unwrap_or_else(|| format!("{:#018x}", code.offset));
        let text = format!("[{}] {}", if code.kernel { 'k' } else { '.' }, printable(&name));
        text::shorten(&text, if self.layout.full_symbols { usize::MAX } else { SYMBOL_WIDTH })
            .into_owned()
    }
}

fn source_line(access: &Access) -> String {
    let code = &access.code;
    let text = match code.frames.first().and_then(|frame| frame.source.as_ref()) {
        Some((path, line)) => format!("{}:{line}", path.rsplit('/').next().unwrap_or(path)),
        None => format!("{}[{:x}]", code.object, code.offset),
    };
    printable(&text).into_owned()
}

fn write_stacks(out: &mut impl Write, access: &Access) -> io::Result<()> {
    for stack in &access.stacks {
        let mut lead = format!("--{}--", share(stack.samples, access.counts.samples));
        for code in std::iter::once(&access.code).chain(&stack.callers) {
            let name = code.symbol.clone().unwrap_or_else(|| format!("{:#x}", code.offset));
            writeln!(out, "{:>24}{}", std::mem::take(&mut lead), printable(&name))?;
        }
        writeln!(out)?;
    }
    Ok(())
}
