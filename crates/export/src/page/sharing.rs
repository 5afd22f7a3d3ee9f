//! Contended cache lines, each of which opens to show who touches it.

use std::cmp::Reverse;

use hwtally_analysis::sharing::{Access, Basis, Line, Sharing, Source, Verdict, percent};
use hwtally_analysis::wording::grouped;
use maud::{Markup, html};

use super::Page;
use super::bytes::{self, Threads};
use super::text::{name, number_cell, pruned, sentence};

const MOST_LINES: usize = 40;
const MOST_ACCESSES: usize = 40;
const MOST_CALLERS: usize = 4;

impl Page {
    /// Adds the section of cache lines.
    pub fn sharing(&mut self, sharing: &Sharing) {
        let lines = &sharing.lines[..sharing.lines.len().min(MOST_LINES)];
        let totals = Verdict::ALL.map(|verdict| (verdict, sharing.total(verdict)));
        let content = html! {
            @if lines.is_empty() { p { "No contended cache line was found." } }
            div.totals { @for (verdict, total) in totals.iter().filter(|(_, total)| total.lines > 0) {
                div {
                    (chip(*verdict))
                    b { (percent(total.share)) }
                    span.dim { "on " (grouped(total.lines)) @if total.lines == 1 { " line" } @else { " lines" } }
                }
            } }
            @for (index, line) in lines.iter().enumerate() {
                details.line open[index == 0] { (summary(line)) (details(sharing, line)) }
            }
            @if !lines.is_empty() {
                p.note { "Costs are shares of " @match sharing.basis {
                    Basis::Samples => "all samples.",
                    Basis::Latency => "all sampled latency.",
                } }
            }
            (pruned(lines.len(), sharing.contended_lines() as usize, "contended lines"))
        };
        self.section("lines", "Cache lines", content);
    }
}

fn chip(verdict: Verdict) -> Markup {
    html! { span class={ "verdict " (verdict.key()) } { (verdict.title()) } }
}

fn summary(line: &Line) -> Markup {
    let busiest = line.accesses.iter().max_by_key(|access| access.counts.waits.samples);
    let rivals = line.rivals.iter().flatten().map(|index| &line.accesses[*index]);
    let mut names: Vec<String> = (rivals.chain(busiest.filter(|_| line.rivals.is_none())))
        .map(|access| name(&access.data.clone().unwrap_or_else(|| access.place())))
        .collect();
    names.dedup();
    html! {
        summary {
            b.cost { (percent(line.share)) }
            (chip(line.verdict))
            span.name { (names.join("  ·  ")) }
            code.dim {
                (format!("{:#x}", line.address))
                @if let Some(region) = &line.region { " in " (name(region)) }
            }
        }
    }
}

fn details(sharing: &Sharing, line: &Line) -> Markup {
    let threads = Threads::of(line);
    let mut accesses: Vec<&Access> = line.accesses.iter().collect();
    accesses.sort_by_key(|access| Reverse((access.counts.waits.samples, access.counts.samples)));
    accesses.truncate(MOST_ACCESSES);
    accesses.sort_by_key(|access| (access.offset, access.tid));
    let is_measured = sharing.source == Source::Hardware;
    html! {
        p { b { (line.verdict.title()) ": " } (sentence(&sharing.explain(line))) }
        (bytes::picture(line, sharing.line_size, &threads))
        div.scroll.tall tabindex="0" { table {
            thead { tr {
                th.number { "Offset" } th { "Data" } th { "Thread" }
                th.number { "Loads" } th.number { "Stores" }
                @if is_measured { th.number { "Transfers" } th.number { "Mean cycles" } }
                @else { th.number { "Waits" } }
                th.wide { "Code" }
            } }
            tbody { @for access in &accesses { (row(access, &threads, is_measured)) } }
        } }
        (pruned(accesses.len(), line.accesses.len(), "accesses"))
    }
}

fn row(access: &Access, threads: &Threads, is_measured: bool) -> Markup {
    let counts = &access.counts;
    let callers = access.stacks.first().into_iter().flat_map(|stack| &stack.callers);
    let path = std::iter::once(&access.code).chain(callers).flat_map(|code| {
        code.frames.iter().filter(|frame| !frame.library).map(|frame| code.place(frame))
    });
    let callers: Vec<String> = path.skip(1).take(MOST_CALLERS).collect();
    html! { tr {
        td.number { (access.offset) }
        td.name.whole { @if let Some(data) = &access.data { (name(data)) } }
        td.whole { (threads.label(access)) }
        @for count in [counts.loads.samples, counts.stores, counts.waits.samples] {
            (number_cell(Some(count)))
        }
        @if is_measured { (number_cell(counts.waits.mean())) }
        td.name {
            (name(&access.place()))
            @if !callers.is_empty() { span.dim { " ← " (name(&callers.join(" ← "))) } }
        }
    } }
}
