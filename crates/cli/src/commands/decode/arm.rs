//! The registers of Arm's PMUv3.

use hwtally_events::{Design, Machine};
use hwtally_pmuv3::fields::{Pmcr, Pmevtyper};
use hwtally_pmuv3::{Event, EventSpace, Features, Filter, Levels};
use hwtally_view::number::counted;

use super::decoded::{Decoded, Field, field};

const FILTER_BITS: [(Filter, &str); 10] = [
    (Filter::P, "do not count at EL1, unless another bit says so"),
    (Filter::U, "do not count at EL0, unless another bit says so"),
    (Filter::NSK, "Non-secure EL1 does the opposite of P"),
    (Filter::NSU, "Non-secure EL0 does the opposite of U"),
    (Filter::NSH, "count at EL2, unless another bit says not to"),
    (Filter::M, "EL3 does the opposite of P"),
    (Filter::SH, "Secure EL2 does the opposite of NSH"),
    (Filter::RLK, "Realm EL1 does the opposite of P"),
    (Filter::RLU, "Realm EL0 does the opposite of U"),
    (Filter::RLH, "Realm EL2 does the opposite of NSH"),
];

pub(super) fn pmcr(value: u64) -> Decoded {
    let fields = vec![
        field!(Pmcr(value).e, "E", "the counters are enabled"),
        field!(Pmcr(value).p, "P", "writing this zeroes the event counters"),
        field!(Pmcr(value).c, "C", "writing this zeroes the cycle counter"),
        field!(Pmcr(value).d, "D", "count every 64th cycle, unless LC is set"),
        field!(Pmcr(value).x, "X", "export events to the trace unit"),
        field!(Pmcr(value).dp, "DP", "stop the cycle counter where counting is prohibited"),
        field!(Pmcr(value).lc, "LC", "the cycle counter overflows at 64 bits"),
        field!(Pmcr(value).lp, "LP", "the event counters overflow at 64 bits"),
        field!(Pmcr(value).fzo, "FZO", "freeze the event counters on overflow"),
        field!(Pmcr(value).n, "N", "the number of event counters").even_if_zero(),
        field!(Pmcr(value).fzs, "FZS", "freeze the event counters on an SPE buffer event"),
        // Deprecated, so the driver leaves them out, but most cores still fill them in.
        Field::new("IDCODE", 0xff << 16, value, "the implementer's code for this PMU"),
        Field::new("IMP", 0xff << 24, value, "the implementer, as in MIDR"),
    ];
    let (mut decoded, pmcr) = (Decoded::new("PMCR", value, fields), Pmcr::from_bits(value));
    let overflow = |long| format!("overflowing at {} bits", if long { 64 } else { 32 });
    let rate = if pmcr.d() && !pmcr.lc() { "every 64th cycle" } else { "every cycle" };
    decoded.add_finding("State", if pmcr.e() { "enabled" } else { "disabled" });
    decoded.add_finding(
        "Events",
        format!("{}, {}", counted(pmcr.n().into(), "counter"), overflow(pmcr.lp())),
    );
    decoded.add_finding("Cycles", format!("{rate}, {}", overflow(pmcr.lc())));
    decoded
}

pub(super) fn pmevtyper(machine: &Machine, value: u64) -> Decoded {
    let mut fields = filter_fields(value);
    fields.extend([
        field!(Pmevtyper(value).evt_count, "evtCount", "the event").even_if_zero(),
        field!(Pmevtyper(value).mt, "MT", "count for every thread of the core"),
        field!(Pmevtyper(value).th, "TH", "the threshold"),
        field!(Pmevtyper(value).tlc, "TLC", "link the threshold to the counter below"),
        field!(Pmevtyper(value).sync, "SYNC", "the overflow exception is synchronous"),
        field!(Pmevtyper(value).te, "TE", "count the edges of the threshold condition"),
        field!(Pmevtyper(value).tc, "TC", "how the threshold is compared"),
    ]);
    let mut decoded = Decoded::new("PMEVTYPER", value, fields);
    let register = Pmevtyper::from_bits(value);
    decoded.add_finding("Event", event_name(machine, register.event()));
    if (register.th() != 0 || register.tc() != 0) && !register.te() {
        let comparison =
            ["is not", "is", "is at least", "is below"][usize::from(register.tc() >> 1)];
        let added = if register.tc() & 1 == 1 { "one" } else { "the events" };
        let threshold = register.th();
        decoded.add_finding(
            "Threshold",
            format!("adds {added} in a cycle whose count {comparison} {threshold}"),
        );
    }
    add_levels(&mut decoded, register.filter());
    decoded
}

pub(super) fn pmccfiltr(value: u64) -> Decoded {
    let mut fields = filter_fields(value);
    fields.push(field!(
        Pmevtyper(value).mt,
        "MT",
        "reserved here, though some firmware headers define it"
    ));
    let mut decoded = Decoded::new("PMCCFILTR", value, fields);
    add_levels(&mut decoded, Pmevtyper::from_bits(value).filter());
    decoded
}

/// The architecture's name for an event, else the chosen core's, else whose number it is.
pub(super) fn event_name(machine: &Machine, event: Event) -> String {
    let cores =
        machine.core_pmus().filter(|pmu| pmu.core.is_some_and(|core| core.design == Design::Arm));
    let own = || cores.flat_map(|pmu| machine.names_of_code(pmu, event.0.into(), 0)).next();
    event.name().or_else(own).map(str::to_owned).unwrap_or_else(|| match event.space() {
        EventSpace::Reserved => format!("{:#x}, a reserved number", event.0),
        _ => format!("{:#x}, which has no name here; see the core's manual", event.0),
    })
}

fn filter_fields(value: u64) -> Vec<Field> {
    let flags = FILTER_BITS.iter().flat_map(|(flag, meaning)| {
        flag.iter_names().map(|(name, bit)| Field::new(name, bit.bits().into(), value, *meaning))
    });
    let others = [
        field!(Pmevtyper(value).t, "T", "count only in Transactional state"),
        field!(Pmevtyper(value).vs, "VS", "filter by SVE streaming mode"),
    ];
    flags.chain(others).collect()
}

/// The truth table's row for these bits, on a core that has every exception level.
fn add_levels(decoded: &mut Decoded, filter: Filter) {
    let counting = filter.levels(Features::all() - Features::AARCH32);
    let levels = [("EL0", Levels::EL0), ("EL1", Levels::EL1), ("EL2", Levels::EL2)];
    let sentence = |counting: Levels| {
        let names = levels.iter().filter(|(_, level)| counting.intersects(*level));
        match names.map(|(name, _)| *name).collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => "does not count".to_owned(),
            names => format!("counts at {names}"),
        }
    };
    for (name, state) in
        [("Non-secure", Levels::NON_SECURE), ("Secure", Levels::SECURE), ("Realm", Levels::REALM)]
    {
        decoded.add_finding(name, sentence(counting & state));
    }
    decoded.add_finding(
        "EL3",
        if counting.contains(Levels::EL3) { "counts" } else { "does not count" },
    );
    let without_el3 = filter.levels(Features::EL2);
    if without_el3 != counting & Levels::NON_SECURE {
        decoded.add_finding(
            "Without EL3",
            format!("{}, since NSK and NSU act as 0", sentence(without_el3)),
        );
    }
}
