//! The findings in sentences, so that every front end says the same.
//!
//! The text holds names from the recording and its binaries as they are: escape it for its medium.

use hashbrown::HashSet;

use super::{Access, Basis, Code, Frame, Line, Sharing, Source, Verdict};

/// A fraction as `41%`, `2.5%` or `0.03%`.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        percent if percent >= 9.95 || percent == 0.0 => format!("{percent:.0}%"),
        percent if percent >= 0.095 => format!("{percent:.1}%"),
        percent if percent >= 0.005 => format!("{percent:.2}%"),
        _ => "under 0.01%".to_owned(),
    }
}

impl Code {
    /// One of its frames as `send at net.c:40`, or as much of that as is known.
    pub fn place(&self, frame: &Frame) -> String {
        let function = frame.function.clone();
        let function = function.unwrap_or_else(|| format!("{}+{:#x}", self.object, self.offset));
        match &frame.source {
            Some((path, line)) => {
                format!("{function} at {}:{line}", path.rsplit('/').next().unwrap_or(path))
            }
            None => function,
        }
    }
}

impl Access {
    /// Its [origin](Self::origin) as `send at net.c:40`.
    pub fn place(&self) -> String {
        let (code, frame) = self.origin();
        code.place(frame)
    }

    fn subject(&self, with_offset: bool) -> String {
        match &self.data {
            Some(name) if with_offset => format!("`{name}` at offset {}", self.offset),
            Some(name) => format!("`{name}`"),
            None => format!("offset {}", self.offset),
        }
    }

    fn user(&self) -> String {
        format!("thread {}, {}", self.tid as i32, self.place())
    }
}

impl Sharing {
    /// What a share amounts to: `41% of all samples wait here`.
    pub fn cost(&self, share: f64) -> String {
        match (self.source, self.basis) {
            (Source::Inferred, _) => format!("{} of all samples wait here", percent(share)),
            (_, Basis::Samples) => format!("its transfers are {} of all samples", percent(share)),
            (_, Basis::Latency) => {
                format!("its transfers take {} of all sampled latency", percent(share))
            }
        }
    }

    /// Who contends for the line, what that costs and what to do. It follows the verdict's title.
    pub fn explain(&self, line: &Line) -> String {
        let (cost, size) = (self.cost(line.share), self.line_size);
        let Some([one, other]) = line.rivals.map(|rivals| rivals.map(|at| &line.accesses[at]))
        else {
            return format!(
                "the line at {:#x} moves between cores, {}; {cost}.",
                line.address,
                doubt(line)
            );
        };
        let shared = match one.data.is_some() || other.data.is_some() {
            true => format!("one {size}-byte line"),
            false => format!("the {size}-byte line at {:#x}", line.address),
        };
        let same_name = one.data == other.data;
        let (first, second) = (one.subject(same_name), other.subject(same_name));
        let both = format!("{first} ({}) and {second} ({})", one.user(), other.user());
        let shared = match crowd(line) {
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
                one.subject(false),
                format_args!("thread {} ({})", one.tid as i32, one.place()),
                format_args!("thread {} ({})", other.tid as i32, other.place()),
            ),
        }
    }
}

fn crowd(line: &Line) -> usize {
    let waiting = line.accesses.iter().filter(|access| access.counts.waits.samples > 0);
    waiting.map(|access| access.tid).collect::<HashSet<u32>>().len()
}

fn doubt(line: &Line) -> &'static str {
    let mut pairs = line.accesses.windows(2);
    if pairs.all(|pair| pair[0].tid == pair[1].tid) {
        "but only one thread was sampled on it"
    } else if !line.accesses.iter().any(|access| access.writes) {
        "but no write to it was sampled"
    } else {
        "but there are too few samples to say over which bytes"
    }
}
