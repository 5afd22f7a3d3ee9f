//! An event's code, in the terms of its PMU.

use anyhow::bail;
use hwtally_events::{Design, Encoding, Machine, Pmu, Source};
use hwtally_power::Code;
use itertools::Itertools;

use super::decoded::{Decoded, Field};
use super::{arm, power};
use crate::arguments::parse_hex;
use crate::exit::Usage;

/// What the terms of the common PMUs mean. sysfs gives only their names and bits.
const TERMS: &[(&str, &str)] = &[
    ("event", "the event"),
    ("umask", "which kinds of that event"),
    ("edge", "count the starts of the condition rather than its cycles"),
    ("pc", "signal on the processor's pins"),
    ("any", "count for every thread of the core"),
    ("inv", "count the cycles with fewer events than cmask"),
    ("cmask", "count the cycles with at least this many events"),
    ("in_tx", "count only inside transactions"),
    ("in_tx_cp", "leave out transactions that abort"),
    ("offcore_rsp", "the requests and responses to match"),
    ("ldlat", "the least latency of a sampled load, in cycles"),
    ("frontend", "the front-end condition to match"),
    ("long", "use a 64-bit counter, chaining two if need be"),
    ("rdpmc", "let user space read the counter"),
    ("threshold", "the number of events in a cycle to compare with"),
    ("threshold_compare", "0 not equal, 1 equal, 2 at least, 3 below"),
    ("threshold_count", "count the cycles that pass rather than their events"),
    ("counter", "the counter"),
    ("axi_id", "the AXI ID to match"),
    ("axi_mask", "the bits of the AXI ID to compare"),
];

/// Decodes a raw code or anything that `-e` takes, once for each PMU that it stands for.
pub(super) fn decode(machine: &Machine, text: &str) -> anyhow::Result<Vec<Decoded>> {
    let written = parse_hex(text).map_or_else(|_| text.to_owned(), |code| format!("r{code:x}"));
    let groups = machine.resolve(&[written]).map_err(|error| Usage(error.to_string()))?;
    let events = groups.iter().flat_map(|group| &group.events);
    let decoded = events.map(|event| {
        let encoding = match &event.source {
            Source::Pmu(encoding) => encoding,
            Source::Missing(why) => bail!("{} cannot be decoded: {why}", event.name),
            _ => bail!("{} has no event code", event.name),
        };
        let Some(pmu) = encoding.pmu.as_ref().and_then(|name| machine.pmu(name)) else {
            bail!("this machine has no PMU for {}; name a CPU with --cpu", event.name);
        };
        let native = match machine.placement(encoding) {
            Some(placement) => Encoding {
                config: placement.config,
                config1: placement.config1,
                ..encoding.clone()
            },
            None if pmu.core.is_some() => {
                bail!("{}'s code for {} is not known", machine.cpu_name, event.name)
            }
            None => encoding.clone(),
        };
        Ok(match power::Decoder::for_pmu(machine, pmu) {
            Some(decoder) => decoder.event(Code(native.config), &native),
            None => by_format(machine, pmu, &native),
        })
    });
    decoded.collect()
}

fn by_format(machine: &Machine, pmu: &Pmu, encoding: &Encoding) -> Decoded {
    let words = [encoding.config, encoding.config1, encoding.config2, encoding.config3];
    let mut fields: Vec<Field> = pmu
        .formats()
        .iter()
        .filter(|format| applies(machine, pmu, encoding, &format.name))
        .filter_map(|format| {
            let meaning =
                TERMS.iter().find(|(term, _)| *term == format.name).map_or("", |term| term.1);
            let field = Field::new(&format.name, format.mask, *words.get(format.word)?, meaning);
            Some(Field { word: format.word, zero_matters: format.name == "event", ..field })
        })
        .collect();
    if fields.is_empty() {
        fields.push(Field::new("config", u64::MAX, encoding.config, "the event").even_if_zero());
    }
    let mut decoded = Decoded::new("Event", encoding.config, fields);
    decoded.context = Some(format!("{}, PMU {}", machine.cpu_name, pmu.name));
    let design = pmu.core.map(|core| core.design);
    let name = if design == Some(Design::Arm) {
        arm::event_name(machine, hwtally_pmuv3::Event(encoding.config as u16))
    } else {
        let names = machine.names_of_code(pmu, encoding.config, encoding.config1);
        if names.is_empty() { machine.names_of_code(pmu, encoding.config, 0) } else { names }
            .join(", ")
    };
    if !name.is_empty() {
        decoded.add_finding("Name", name);
    }
    let terms = decoded.fields.iter().rev().filter(|field| field.value != 0 || field.zero_matters);
    let terms = terms
        .sorted_by_key(|field| field.word)
        .map(|field| format!("{}={:#x}", field.name, field.value))
        .join(",");
    decoded.add_finding("Terms", format!("{}/{terms}/", pmu.name));
    decoded
}

/// Intel has several names for `config1`. Only that of the event's own extra register applies.
fn applies(machine: &Machine, pmu: &Pmu, encoding: &Encoding, term: &str) -> bool {
    const EXTRA_REGISTERS: [(&str, &[u32]); 4] = [
        ("offcore_rsp", &[0x1a6, 0x1a7]),
        ("ldlat", &[0x3f6]),
        ("frontend", &[0x3f7]),
        ("snoop_rsp", &[0x1328, 0x1329]),
    ];
    let Some((_, registers)) = EXTRA_REGISTERS.iter().find(|(name, _)| *name == term) else {
        return true;
    };
    let as_raw = Encoding { kind: pmu.kind, ..encoding.clone() };
    let own =
        machine.placement(&as_raw).map(|placement| placement.extra_registers).unwrap_or_default();
    own.is_empty() || own.iter().any(|register| registers.contains(register))
}
