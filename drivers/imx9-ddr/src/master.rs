//! The bus masters of the i.MX94 and i.MX95, by the AXI IDs that NXP's metrics give them.

use crate::{AxiFilter, Soc};

/// A source of memory traffic that the filters can pick out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Master {
    name: &'static str,
    part_of: Option<&'static str>,
    filters: &'static [AxiFilter],
}

impl Master {
    /// Every master of `soc`, each followed by its parts. NXP gives none for the i.MX91 and i.MX93.
    pub const fn all(soc: Soc) -> &'static [Self] {
        match soc {
            Soc::Imx95 => IMX95,
            Soc::Imx94 => IMX94,
            Soc::Imx91 | Soc::Imx93 => &[],
        }
    }

    /// The master of `soc` called `name`, in any letter case.
    pub fn named(soc: Soc, name: &str) -> Option<Self> {
        Self::all(soc).iter().copied().find(|master| master.name.eq_ignore_ascii_case(name))
    }

    /// A short lower-case name, such as `gpu` or `a55-3`.
    pub const fn name(self) -> &'static str {
        self.name
    }

    /// The name of the master whose traffic includes this one's: `a55` for `a55-3`.
    pub const fn part_of(self) -> Option<&'static str> {
        self.part_of
    }

    /// The filters whose counts add up to the master's traffic. No ID passes two of them.
    pub const fn filters(self) -> &'static [AxiFilter] {
        self.filters
    }
}

/// Rows of `"name" [in "whole"]: id / mask [, id / mask]…;`.
macro_rules! masters {
    (@whole) => { None };
    (@whole $whole:literal) => { Some($whole) };
    ($($name:literal $(in $whole:literal)?: $($id:literal / $mask:literal),+;)*) => {
        &[$(Master {
            name: $name,
            part_of: masters!(@whole $($whole)?),
            filters: &[$(AxiFilter::new($id, $mask)),+],
        }),*]
    };
}

const IMX94: &[Master] = masters! {
    "a55": 0x000 / 0x3fc;
    "a55-0" in "a55": 0x000 / 0x3ff;
    "a55-1" in "a55": 0x001 / 0x00f;
    "a55-2" in "a55": 0x002 / 0x00f;
    "a55-3" in "a55": 0x003 / 0x00f;
    "dsu-l3": 0x007 / 0x00f;
    "m33-0": 0x008 / 0x00f;
    "m33-1": 0x005 / 0x00f;
    "m7-0": 0x009 / 0x00f;
    "m7-1": 0x004 / 0x00f;
    "sentinel": 0x00a / 0x00f;
    "edma1": 0x00b / 0x00f;
    "edma2": 0x00c / 0x00f;
    "netc": 0x00d / 0x00f;
    "aonmix": 0x00f / 0x00f;
    "npu": 0x010 / 0x3f0;
    "usdhc1": 0x0b0 / 0x3f0;
    "usdhc2": 0x0c0 / 0x3f0;
    "usdhc3": 0x0d0 / 0x3f0;
    "xspi": 0x0f0 / 0x3f0;
    "pcie1": 0x100 / 0x3f0;
    "pcie2": 0x006 / 0x00f;
    "usb1": 0x140 / 0x3f0;
    "usb2": 0x150 / 0x3f0;
    "pxp": 0x2a0 / 0x3f0;
    "dcif": 0x2b0 / 0x3f0;
};

const IMX95: &[Master] = masters! {
    "a55": 0x000 / 0x3fc, 0x004 / 0x3fe;
    "a55-0" in "a55": 0x000 / 0x3ff;
    "a55-1" in "a55": 0x001 / 0x00f;
    "a55-2" in "a55": 0x002 / 0x00f;
    "a55-3" in "a55": 0x003 / 0x00f;
    "a55-4" in "a55": 0x004 / 0x00f;
    "a55-5" in "a55": 0x005 / 0x00f;
    "dsu-l3": 0x007 / 0x00f;
    "m33": 0x008 / 0x00f;
    "m7": 0x009 / 0x00f;
    "sentinel": 0x00a / 0x00f;
    "edma1": 0x00b / 0x00f;
    "edma2": 0x00c / 0x00f;
    "netc": 0x00d / 0x00f;
    "npu": 0x010 / 0x3f0;
    "gpu": 0x020 / 0x3f0;
    "usdhc1": 0x0b0 / 0x3f0;
    "usdhc2": 0x0c0 / 0x3f0;
    "usdhc3": 0x0d0 / 0x3f0;
    "xspi": 0x0f0 / 0x3f0;
    "pcie1": 0x100 / 0x3f0;
    "pcie2": 0x006 / 0x00f;
    "pcie3": 0x120 / 0x3f0;
    "pcie4": 0x130 / 0x3f0;
    "usb1": 0x140 / 0x3f0;
    "usb2": 0x150 / 0x3f0;
    "vpu": 0x180 / 0x380;
    "vpu-primary" in "vpu": 0x180 / 0x3f0;
    "vpu-secondary" in "vpu": 0x190 / 0x3f0;
    "jpeg-decoder" in "vpu": 0x1a0 / 0x3f0;
    "jpeg-encoder" in "vpu": 0x1b0 / 0x3f0;
    "camera": 0x200 / 0x380, 0x280 / 0x3f0, 0x290 / 0x3f0;
    "camera-m0" in "camera": 0x200 / 0x3f0;
    "camera-edma" in "camera": 0x210 / 0x3f0;
    "isi-read" in "camera": 0x220 / 0x3f0;
    "isi-write-y" in "camera": 0x230 / 0x3f0;
    "isi-write-u" in "camera": 0x240 / 0x3f0;
    "isi-write-v" in "camera": 0x250 / 0x3f0;
    "isp-in1" in "camera": 0x260 / 0x3f0;
    "isp-in2" in "camera": 0x270 / 0x3f0;
    "isp-out1" in "camera": 0x280 / 0x3f0;
    "isp-out2" in "camera": 0x290 / 0x3f0;
    "display": 0x300 / 0x300, 0x2a0 / 0x3a0;
    "display-layer0" in "display": 0x2f0 / 0x3f0;
    "display-layer1" in "display": 0x300 / 0x3f0;
    "display-layer2" in "display": 0x310 / 0x3f0;
    "display-layer3" in "display": 0x320 / 0x3f0;
    "display-layer4" in "display": 0x330 / 0x3f0;
    "display-layer5" in "display": 0x340 / 0x3f0;
    "display-blitter" in "display": 0x350 / 0x3f0;
    "display-commands" in "display": 0x360 / 0x3f0;
};
