//! `--sort parent`: the innermost function on a sample's stack whose name matches a pattern.

use hwtally_recording::Sample;
use regex_lite::Regex;

use crate::frames::{Detail, FrameId, Function, Inlines};
use crate::resolve::Resolver;
use crate::symbols::{SymbolRef, Symbols};

/// Which functions count as parents.
#[derive(Clone, Debug)]
pub struct ParentPattern(Regex);

/// perf's: the kernel's entry points, under the names that they once had.
impl Default for ParentPattern {
    fn default() -> Self {
        #[expect(clippy::expect_used, reason = "the pattern is a constant")]
        "^sys_|^do_page_fault".parse().expect("a valid pattern")
    }
}

impl std::str::FromStr for ParentPattern {
    type Err = regex_lite::Error;

    fn from_str(pattern: &str) -> Result<Self, Self::Err> {
        Regex::new(pattern).map(Self)
    }
}

/// Each worker has its own.
pub(super) struct ParentFinder<'a> {
    symbols: &'a Symbols<'a>,
    pattern: ParentPattern,
    resolver: Resolver<'a>,
    /// By frame id: its symbol, if that matches.
    matches: Vec<Option<SymbolRef>>,
    stack: Vec<usize>,
}

impl<'a> ParentFinder<'a> {
    pub(super) fn new(symbols: &'a Symbols<'a>, pattern: ParentPattern) -> Self {
        let detail = Detail { inlines: Inlines::Never, ..Detail::default() };
        let resolver = Resolver::new(symbols, detail, None);
        Self { symbols, pattern, resolver, matches: Vec::new(), stack: Vec::new() }
    }

    pub(super) fn parent_of(&mut self, sample: &Sample) -> Option<SymbolRef> {
        let Self { symbols, pattern, resolver, matches, stack } = self;
        let sampled = resolver.sampled(sample);
        stack.clear();
        stack.extend(resolver.stack(sample, sampled).iter().map(|frame| frame.0 as usize));
        for id in matches.len()..resolver.frames().len() {
            matches.push(match resolver.frame(FrameId(id as u32)).function {
                Function::Symbol(symbol) if pattern.0.is_match(&symbols.name(symbol)) => {
                    Some(symbol)
                }
                _ => None,
            });
        }
        stack.iter().find_map(|frame| matches[*frame])
    }
}
