//! The distinct places on stacks, under one numbering for all workers.

use std::ops::Index;

use hwtally_format::record::CpuMode;
use hwtally_recording::timeline::ObjectId;

use crate::IndexMap;
use crate::frames::{Frame, Function};
use crate::symbols::Symbols;

/// An index into [`Sites`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SiteId(pub u32);

/// A frame with its names.
#[derive(Clone, Debug)]
pub struct Site {
    /// The frame.
    pub frame: Frame,
    /// The demangled function or, as flame graphs have it, its binary in brackets: `[libz.so.1]`.
    pub label: String,
    /// The short name of its binary.
    pub object: Option<String>,
}

impl Site {
    pub(super) fn new(symbols: &Symbols, frame: &Frame) -> Self {
        let timeline = symbols.recording().timeline();
        let object =
            (frame.object != ObjectId::UNKNOWN).then(|| timeline.object(frame.object).name());
        let label = frame.name(symbols).unwrap_or_else(|| match object.as_deref() {
            Some(name) if name.starts_with('[') => name.to_owned(),
            name => format!("[{}]", name.unwrap_or("unknown")),
        });
        Self { frame: frame.clone(), label, object }
    }

    /// The function's name, if it has one.
    pub fn name(&self) -> Option<&str> {
        (!matches!(self.frame.function, Function::Unnamed(_))).then_some(&self.label)
    }

    /// Whether it is in a kernel, the host's or a guest's.
    pub fn is_kernel(&self) -> bool {
        matches!(self.frame.mode, CpuMode::Kernel | CpuMode::GuestKernel)
    }
}

/// The sites met so far. Ids are dense, from 0.
#[derive(Debug, Default)]
pub struct Sites(IndexMap<Frame, Site>);

impl Sites {
    pub(super) fn intern(&mut self, site: Site) -> SiteId {
        SiteId(self.0.insert_full(site.frame.clone(), site).0 as u32)
    }

    /// Each, in the order of their ids.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Site> {
        self.0.values()
    }
}

impl Index<SiteId> for Sites {
    type Output = Site;

    fn index(&self, id: SiteId) -> &Site {
        &self.0[id.0 as usize]
    }
}
