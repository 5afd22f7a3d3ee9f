//! POWER's event codes, control registers and sample registers.

use hwtally_events::{Encoding, Machine, Pmu};
use hwtally_format::data_source::DataSource;
use hwtally_plan::power_generation;
use hwtally_power::register::{mmcr0, mmcr1, mmcr2, mmcr3, mmcra, sier, sier2};
use hwtally_power::{Code, CodeField, Core, Event, Generation, Pmc, Refusal, Sample, Threshold};

use super::data_source;
use super::decoded::{Decoded, Field};
use crate::exit::Usage;

pub(super) struct Decoder<'a> {
    machine: &'a Machine,
    pmu: &'a Pmu,
    generation: Generation,
}

impl<'a> Decoder<'a> {
    pub(super) fn for_pmu(machine: &'a Machine, pmu: &'a Pmu) -> Option<Self> {
        Some(Self { machine, pmu, generation: power_generation(pmu)? })
    }

    pub(super) fn for_machine(machine: &'a Machine) -> Result<Self, Usage> {
        machine.core_pmus().find_map(|pmu| Self::for_pmu(machine, pmu)).ok_or_else(|| {
            Usage(
                "this register's layout depends on the POWER generation; \
                 give --cpu power8, power9, power10 or power11"
                    .into(),
            )
        })
    }

    fn register(
        &self,
        name: &'static str,
        value: u64,
        layouts: impl Iterator<Item = hwtally_power::Field>,
    ) -> Decoded {
        let fields = layouts.map(|layout| {
            let field = Field::new(layout.name(), layout.mask(), value, layout.meaning());
            match layout.value_name(field.value) {
                Some(name) => {
                    Field { meaning: format!("{}: {name}", field.meaning), ..field }.even_if_zero()
                }
                None => field,
            }
        });
        let context = Some(self.generation.to_string());
        Decoded { context, ibm_numbering: true, ..Decoded::new(name, value, fields.collect()) }
    }

    fn since_power10(&self, name: &str) -> Result<(), Usage> {
        match self.generation {
            newer if newer >= Generation::Power10 => Ok(()),
            older => Err(Usage(format!("{older} has no {name}; it came with POWER10"))),
        }
    }

    pub(super) fn event(&self, code: Code, encoding: &Encoding) -> Decoded {
        let generation = self.generation;
        let layouts = CodeField::ALL.iter().filter_map(|field| field.layout(generation));
        let mut decoded =
            Decoded { ibm_numbering: false, ..self.register("Event", code.0, layouts) };
        let names = self.machine.names_of_code(self.pmu, code.0, 0);
        if !names.is_empty() {
            decoded.add_finding("Name", names.join(", "));
        }
        let mut event = Event::new(code);
        (event.threshold, event.owns_pmu) = (encoding.config1, true);
        let core = Core::new(generation).per_task(true);
        if let Err(fault) = core.validate(&event) {
            decoded.add_finding("Invalid", fault.to_string());
            return decoded;
        }
        decoded.add_finding(
            "Counter",
            code.counter().map_or("any of PMC1 to PMC4".into(), |pmc| pmc.to_string()),
        );
        if let Some(alternative) = Core::new(generation).candidates(code).get(1) {
            decoded.add_finding(
                "Alternative",
                format!("{alternative}, which the kernel uses to make room"),
            );
        }
        let threshold = match code.get(generation, CodeField::ThreshCmp) {
            Some(bits) => Threshold::from_bits(generation, bits),
            None => Threshold::at_most(generation, encoding.config1),
        };
        if threshold.value() != 0 {
            decoded.add_finding("Threshold", threshold.value().to_string());
        }
        if let Err(Refusal::NeedsPmc4 { .. }) = core.solve(&[event]) {
            decoded.add_finding(
                "Needs",
                "the L2/L3 event of its set that uses PMC4, earlier in its group",
            );
        }
        decoded
    }

