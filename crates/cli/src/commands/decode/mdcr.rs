//! MDCR_EL2 and MDCR_EL3, with which the higher levels permit counting.
//!
//! The driver has the PMU's fields. Those of debug, trace and SPE are named here, so that an
//! ordinary value has no unknown bits.

use hwtally_pmuv3::fields::{MdcrEl2, MdcrEl3};

use super::decoded::{Decoded, Field, field};

/// The fields of debug, trace and SPE that both registers have.
const COMMON: [(&str, u64, &str); 4] = [
    ("TDA", 1 << 9, "trap access to the debug registers"),
    ("TDOSA", 1 << 10, "trap access to the debug power-down registers"),
    ("TTRF", 1 << 19, "trap access to the trace filter"),
    ("TDCC", 1 << 27, "trap access to the debug communications channel"),
];

fn permitted(is_permitted: bool) -> &'static str {
    if is_permitted { "permitted" } else { "prohibited" }
}

pub(super) fn el2(value: u64) -> Decoded {
    let mut fields = vec![
        field!(MdcrEl2(value).hpmn, "HPMN", "event counters from this number up are EL2's")
            .even_if_zero(),
        field!(MdcrEl2(value).tpmcr, "TPMCR", "trap access to PMCR"),
        field!(MdcrEl2(value).tpm, "TPM", "trap all access to the PMU"),
        field!(MdcrEl2(value).hpme, "HPME", "EL2's counters are enabled"),
        field!(MdcrEl2(value).hpmd, "HPMD", "the guests' counters do not count at EL2"),
        field!(MdcrEl2(value).hccd, "HCCD", "the cycle counter does not count at EL2"),
        field!(MdcrEl2(value).hlp, "HLP", "EL2's counters overflow at 64 bits"),
        field!(MdcrEl2(value).mtpme, "MTPME", "PMEVTYPER.MT works, on a core without EL3"),
        field!(MdcrEl2(value).hpmfzo, "HPMFZO", "freeze EL2's counters on overflow"),
        field!(MdcrEl2(value).hpmfzs, "HPMFZS", "freeze EL2's counters on an SPE buffer event"),
    ];
    let others = [
        ("TDE", 1 << 8, "take debug exceptions to EL2"),
        ("TDRA", 1 << 11, "trap access to the debug ROM address"),
        ("E2PB", 0b11 << 12, "who owns the SPE buffer"),
        ("TPMS", 1 << 14, "trap access to SPE's controls"),
        ("E2TB", 0b11 << 24, "who owns the trace buffer"),
    ];
    fields.extend(Field::each(COMMON.iter().chain(&others), value));
    let (mut decoded, mdcr) = (Decoded::new("MDCR_EL2", value, fields), MdcrEl2::from_bits(value));
    let access = match (mdcr.tpm(), mdcr.tpmcr()) {
        (true, _) => "traps",
        (false, true) => "allowed, but PMCR traps",
        (false, false) => "allowed",
    };
    decoded.add_finding("Access from below", access);
    let state = if mdcr.hpme() { "enabled" } else { "disabled" };
    decoded.add_finding(
        "Kept for EL2",
        format!("any event counters from {} up, {state}", mdcr.hpmn()),
    );
    decoded.add_finding(
        "Events at EL2",
        if mdcr.hpmd() { "only on those counters" } else { "permitted" },
    );
    decoded.add_finding("Cycles at EL2", permitted(!mdcr.hccd()));
    decoded
}

pub(super) fn el3(value: u64) -> Decoded {
    let mut fields = vec![
        field!(MdcrEl3(value).tpm, "TPM", "trap all access to the PMU"),
        field!(MdcrEl3(value).enpm2, "EnPM2", "PMUACR and the instruction counter do not trap"),
        field!(MdcrEl3(value).spme, "SPME", "permit counting events in Secure state"),
        field!(MdcrEl3(value).epmad, "EPMAD", "deny a debugger Non-secure access to the PMU"),
        field!(MdcrEl3(value).sccd, "SCCD", "the cycle counter does not count in Secure state"),
        field!(MdcrEl3(value).mtpme, "MTPME", "PMEVTYPER.MT works"),
        field!(MdcrEl3(value).mccd, "MCCD", "the cycle counter does not count at EL3"),
        field!(
            MdcrEl3(value).mpmx,
            "MPMX",
            "permit counting events in Secure state, but not at EL3"
        ),
    ];
    let others = [
        ("NSPB", 0b11 << 12, "which security state owns the SPE buffer"),
        ("SPD32", 0b11 << 14, "debug exceptions from Secure EL1 in AArch32"),
        ("SDD", 1 << 16, "disable debug exceptions in Secure state"),
        ("STE", 1 << 18, "permit trace in Secure state"),
        ("EDAD", 1 << 20, "deny a debugger Non-secure access to breakpoints and watchpoints"),
        ("NSTB", 0b11 << 24, "which security state owns the trace buffer"),
        ("SBRBE", 0b11 << 32, "which security states may record branches"),
        ("EnPMSN", 1 << 36, "PMSNEVFR does not trap"),
    ];
    fields.extend(Field::each(COMMON.iter().chain(&others), value));
    let (mut decoded, mdcr) = (Decoded::new("MDCR_EL3", value, fields), MdcrEl3::from_bits(value));
    decoded.add_finding("Access from below", if mdcr.tpm() { "traps" } else { "allowed" });
    decoded.add_finding("Secure events", permitted(mdcr.spme() || mdcr.mpmx()));
    let at_el3 = match (mdcr.spme(), mdcr.mpmx()) {
        (true, true) => "only on the counters kept for EL2",
        (spme, _) => permitted(spme),
    };
    decoded.add_finding("Events at EL3", at_el3);
    decoded.add_finding("Secure cycles", permitted(!mdcr.sccd()));
    decoded.add_finding("Cycles at EL3", permitted(!mdcr.mccd() && !mdcr.sccd()));
    decoded
}
