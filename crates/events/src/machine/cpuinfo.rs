//! The facts that we take from `/proc/cpuinfo`, on any architecture.

use crate::{CpuId, Vendor};

#[derive(Debug, Default)]
pub(super) struct CpuInfo {
    pub(super) cpus: Vec<(u32, CpuId)>,
    pub(super) name: Option<String>,
    pub(super) guest: bool,
    pub(super) power_hv: bool,
}

/// One CPU's lines.
struct Stanza<'a>(&'a [(&'a str, &'a str)]);

impl CpuInfo {
    pub(super) fn parse(text: &str) -> Self {
        let pairs = text.split(['\n', '\r']).filter_map(|line| line.split_once(':'));
        let pairs: Vec<_> = pairs.map(|(key, value)| (key.trim(), value.trim())).collect();
        let stanzas = pairs.chunk_by(|_, next| next.0 != "processor").map(Stanza);
        let cpus = stanzas.filter_map(|stanza| Some((stanza.number("processor")?, stanza.id())));
        let all = Stanza(&pairs);
        let name = all.text("model name").or(all.text("cpu"));
        let mut flags = all.text("flags").unwrap_or_default().split(' ');
        Self {
            cpus: cpus.collect(),
            name: name.map(|name| name.trim_end_matches(", altivec supported").to_owned()),
            guest: flags.any(|flag| flag == "hypervisor")
                || all.text("platform") == Some("pSeries"),
            power_hv: all.text("platform") == Some("PowerNV"),
        }
    }

    /// The identity of `cpu`, or else of the first CPU.
    pub(super) fn id_of(&self, cpu: Option<u32>) -> CpuId {
        let found = self.cpus.iter().find(|(number, _)| Some(*number) == cpu);
        found.or(self.cpus.first()).map_or(CpuId::Unknown, |(_, id)| *id)
    }
}

impl<'a> Stanza<'a> {
    fn text(&self, key: &str) -> Option<&'a str> {
        self.0.iter().find(|(name, _)| *name == key).map(|(_, value)| *value)
    }

    fn number(&self, key: &str) -> Option<u32> {
        crate::names::number(self.text(key)?)?.try_into().ok()
    }

    fn id(&self) -> CpuId {
        self.x86().or_else(|| self.arm()).or_else(|| self.power()).unwrap_or(CpuId::Unknown)
    }

    fn x86(&self) -> Option<CpuId> {
        let name = self.text("vendor_id")?;
        let known = [Vendor::Intel, Vendor::Amd].into_iter().find(|vendor| vendor.id() == name);
        let vendor = known.unwrap_or(Vendor::Other);
        let (family, model) = (self.number("cpu family")?, self.number("model")?);
        Some(CpuId::X86 { vendor, family, model, stepping: self.number("stepping").unwrap_or(0) })
    }

    fn arm(&self) -> Option<CpuId> {
        let field = |key, mask: u32, shift: u32| Some((self.number(key)? & mask) << shift);
        let midr = field("CPU implementer", 0xff, 24)?
            | field("CPU variant", 0xf, 20)?
            | 0xf << 16
            | field("CPU part", 0xfff, 4)?
            | field("CPU revision", 0xf, 0)?;
        Some(CpuId::Arm { midr })
    }

    /// From `2.0 (pvr 0080 1200)`.
    fn power(&self) -> Option<CpuId> {
        let (_, halves) = self.text("revision")?.split_once("(pvr ")?;
        let digits = halves.trim_end_matches(')').replace(' ', "");
        Some(CpuId::Power { pvr: u32::from_str_radix(&digits, 16).ok()? })
    }
}