    pub(super) fn mmcr0(&self, value: u64) -> Decoded {
        let mut decoded = self.register("MMCR0", value, mmcr0::fields(self.generation));
        let is_set = |field: hwtally_power::Field| field.is_set(value);
        let running = match (is_set(mmcr0::FC14), is_set(mmcr0::FC56)) {
            _ if is_set(mmcr0::FC) => "all frozen",
            (true, true) => "all frozen",
            (true, false) => "PMC5 and PMC6 run; PMC1 to PMC4 are frozen",
            (false, true) => "PMC1 to PMC4 run; PMC5 and PMC6 are frozen",
            (false, false) => "all running",
        };
        decoded.add_finding("Counters", running);
        let alerts = match (is_set(mmcr0::PMAO), is_set(mmcr0::PMAE)) {
            (true, _) => "one is pending",
            (false, true) => "enabled",
            (false, false) => "disabled",
        };
        decoded.add_finding("Alerts", alerts);
        decoded
    }

    pub(super) fn mmcr1(&self, value: u64) -> Decoded {
        let mut decoded = self.register("MMCR1", value, mmcr1::fields(self.generation));
        for counter in Pmc::ALL.into_iter().filter(|counter| counter.is_programmable()) {
            let selected = Code::selected_by(self.generation, value, counter);
            let fact = selected.map_or("no event".into(), |code| self.named(code));
            decoded.add_finding(counter.to_string(), fact);
        }
        decoded
    }

    /// A code read back from MMCR1, with a name that it has on this or another counter.
    fn named(&self, code: Code) -> String {
        let on_any = code.with(self.generation, CodeField::Pmc, 0).unwrap_or(code);
        let candidates = Core::new(self.generation).candidates(code);
        let codes = candidates.iter().chain([&on_any]);
        let mut names = codes.flat_map(|code| self.machine.names_of_code(self.pmu, code.0, 0));
        match names.next() {
            Some(name) => format!("{code}, which is {name} if nothing else qualifies it"),
            None => code.to_string(),
        }
    }

    pub(super) fn mmcr2(&self, value: u64) -> Decoded {
        let mut decoded = self.register("MMCR2", value, mmcr2::fields(self.generation));
        let states = [
            (mmcr2::FCP, "in problem state"),
            (mmcr2::FCS, "in privileged state"),
            (mmcr2::FCH, "in hypervisor state"),
            (mmcr2::FCWAIT, "while idle"),
        ];
        for (index, counter) in Pmc::ALL.into_iter().enumerate() {
            let frozen = states.iter().filter(|(fields, _)| fields[index].is_set(value));
            let fact = match frozen.map(|(_, state)| *state).collect::<Vec<_>>().join(", ") {
                states if states.is_empty() => "counts in every state".to_owned(),
                states => format!("frozen {states}"),
            };
            decoded.add_finding(counter.to_string(), fact);
        }
        decoded
    }

    pub(super) fn mmcr3(&self, value: u64) -> Result<Decoded, Usage> {
        self.since_power10("MMCR3")?;
        Ok(self.register("MMCR3", value, mmcr3::fields(self.generation)))
    }

    pub(super) fn mmcra(&self, value: u64) -> Decoded {
        let generation = self.generation;
        let mut decoded = self.register("MMCRA", value, mmcra::fields(generation));
        let sampling =
            if mmcra::SE.is_set(value) { "of marked instructions" } else { "continuous" };
        decoded.add_finding("Sampling", sampling);
        let threshold = Threshold::from_bits(generation, mmcra::thresh_cmp(generation).get(value));
        if threshold.value() != 0 {
            decoded.add_finding("Threshold", threshold.value().to_string());
        }
        let reached = mmcra::threshold_count(generation, value);
        if reached != 0 {
            decoded.add_finding("Threshold counter", reached.to_string());
        }
        decoded
    }

    pub(super) fn sier(&self, value: u64, mmcra: Option<u64>) -> Decoded {
        let mut decoded = self.register("SIER", value, sier::fields(self.generation));
        let sample = Sample::new(self.generation, value, 0, mmcra.unwrap_or(0));
        match sample.data_source() {
            0 => decoded.add_finding("Access", "not a load or a store"),
            source => {
                decoded.add_finding("Access", data_source::summary(DataSource(source)));
                decoded.add_finding("data_src", format!("{source:#x}"));
            }
        }
        if mmcra.is_some() {
            decoded.add_finding("Weight", sample.weight().latency.to_string());
        }
        decoded
    }

    pub(super) fn sier2(&self, value: u64) -> Result<Decoded, Usage> {
        self.since_power10("SIER2")?;
        Ok(self.register("SIER2", value, sier2::fields(self.generation)))
    }
}
