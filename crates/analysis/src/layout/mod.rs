//! Structures with the program's use of their fields, and orders that would serve that use better.

mod contention;
mod packing;
mod proposal;
mod usage;

use std::collections::BTreeSet;

use hwtally_symbols::is_called;
pub use hwtally_symbols::{Language, Record, RecordField, Role};

use self::usage::Usage;
use crate::filter::{Filter, Window};
use crate::inference::{Addresses, Error, Inference};
use crate::memory::Caches;
use crate::memory::observed::Observed;
use crate::symbols::Symbols;

/// A type with a smaller percentage than this is listed only if it is asked for, or has a proposal.
const LEAST_PERCENT: f64 = 0.5;

/// How one field is used.
#[derive(Clone, Debug, Default)]
pub struct FieldUse {
    /// The samples that waited for it.
    pub samples: u64,
    /// Their share of all periods, or of all latency.
    pub percent: f64,
    /// The threads that were sampled where it is read.
    pub readers: BTreeSet<u32>,
    /// The threads that were sampled where it is written.
    pub writers: BTreeSet<u32>,
}

/// A field or some padding, where a proposal puts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    /// Its index in the record; `None` for padding.
    pub field: Option<usize>,
    /// In bytes.
    pub offset: u64,
    /// In bytes.
    pub size: u64,
    /// The alignment that its declaration must state, if any.
    pub alignment: Option<u64>,
}

/// What a proposal is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Goal {
    /// Fewer lines for each visit to an object.
    Locality,
    /// A line of its own for each of these sets of fields, which different threads write or read.
    Separation(Vec<Vec<usize>>),
    /// Lines of its own for each object, as different threads write neighbouring ones.
    Isolation,
}

/// A better layout.
#[derive(Clone, Debug)]
pub struct Proposal {
    /// Why.
    pub goal: Goal,
    /// In the order of declaration.
    pub slots: Vec<Slot>,
    /// In bytes.
    pub size: u64,
    /// In bytes.
    pub alignment: u64,
    /// The cache lines that a visit to one object touches now, on average.
    pub lines_before: f64,
    /// The same with this layout.
    pub lines_after: f64,
}

/// Why there is no proposal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoProposal {
    /// No sample was tied to the type.
    Unsampled,
    /// The program does not wait for it, nor do threads share it falsely.
    NoStall,
    /// Threads share it, but were not found to do so falsely.
    Shared,
    /// Too few samples had addresses to say whether the program waits for it.
    FewAddresses,
    /// No order would touch notably fewer lines.
    Compact,
    /// The same, but a scan of an array of them uses only so many bytes of each.
    Sparse(u64),
    /// Threads falsely share the elements of this field.
    SharedElements(usize),
    /// It is a union, an enum or a tuple, or has a virtual base.
    FixedOrder,
    /// Its language or a field's type cannot be written, or its offsets follow rules that are not known.
    Unwritable,
}

impl NoProposal {
    /// Its spelling in machine formats.
    pub fn key(self) -> &'static str {
        match self {
            Self::Unsampled => "unsampled",
            Self::NoStall => "no-stall",
            Self::Shared => "shared",
            Self::FewAddresses => "few-addresses",
            Self::Compact => "compact",
            Self::Sparse(_) => "sparse",
            Self::SharedElements(_) => "shared-elements",
            Self::FixedOrder => "fixed-order",
            Self::Unwritable => "unwritable",
        }
    }
}

/// One type.
#[derive(Clone, Debug)]
pub struct TypeLayout {
    /// As it is declared now.
    pub record: Record,
    /// The binary that describes it.
    pub object: String,
    /// One for each of its fields.
    pub uses: Vec<FieldUse>,
    /// The samples that waited for it.
    pub samples: u64,
    /// Their share.
    pub percent: f64,
    /// A better layout.
    pub proposal: Result<Proposal, NoProposal>,
}

impl TypeLayout {
    /// The offset and the size of each run of bytes that no field has, the tail included.
    pub fn holes(&self) -> Vec<(u64, u64)> {
        let (mut holes, mut end) = (Vec::new(), Some(0u64));
        let fields = self.record.fields.iter().map(|field| (field.offset, field.size));
        for (offset, size) in fields.chain([(self.record.size, Some(0))]) {
            holes.extend(end.filter(|end| *end < offset).map(|end| (end, offset - end)));
            end = size.map(|size| offset.saturating_add(size).max(end.unwrap_or(0)));
        }
        // Which bytes an enum or a virtual base has is not described.
        if self.record.has_fixed_order { Vec::new() } else { holes }
    }
}

/// The result.
#[derive(Clone, Debug)]
pub struct Layouts {
    /// Where the addresses come from.
    pub addresses: Addresses,
    /// Those of the recorded machine.
    pub caches: Caches,
    /// The percentage of the samples that are in code with no debug information, and so have no types.
    pub undescribed: f64,
    /// Those with a proposal first, then the costliest.
    pub types: Vec<TypeLayout>,
}

/// The types that samples waited for, or those called `wanted`, sampled or not.
pub fn analyse<'a>(symbols: &'a Symbols<'a>, wanted: Option<&str>) -> Result<Layouts, Error> {
    let inference = Inference::if_needed(symbols)?;
    let observed =
        Observed::collect(symbols, inference.as_ref(), &Window::default(), &Filter::default());
    let caches = Caches::of(symbols.recording());
    let mut all = usage::collect(symbols, &observed, inference.is_some());
    all.retain(|it| wanted.map_or(it.is_whole, |name| is_called(&it.record.name, name)));
    if let Some(name) = wanted.filter(|_| all.is_empty()) {
        all = usage::by_search(symbols, &observed, inference.is_some(), name);
    }
    let shared = contention::falsely_shared(symbols, &observed, &all);
    let described = all.into_iter().map(|usage| {
        let proposal = proposal::propose(&usage, contention::of(&usage, &shared), caches.line);
        let Usage { record, object, uses, .. } = usage;
        TypeLayout {
            object: symbols.recording().timeline().object(object).name(),
            samples: uses.iter().map(|field| field.samples).sum(),
            percent: uses.iter().fold(0.0, |sum, field| sum + field.percent),
            record,
            uses,
            proposal,
        }
    });
    let is_listed =
        |it: &TypeLayout| wanted.is_some() || it.percent >= LEAST_PERCENT || it.proposal.is_ok();
    let mut types: Vec<TypeLayout> = described.filter(is_listed).collect();
    types.sort_by(|a, b| {
        a.proposal.is_err().cmp(&b.proposal.is_err()).then(b.percent.total_cmp(&a.percent))
    });
    let undescribed = observed
        .landings
        .iter()
        .filter(|((at, _), _)| symbols.elf_address(*at).is_none_or(|(elf, pc)| !elf.describes(pc)));
    Ok(Layouts {
        addresses: Addresses::of(symbols.recording()),
        undescribed: undescribed.fold(0.0, |sum, (_, charge)| sum + observed.percent(charge)),
        caches,
        types,
    })
}
