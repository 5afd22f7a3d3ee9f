//! The registers of the i.MX9's DDR monitor.

use hwtally_events::Machine;
use hwtally_imx9_ddr::{AxiFilter, Counter, Event, FilterStyle, Master, Pmgc0, Pmlca, Soc};

use super::decoded::{Decoded, Field, field};
use crate::exit::Usage;

pub(super) fn pmgc0(value: u64) -> Decoded {
    let fields = vec![
        field!(Pmgc0(value).fac, "FAC", "all counters are frozen"),
        field!(Pmgc0(value).pmie, "PMIE", "the interrupt is enabled"),
        field!(Pmgc0(value).fcece, "FCECE", "freeze all counters on an enabled overflow"),
    ];
    let (mut decoded, control) = (Decoded::new("PMGC0", value, fields), Pmgc0::from(value as u32));
    decoded.add_finding(
        "Counters",
        if control.fac() { "all frozen" } else { "as each one's PMLCA says" },
    );
    let overflow = match (control.fcece(), control.pmie()) {
        (true, true) => "freezes all counters and interrupts, if that counter's CE is set",
        (true, false) => "freezes all counters, if that counter's CE is set",
        (false, _) => "is ignored",
    };
    decoded.add_finding("An overflow", overflow);
    decoded
}

pub(super) struct Decoder(Soc);

impl Decoder {
    pub(super) fn for_machine(machine: &Machine) -> Result<Self, Usage> {
        let soc = machine.pmus.iter().find_map(|pmu| Soc::from_identifier(pmu.identifier()?));
        soc.map(Self).ok_or_else(|| {
            Usage("this register's meaning depends on the SoC; give --cpu imx91, imx93, imx94 or imx95".into())
        })
    }

    fn register(&self, name: &'static str, value: u64, fields: Vec<Field>) -> Decoded {
        Decoded { context: Some(self.0.to_string()), ..Decoded::new(name, value, fields) }
    }

    fn require(&self, style: FilterStyle, name: &str, instead: &str) -> Result<(), Usage> {
        match self.0 {
            soc if soc.filter_style() == style => Ok(()),
            soc => Err(Usage(format!("the {soc} does not use {name}; its filter is in {instead}"))),
        }
    }

    pub(super) fn pmlca(&self, value: u64) -> Decoded {
        let fields = vec![
            field!(Pmlca(value).fc, "FC", "this counter is frozen"),
            field!(Pmlca(value).ce, "CE", "its overflow is a condition for PMGC0"),
            field!(Pmlca(value).event, "EVENT", "the event code").even_if_zero(),
        ];
        let (mut decoded, code) =
            (self.register("PMLCA", value, fields), Pmlca::from(value as u32).event());
        let name = |counter| Event::from_code(code, counter).ok()?.name(self.0);
        match name(None) {
            Some(name) => decoded.add_finding("Event", name),
            // Codes from 64 up mean something different on each counter.
            None => Counter::all()
                .filter_map(|counter| Some((counter, name(Some(counter))?)))
                .for_each(|(counter, name)| decoded.add_finding(format!("On {counter}"), name)),
        }
        if decoded.findings.is_empty() {
            decoded.add_finding("Event", format!("{code}, which has no name"));
        }
        decoded
    }

    pub(super) fn pmcfg1(&self, value: u64) -> Decoded {
        let fields: &[_] = match self.0.filter_style() {
            FilterStyle::Shared => &[
                ("RD_TRANS_FILT_EN", 1 << 31, "filter counter 2's read transactions"),
                ("WR_TRANS_FILT_EN", 1 << 30, "filter counter 3's write transactions"),
                ("RD_BT_FILT_EN", 1 << 29, "filter counter 4's read beats"),
                ("ID_MASK", 0x3_ffff, "the bits of the AXI ID that are compared"),
            ],
            FilterStyle::PerCounter => &[
                ("WR_BEAT_FILT_EN", 1 << 31, "filter counter 2's write beats"),
                ("RD_BEAT_FILT_EN", 1 << 30, "filter the read beats of counters 3 to 5"),
            ],
        };
        self.register("PMCFG1", value, Field::each(fields, value).collect())
    }

    pub(super) fn pmcfg2(&self, value: u64) -> Result<Decoded, Usage> {
        self.require(FilterStyle::Shared, "PMCFG2", "PMCFG3 to PMCFG6")?;
        Ok(self.register(
            "PMCFG2",
            value,
            vec![Field::new("ID", 0x3_ffff, value, "the AXI ID to count")],
        ))
    }

    pub(super) fn pmcfg3(&self, value: u64) -> Result<Decoded, Usage> {
        self.require(FilterStyle::PerCounter, "PMCFG3 to PMCFG6", "PMCFG1 and PMCFG2")?;
        let fields = [
            ("ID", 0x3ff << 16, "the AXI ID to count"),
            ("ID_MASK", 0x3ff, "the bits of it that are compared"),
        ];
        let mut decoded = self.register("PMCFG3-6", value, Field::each(&fields, value).collect());
        let filter =
            AxiFilter::new(decoded.value_of("ID") as u32, decoded.value_of("ID_MASK") as u32);
        let master = Master::all(self.0).iter().find(|master| master.filters().contains(&filter));
        let selected = match master {
            _ if filter == AxiFilter::ALL => "every master".to_owned(),
            Some(master) if master.filters().len() > 1 => format!("a part of {}", master.name()),
            Some(master) => master.name().to_owned(),
            None => "IDs that are not exactly one known master's".to_owned(),
        };
        decoded.add_finding("Counts", selected);
        Ok(decoded)
    }
}
