//! The findings on cache lines, in sentences.

use std::collections::HashSet;

use hwtally_analysis::sharing::{
    Access, Basis, Code, Evidence, Finding, Frame, Line, Sharing, Source, Timed, Verdict,
};

use crate::block::Text;
use crate::number::{counted, grouped, percent};
use crate::style::{self, Style};

/// Contention is spread if no line has one in this many of the transfers.
const SPREAD: u64 = 20;
/// A smaller share of polling is not mentioned.
const NOTABLE: f64 = 0.01;

/// One of an instruction's frames as `send at net.c:40`, or as much of that as is known.
pub(super) fn frame_place(code: &Code, frame: &Frame) -> String {
    let function = frame.function.clone();
    let function = function.unwrap_or_else(|| format!("{}+{:#x}", code.object, code.offset));
    match &frame.source {
        Some((path, line)) => {
            format!("{function} at {}:{line}", path.rsplit('/').next().unwrap_or(path))
        }
        None => function,
    }
}

/// The same for an access's [origin](Access::origin).
pub(crate) fn place(access: &Access) -> String {
    let (code, frame) = access.origin();
    frame_place(code, frame)
}

fn subject(access: &Access, with_offset: bool) -> String {
    match &access.data {
        Some(name) if with_offset => format!("`{name}` at offset {}", access.offset),
        Some(name) => format!("`{name}`"),
        None => format!("offset {}", access.offset),
    }
}

fn user(access: &Access) -> String {
    format!("thread {}, {}", access.tid as i32, place(access))
}

/// What a share amounts to: `41% of all samples wait here`.
fn cost(sharing: &Sharing, share: f64) -> String {
    match (sharing.source, sharing.basis) {
        (Source::Inferred, _) => format!("{} of all samples wait here", percent(share)),
        (_, Basis::Samples) => format!("its transfers are {} of all samples", percent(share)),
        (_, Basis::Latency) => {
            format!("its transfers take {} of all sampled latency", percent(share))
        }
    }
}

/// Who contends for the line, what that costs and what to do. It follows the verdict's title.
pub fn explain(sharing: &Sharing, line: &Line) -> String {
    sentences(sharing, line, &cost(sharing, line.share))
}

/// The same for all the lines of a finding, with the evidence and how far to trust the cost.
pub fn explain_finding(sharing: &Sharing, finding: &Finding) -> String {
    let cost = match (finding.lines, sharing.source) {
        (1, _) => cost(sharing, finding.share),
        (lines, Source::Inferred) => format!(
            "{} of all samples wait at {}{} like this one",
            percent(finding.share),
            if finding.has_unseen_lines { "over " } else { "" },
            counted(lines, "line")
        ),
        (lines, Source::Hardware) => {
            format!(
                "with {} like it, {}",
                counted(lines - 1, "more line"),
                cost(sharing, finding.share)
            )
        }
    };
    let said = sentences(sharing, sharing.example(finding), &cost);
    let polling = (finding.polling >= NOTABLE)
        .then(|| format!("Another {} only poll, which is not counted.", percent(finding.polling)));
    let confirmed = finding.is_confirmed.then(|| "Watchpoints confirmed it.".to_owned());
    let all = [Some(said), confirmed, polling, cost_caveat(finding).map(str::to_owned)];
    all.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// Why padding may gain far more or less than a finding's share, as a sentence.
pub fn cost_caveat(finding: &Finding) -> Option<&'static str> {
    match finding.verdict.blames_layout() {
        true if finding.has_unseen_lines => Some(
            "The cost may be far off: it includes an estimate for the lines on which only one thread was sampled.",
        ),
        true if finding.has_plain_stores => Some(
            "The cost may be far off: a plain store does not wait for its line, but stalls later \
             instructions.",
        ),
        _ => None,
    }
}

