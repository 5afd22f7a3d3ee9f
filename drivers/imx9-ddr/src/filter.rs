//! Selecting transfers by their AXI ID.

/// How a SoC's AXI filters are arranged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FilterStyle {
    /// One filter serves counters 2, 3 and 4 (i.MX91 and i.MX93).
    Shared,
    /// Counters 2, 3, 4 and 5 have a filter each (i.MX94 and i.MX95).
    PerCounter,
}

impl FilterStyle {
    /// The width of a filter's ID and of its mask.
    pub const fn bits(self) -> u32 {
        match self {
            Self::Shared => 18,
            Self::PerCounter => 10,
        }
    }
}

/// Passes the transfers whose AXI ID equals `id` in every bit that is set in `mask`.
///
/// A set mask bit means "compare", which is the opposite of the i.MX8's `axi_mask`. That sense is
/// inferred from NXP's metrics for the i.MX95, and assumed to hold for the shared filter too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AxiFilter {
    id: u32,
    mask: u32,
}

impl AxiFilter {
    /// Passes every transfer.
    pub const ALL: Self = Self::new(0, 0);

    /// Bits of `id` outside `mask` have no effect, and are dropped so that filters which pass the
    /// same transfers are equal.
    pub const fn new(id: u32, mask: u32) -> Self {
        Self { id: id & mask, mask }
    }

    /// The ID to compare with.
    pub const fn id(self) -> u32 {
        self.id
    }

    /// The bits that are compared.
    pub const fn mask(self) -> u32 {
        self.mask
    }

    /// Whether a transfer with this AXI ID counts.
    pub const fn passes(self, id: u32) -> bool {
        id & self.mask == self.id
    }
}
