//! Unwinds and names one batch of samples after another, beside other workers.

use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;
use hwtally_recording::Sample;
use hwtally_recording::timeline::ObjectId;

use super::{Access, Choice, Lookup, ResolvedSample, Site, SiteId, Sites};
use crate::filter::SampleFilter;
use crate::frames::{Detail, FrameId, Frames};
use crate::inference::Inference;
use crate::profile::Totals;
use crate::stack::StackWalker;
use crate::symbols::{SymbolRef, Symbols};

/// A walk through a large array has a name for every element, so the cache of them is bounded.
const MOST_VARIABLES: usize = 1 << 16;

/// One of the worker's frames.
struct Known {
    /// Until it is handed over.
    site: Option<Site>,
    id: SiteId,
}

impl Known {
    fn id(&mut self, sites: &mut Sites) -> SiteId {
        if let Some(site) = self.site.take() {
            self.id = sites.intern(site);
        }
        self.id
    }
}

pub(super) struct Worker<'a> {
    symbols: &'a Symbols<'a>,
    choice: &'a Choice,
    filter: SampleFilter<'a>,
    names_data: bool,
    inference: Option<&'a Inference<'a>>,
    frames: Frames<'a>,
    known: Vec<Known>,
    variables: HashMap<(SymbolRef, u64), Arc<str>>,
    /// The batch: each row, its sampled frame, and its part of `stacks`.
    rows: Vec<(ResolvedSample, FrameId, Range<usize>)>,
    stacks: Vec<FrameId>,
    pub(super) walker: StackWalker<'a>,
    pub(super) hidden: u64,
}

impl<'a> Worker<'a> {
    pub(super) fn new(
        symbols: &'a Symbols<'a>,
        choice: &'a Choice,
        lookup: Lookup,
        inference: Option<&'a Inference<'a>>,
    ) -> Self {
        let detail =
            Detail { lines: lookup >= Lookup::Lines, offsets: false, inlines: choice.inlines };
        let filter = SampleFilter::new(symbols, &choice.window, &choice.filter);
        let names_data = lookup == Lookup::Data;
        let (frames, walker) = (Frames::new(symbols, detail), StackWalker::new(symbols));
        let (known, variables, rows, stacks, hidden) = Default::default();
        Self {
            symbols,
            choice,
            filter,
            names_data,
            inference,
            frames,
            known,
            variables,
            rows,
            stacks,
            walker,
            hidden,
        }
    }

    pub(super) fn add(&mut self, sample: &Sample) {
        let (recording, choice) = (self.symbols.recording(), self.choice);
        if !self.filter.allows(sample) {
            self.hidden += u64::from(choice.window.holds(sample));
            return;
        }
        let sampled = self.frames.sampled(recording.locate(sample), sample.mode());
        let (stack, access) = (self.stack(sample, sampled), self.access(sample));
        let cost = if choice.by_latency { access.weight.access.max(1) } else { sample.period };
        let row = ResolvedSample {
            event: sample.event,
            totals: Totals { samples: 1, period: sample.period, cost },
            time: sample.time(),
            task: sample.task,
            cpu: sample.cpu().filter(|cpu| *cpu != u32::MAX),
            ip: sample.ip(),
            site: SiteId::default(),
            access,
        };
        self.rows.push((row, sampled, stack));
    }

    fn name_new_frames(&mut self) {
        for id in self.known.len()..self.frames.iter().len() {
            let frame = self.frames.get(FrameId(id as u32));
            self.known
                .push(Known { site: Some(Site::new(self.symbols, frame)), id: SiteId::default() });
        }
    }

    fn stack(&mut self, sample: &Sample, sampled: FrameId) -> Range<usize> {
        let start = self.stacks.len();
        for entry in self.walker.walk(sample) {
            self.stacks.extend_from_slice(self.frames.on_stack(entry));
        }
        // A precise sample's stack is taken a little later, and a kernel sample's may be the user's
        // part alone.
        let wanted = self.frames.get(sampled);
        let mut frames = self.stacks[start..].iter().map(|id| self.frames.get(*id));
        let innermost = frames.find(|frame| !frame.is_inlined());
        if innermost.is_none_or(|at| at.object != wanted.object || at.function != wanted.function) {
            self.stacks.insert(start, sampled);
        }
        self.name_new_frames();
        start..self.stacks.len()
    }

    fn access(&mut self, sample: &Sample) -> Access {
        let mut access = Access {
            address: sample.address().filter(|address| *address != 0),
            physical_address: sample.physical_address().filter(|address| *address != 0),
            source: sample.data_source(),
            weight: sample.weight().unwrap_or_default(),
            ..Access::default()
        };
        if let Some(touch) = self.inference.and_then(|inference| inference.blamed(sample).ok()) {
            (access.address, access.is_inferred) = (Some(touch.address), true);
        }
        if let Some(address) = access.address.filter(|_| self.names_data) {
            let place = self.symbols.data_at(sample.space, sample.moment, address);
            access.object = Some(place.object()).filter(|object| *object != ObjectId::UNKNOWN);
            if self.variables.len() == MOST_VARIABLES {
                self.variables.clear();
            }
            access.variable = place.symbol.map(|(symbol, offset)| {
                let name = || self.symbols.data_name(symbol, offset).into();
                Arc::clone(self.variables.entry((symbol, offset)).or_insert_with(name))
            });
        }
        access
    }

    /// Empties the batch into `visit`.
    pub(super) fn hand_over<Error>(
        &mut self,
        sites: &mut Sites,
        mut visit: impl FnMut(&ResolvedSample, &[SiteId], &Sites) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut stack = Vec::new();
        for (mut row, sampled, frames) in self.rows.drain(..) {
            row.site = self.known[sampled.0 as usize].id(sites);
            stack.clear();
            let frames = self.stacks[frames].iter();
            stack.extend(frames.map(|frame| self.known[frame.0 as usize].id(sites)));
            visit(&row, &stack, sites)?;
        }
        self.stacks.clear();
        Ok(())
    }
}