fn sentences(sharing: &Sharing, line: &Line, cost: &str) -> String {
    let size = sharing.line_size;
    let Some([one, other]) = line.rivals.map(|rivals| rivals.map(|at| &line.accesses[at])) else {
        return format!(
            "the line at {:#x} moves between cores, {}; {cost}.",
            line.address,
            why_unjudged(line)
        );
    };
    let shared = match one.data.is_some() || other.data.is_some() {
        true => format!("one {size}-byte line"),
        false => format!("the {size}-byte line at {:#x}", line.address),
    };
    let same_name = one.data == other.data;
    let (first, second) = (subject(one, same_name), subject(other, same_name));
    let both = format!("{first} ({}) and {second} ({})", user(one), user(other));
    let shared = match waiting_threads(line) {
        ..=2 => shared,
        threads => format!("{shared}, which {threads} threads wait for"),
    };
    match line.verdict {
        _ if line.in_libc => format!(
            "{both} are in memory that the C library is managing; {cost}. Usually one thread frees what \
                 another allocated: reuse the blocks, or free them where they were made."
        ),
        Verdict::FalseSharing => {
            format!("{both} share {shared}; {cost}. Put them on separate lines.")
        }
        Verdict::Mixed => format!(
            "{both} share {shared}; {cost}. Separate lines would save part of that, but the \
                 threads also use some of the same bytes."
        ),
        Verdict::TrueSharing | Verdict::Unknown => format!(
            "{} is used by both {} and {}, in {shared}; {cost}. Padding will not help: \
                 give each thread its own copy, or touch it less often.",
            subject(one, false),
            format_args!("thread {} ({})", one.tid as i32, place(one)),
            format_args!("thread {} ({})", other.tid as i32, place(other)),
        ),
    }
}

fn waiting_threads(line: &Line) -> usize {
    let waiting = line.accesses.iter().filter(|access| access.counts.waits.samples > 0);
    waiting.map(|access| access.tid).collect::<HashSet<u32>>().len()
}

fn why_unjudged(line: &Line) -> &'static str {
    let mut pairs = line.accesses.windows(2);
    if pairs.all(|pair| pair[0].tid == pair[1].tid) {
        "but only one thread was sampled on it"
    } else if !line.accesses.iter().any(|access| access.writes) {
        "but no write to it was sampled"
    } else {
        "but there are too few samples to say over which bytes"
    }
}

pub(super) fn verdict_style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::FalseSharing | Verdict::Mixed => style::ERROR,
        Verdict::TrueSharing => style::WARNING,
        Verdict::Unknown => style::HEADING,
    }
}

/// The finding that the line stands for or, if there is none, the line's own verdict.
pub(super) fn verdict(sharing: &Sharing, line: &Line) -> Text {
    let label = format!("{}:", line.verdict.title());
    let finding = finding_of(sharing, line);
    let body = finding.map_or_else(|| explain(sharing, line), |it| explain_finding(sharing, it));
    Text::labelled(label, verdict_style(line.verdict), body)
}

/// The finding that `line` stands for.
pub(super) fn finding_of<'a>(sharing: &'a Sharing, line: &Line) -> Option<&'a Finding> {
    sharing.findings.iter().find(|finding| std::ptr::eq(sharing.example(finding), line))
}

/// Nothing if no line was found but some may have been missed.
pub(super) fn overview(sharing: &Sharing) -> Option<Text> {
    if sharing.contended_lines() == 0 {
        let clear = || Text::labelled("No contended cache lines.", style::GOOD, why_none(sharing));
        return sharing.blind_spots.is_empty().then(clear);
    }
    let parts = Verdict::ALL.into_iter().filter_map(|verdict| {
        let total = sharing.total(verdict);
        let kind = match verdict {
            Verdict::FalseSharing => "falsely shared",
            Verdict::Mixed => "both falsely and truly shared",
            Verdict::TrueSharing => "truly shared",
            Verdict::Unknown => "with too little evidence to judge",
        };
        (total.lines > 0)
            .then(|| format!("{} {kind} ({})", grouped(total.lines), percent(total.share)))
    });
    let whole = match sharing.basis {
        Basis::Samples => "all samples",
        Basis::Latency => "all sampled latency",
    };
    let parts = parts.collect::<Vec<_>>().join(", ");
    let body =
        format!("{parts}. Costs are shares of {whole}.{}", spread(sharing).unwrap_or_default());
    let label = format!("{}:", counted(sharing.contended_lines(), "contended cache line"));
    Some(Text::labelled(label, style::HEADING, body))
}

