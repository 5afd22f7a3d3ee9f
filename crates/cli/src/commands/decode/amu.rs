//! The registers of Arm's Activity Monitors.

use hwtally_amu::{CounterSet, Group};
use hwtally_events::Machine;
use hwtally_pmuv3::Event;

use super::arm::event_name;
use super::decoded::{Decoded, Field};

fn register(name: &'static str, value: u64, fields: &[(&str, u64, &str)]) -> Decoded {
    Decoded::new(name, value, Field::each(fields, value).collect())
}

/// `0, 2, 3`.
fn numbers(group: Group, mask: u64) -> String {
    let counters = CounterSet::from_mask(group, mask as u16);
    let numbers: Vec<_> = counters.iter().map(|counter| counter.number().to_string()).collect();
    if numbers.is_empty() { "none".to_owned() } else { numbers.join(", ") }
}

pub(super) fn amcr(value: u64) -> Decoded {
    let fields = [
        ("HDBG", 1 << 10, "stop counting while halted for debug"),
        ("CG1RZ", 1 << 17, "group 1 reads as zero below the highest exception level"),
    ];
    register("AMCR", value, &fields)
}

pub(super) fn amcfgr(value: u64) -> Decoded {
    let fields = [
        ("N", 0xff, "the number of counters, less one"),
        ("SIZE", 0x3f << 8, "their width, less one"),
        ("HDBG", 1 << 24, "they can stop while halted for debug"),
        ("NCG", 0xf << 28, "the number of groups, less one"),
    ];
    let mut decoded = register("AMCFGR", value, &fields);
    let [count, width, groups] = ["N", "SIZE", "NCG"].map(|name| decoded.value_of(name) + 1);
    decoded.add_finding("Counters", format!("{count}, of {width} bits"));
    decoded.add_finding("Groups", groups.to_string());
    decoded
}

pub(super) fn amcgcr(value: u64) -> Decoded {
    let fields = [
        ("CG0NC", 0xff, "the number of counters in group 0"),
        ("CG1NC", 0xff << 8, "the number of counters in group 1"),
    ];
    register("AMCGCR", value, &fields)
}

pub(super) fn amuserenr(value: u64) -> Decoded {
    let mut decoded = register("AMUSERENR", value, &[("EN", 1, "EL0 may access the AMU")]);
    decoded.add_finding("EL0", if decoded.value_of("EN") == 1 { "has access" } else { "traps" });
    decoded
}

pub(super) fn amcg1idr(value: u64) -> Decoded {
    let fields = [
        ("AMEVCNTR1", 0xffff, "the counters of group 1 that exist"),
        ("AMEVCNTOFF1", 0xffff << 16, "those that have a virtual offset"),
    ];
    let mut decoded = register("AMCG1IDR", value, &fields);
    decoded.add_finding("Counters", numbers(Group::Auxiliary, decoded.value_of("AMEVCNTR1")));
    decoded.add_finding("With offsets", numbers(Group::Auxiliary, decoded.value_of("AMEVCNTOFF1")));
    decoded
}

pub(super) fn amcnten(group: Group, value: u64) -> Decoded {
    let name = if group == Group::Architected { "AMCNTENSET0" } else { "AMCNTENSET1" };
    let mask = (CounterSet::GROUP0 | CounterSet::GROUP1).mask(group).into();
    let mut decoded = register(name, value, &[("P", mask, "one bit for each counter")]);
    decoded.add_finding("Enabled", numbers(group, value));
    let enabled = CounterSet::from_mask(group, value as u16);
    for counter in enabled.iter() {
        if let Some(event) = counter.architected_event() {
            decoded.add_finding(format!("Counter {}", counter.number()), Event(event).to_string());
        }
    }
    decoded
}

pub(super) fn amevtyper(machine: &Machine, value: u64) -> Decoded {
    let mut decoded = register("AMEVTYPER", value, &[("evtCount", 0xffff, "the event")]);
    decoded.add_finding("Event", event_name(machine, Event(value as u16)));
    decoded
}
