//! What the index remembers about entries once it has read them. `scopes` and `definitions` fill
//! these in.

use std::ops::Range;
use std::sync::OnceLock;

use gimli::UnitOffset;
use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::ranges::RangeMap;

/// Finds an entry again, without borrowing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct EntryId {
    pub(super) unit: usize,
    pub(super) offset: UnitOffset,
}

/// The functions of one unit.
pub(super) struct Functions {
    pub(super) by_address: RangeMap<usize>,
    pub(super) bodies: Vec<(UnitOffset, OnceLock<Body>)>,
}

#[derive(Default)]
pub(super) struct Body {
    /// Each scope comes before those within it.
    pub(super) scopes: Vec<Scope>,
    /// The variables that have a location, each with its scope.
    pub(super) variables: Vec<(UnitOffset, usize)>,
}

/// A function, an inlined call or a block.
pub(super) struct Scope {
    pub(super) offset: UnitOffset,
    pub(super) code: SmallVec<[Range<u64>; 1]>,
    /// The function or inlined call that this is, or is a block of.
    pub(super) call: usize,
    /// One past the last scope within this one.
    pub(super) end: usize,
}

/// The number of a qualified name.
pub(super) type NameId = usize;

#[derive(Default)]
pub(super) struct Definitions {
    pub(super) declared: HashMap<EntryId, NameId>,
    /// `None` where types of different sizes share a name, as C allows.
    pub(super) defined: HashMap<NameId, Option<(EntryId, u64)>>,
}
