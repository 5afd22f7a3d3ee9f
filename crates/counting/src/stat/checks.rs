//! The checks that are made once the counters are open, before the program runs.

use hwtally_events::{Machine, Pmu};
use hwtally_format::attr::Attr;
use hwtally_format::text::ranges;
use hwtally_linux::counting::{Reason, Session};
use hwtally_linux::{Kernel, Refusal};
use rustix::thread::CpuSet;

use super::request::Request;
use crate::Error;

/// Fails if nothing can be counted for a cause that the user can mend. A machine that merely
/// lacks the events still runs the program, as with perf.
pub(super) fn countable(request: &Request, session: &Session<impl Kernel>) -> Result<(), Error> {
    let events = request.events();
    let absences: Option<Vec<_>> = (0..events.len()).map(|index| session.absence(index)).collect();
    let mut absences = absences.unwrap_or_default().into_iter().zip(&events);
    let is_to_come = absences.clone().any(|(reason, _)| *reason == Reason::OtherRun);
    if let Some((reason, event)) =
        absences.find(|(reason, _)| !reason.is_lack_of_support() && !is_to_come)
    {
        return Err(Error::Uncountable { what: event.name.clone(), reason: reason.clone() });
    }
    Ok(())
}

/// An event's parts on two core types may fall into different runs, which would divide their time
/// between the types differently. Their sum would be no run's count.
pub(super) fn one_core_type(machine: &Machine) -> Result<(), Error> {
    let allowed = rustix::thread::sched_getaffinity(None).ok();
    let is_allowed = |cpu: &u32| {
        (*cpu as usize) < CpuSet::MAX_CPU && allowed.is_none_or(|set| set.is_set(*cpu as usize))
    };
    let types =
        machine.core_pmus().filter_map(Pmu::cpus).filter(|cpus| cpus.iter().any(is_allowed));
    if let [first, _, ..] = types.collect::<Vec<_>>()[..] {
        return Err(Error::RerunOnHybrid { cpus: ranges(first) });
    }
    Ok(())
}

/// For each braced group that counts without some members: which, and a split that would work.
pub(super) fn broken_groups(request: &Request, session: &Session<impl Kernel>) -> Vec<String> {
    let mut indices = 0..;
    let mut warnings = Vec::new();
    for group in &request.groups {
        let members = group.events.iter().zip(indices.by_ref());
        let (lost, kept): (Vec<_>, Vec<_>) = members
            .map(|(event, index)| (event.name.as_str(), session.absence(index)))
            .partition(|m| m.1.is_some());
        let (Some((_, Some(reason))), false) = (lost.first(), kept.is_empty()) else { continue };
        let names =
            |members: &[(&str, _)]| members.iter().map(|m| m.0).collect::<Vec<_>>().join(",");
        let (lost, kept) = (names(&lost), names(&kept));
        let split = match reason {
            Reason::Refused(Refusal::GroupTooLarge) => {
                format!("to count all, split it: -e '{{{kept}}},{lost}'")
            }
            _ => format!("the rest is counted, as if split: -e '{{{kept}}},{lost}'"),
        };
        warnings.push(format!("{lost} is left out of its group: {reason}\n  {split}"));
    }
    warnings
}

/// The attr's fields that are in use, by the kernel's names.
pub(super) fn describe(attr: &Attr) -> String {
    let numbers = [
        ("config1", attr.config1),
        ("config2", attr.config2),
        ("config3", attr.config3),
        ("bp_type", attr.bp_type.into()),
        ("sample_period", attr.sample_period),
        ("precise_ip", attr.precise_ip().into()),
        ("branch_sample_type", attr.branch_sample_type.bits()),
    ];
    let numbers = numbers
        .iter()
        .filter(|(_, value)| *value != 0)
        .map(|(name, value)| format!(" {name}={value:#x}"));
    let flags = attr.flags.iter_names().map(|(name, _)| format!(" {}", name.to_lowercase()));
    format!(
        "type={} config={:#x}{}",
        attr.kind,
        attr.config,
        numbers.chain(flags).collect::<String>()
    )
}
