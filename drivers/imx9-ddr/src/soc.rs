//! The SoCs that have this monitor, and how they differ.

use core::fmt;

use crate::FilterStyle;

/// A member of the i.MX9 family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Soc {
    /// i.MX91, which has the i.MX93's events and filter.
    Imx91,
    /// i.MX93.
    Imx93,
    /// i.MX94, which has the i.MX95's events and filters but numbers its masters differently.
    Imx94,
    /// i.MX95.
    Imx95,
}

impl Soc {
    /// Every SoC that this crate knows.
    pub const ALL: &[Self] = &[Self::Imx91, Self::Imx93, Self::Imx94, Self::Imx95];

    /// The SoC that a Linux PMU's `identifier` file names, such as `imx95`.
    ///
    /// A kernel that predates the i.MX94 or i.MX95 calls it `imx93`. Where the device tree is at
    /// hand, [`Soc::from_compatible`] tells the truth.
    pub fn from_identifier(identifier: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|soc| soc.identifier() == identifier.trim())
    }

    /// The first SoC named in a device tree's `compatible` property, whose strings are separated
    /// by NUL. It may be the monitor's (`fsl,imx95-ddr-pmu`) or the root node's (`fsl,imx95`).
    pub fn from_compatible(compatible: &str) -> Option<Self> {
        let mut names = compatible.split('\0').filter_map(|name| name.strip_prefix("fsl,"));
        names.find_map(|name| Self::from_identifier(name.strip_suffix("-ddr-pmu").unwrap_or(name)))
    }

    /// The name that Linux gives in the PMU's `identifier` file.
    pub const fn identifier(self) -> &'static str {
        match self {
            Self::Imx91 => "imx91",
            Self::Imx93 => "imx93",
            Self::Imx94 => "imx94",
            Self::Imx95 => "imx95",
        }
    }

    /// The physical address of the [`RegisterBlock`](crate::RegisterBlock), if it is known.
    pub const fn base_address(self) -> Option<usize> {
        match self {
            Self::Imx91 | Self::Imx93 => Some(0x4e30_0dc0),
            Self::Imx94 | Self::Imx95 => Some(0x4e09_0dc0),
        }
    }

    /// The physical address of the controller's DEBUG19 register, on the SoCs whose bandwidth
    /// events count only while its bit 21 is set. U-Boot sets it by default; otherwise call
    /// [`enable_reference_events`](crate::enable_reference_events).
    pub const fn debug19_address(self) -> Option<usize> {
        match self {
            Self::Imx91 | Self::Imx93 => Some(0x4e30_0f48),
            Self::Imx94 | Self::Imx95 => None,
        }
    }

    /// Whether the counters share one AXI filter.
    pub const fn filter_style(self) -> FilterStyle {
        match self {
            Self::Imx91 | Self::Imx93 => FilterStyle::Shared,
            Self::Imx94 | Self::Imx95 => FilterStyle::PerCounter,
        }
    }
}

impl fmt::Display for Soc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "i.MX{}", self.identifier().trim_start_matches("imx"))
    }
}