/// A sentence, with a space before it, if no line stands out.
pub fn spread(sharing: &Sharing) -> Option<String> {
    let lines = sharing.lines.iter().map(|line| line.counts.waits.samples);
    let pooled = sharing.findings.iter().filter(|_| sharing.source == Source::Inferred);
    let worst = lines.chain(pooled.map(|finding| finding.waits)).max()?;
    let all = sharing.totals.waits.samples;
    (worst * SPREAD < all).then(|| {
        let (worst, all) = (grouped(worst), grouped(all));
        format!(" The load is spread thinly: the worst line has only {worst} of the {all} waits.")
    })
}

fn why_none(sharing: &Sharing) -> String {
    if sharing.one_thread {
        return "One thread did the work.".to_owned();
    }
    let Some(evidence) = &sharing.evidence else {
        return "No sampled access was served from another core's cache.".to_owned();
    };
    let reasons = [
        (evidence.never_together, "never from two CPUs at once"),
        (evidence.taken_in_turns, "in turns"),
        (evidence.seldom_touched, "too seldom to matter, or to judge"),
        (evidence.only_polled, "the time there is spent polling, which padding would not save"),
    ];
    let reasons = reasons.iter().filter(|(lines, _)| *lines > 0);
    let reasons = reasons
        .map(|(lines, how)| format!("Threads share {}, but {how}.", counted(*lines, "line")));
    match reasons.collect::<Vec<_>>().join(" ") {
        none if none.is_empty() => {
            "No thread was seen to keep writing a line that another uses.".to_owned()
        }
        reasons => reasons,
    }
}

pub(super) fn provenance(sharing: &Sharing) -> String {
    let totals = &sharing.totals;
    if let Some(evidence) = &sharing.evidence {
        return inference(totals.samples, evidence);
    }
    let kinds = [
        (totals.local_hitm, "local HITM"),
        (totals.remote_hitm, "remote HITM"),
        (totals.local_peer, "local peer"),
        (totals.remote_peer, "remote peer"),
    ];
    let transfers = kinds.iter().filter(|(timed, _)| timed.samples > 0).map(|(timed, kind)| {
        let mean = Timed::mean(*timed).map(|cycles| format!(" (mean {} cycles)", grouped(cycles)));
        format!(", {} {kind}{}", grouped(timed.samples), mean.unwrap_or_default())
    });
    format!(
        "From hardware samples: {}, {}{}.",
        counted(totals.loads.samples, "load"),
        counted(totals.stores, "store"),
        transfers.collect::<String>()
    )
}

fn inference(samples: u64, evidence: &Evidence) -> String {
    let share = |part: u64| percent(part as f64 / samples.max(1) as f64);
    let chief_loss = evidence.unaddressed.first().filter(|_| evidence.addressed * 2 < samples);
    let chief_loss =
        chief_loss.map(|(why, lost)| format!(" ({} were {})", share(*lost), why.phrase()));
    let watched = match evidence.watched {
        0 => "No watchpoints were used.".to_owned(),
        lines => format!("Watchpoints checked {}.", counted(lines, "line")),
    };
    format!(
        "Inferred from {}, not measured by the hardware: {} gave a data address{}, and {} were \
         taken while another thread ran. {watched}",
        counted(samples, "timer sample"),
        share(evidence.addressed),
        chief_loss.unwrap_or_default(),
        share(evidence.concurrent),
    )
}
