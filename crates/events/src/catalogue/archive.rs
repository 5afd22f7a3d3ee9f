//! The built-in tables: `tables.bin`, which `cargo xtask event-tables` makes.
//!
//! The file is an index, an empty line, and the sections, each deflated by itself so that only
//! those in use are unpacked. All of it is lines of tab-separated fields:
//!
//! - the index: table, PMU family, identifier pattern, bytes of names, bytes of details;
//! - a section's names, one to a line, kept apart because a search for a typo reads them all;
//! - its details, line for line: terms, counter mask, flags, scale, unit.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use super::{Limits, Scope, folder, json};
use crate::machine::models::{ARM_COMMON, MODELS};
use crate::{Arch, MachineError, NamedEvent};

static TABLES: &[u8] = include_bytes!("tables.bin");

const PER_PACKAGE: char = 'p';
const DEPRECATED: char = 'd';
const TAKEN_ALONE: char = 'a';

/// One table's events for one family of PMUs.
pub(super) struct Section {
    pub(super) table: &'static str,
    pub(super) scope: Scope,
    packed: [&'static [u8]; 2],
    names: OnceLock<String>,
    events: OnceLock<Vec<NamedEvent>>,
}

pub(super) fn sections() -> &'static [Section] {
    static SECTIONS: LazyLock<Vec<Section>> = LazyLock::new(|| index(TABLES).unwrap_or_default());
    &SECTIONS
}

fn index(archive: &'static [u8]) -> Option<Vec<Section>> {
    let end = archive.windows(2).position(|pair| pair == b"\n\n")?;
    let mut bodies = &archive[end + 2..];
    let mut section = |line: &'static str| {
        let [table, family, compatible, names, details] = fields(line);
        let mut take = |length: &str| bodies.split_off(..length.parse::<usize>().ok()?);
        let compatible = (!compatible.is_empty()).then(|| compatible.to_owned());
        Some(Section {
            table,
            scope: Scope { family: family.to_owned(), compatible },
            packed: [take(names)?, take(details)?],
            names: OnceLock::new(),
            events: OnceLock::new(),
        })
    };
    str::from_utf8(&archive[..end]).ok()?.lines().map(&mut section).collect()
}

fn fields<const N: usize>(line: &str) -> [&str; N] {
    let mut fields = line.split('\t');
    std::array::from_fn(|_| fields.next().unwrap_or_default())
}

fn inflate(packed: &[u8]) -> String {
    let bytes = miniz_oxide::inflate::decompress_to_vec(packed).unwrap_or_default();
    String::from_utf8(bytes).unwrap_or_default()
}

impl Section {
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.names.get_or_init(|| inflate(self.packed[0])).lines()
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.names().any(|own| own.eq_ignore_ascii_case(name))
    }

    pub(super) fn events(&self) -> &[NamedEvent] {
        let read = || self.names().zip(inflate(self.packed[1]).lines()).map(unpack_event).collect();
        self.events.get_or_init(read)
    }
}

fn unpack_event((name, details): (&str, &str)) -> NamedEvent {
    let [terms, general, flags, scale, unit] = fields(details);
    let general = u64::from_str_radix(general, 16).ok();
    NamedEvent {
        scale: scale.parse().ok(),
        unit: unit.to_owned(),
        per_package: flags.contains(PER_PACKAGE),
        deprecated: flags.contains(DEPRECATED),
        limits: Limits { general, taken_alone: flags.contains(TAKEN_ALONE) },
        ..NamedEvent::new(name, terms)
    }
}

fn pack_details(event: &NamedEvent) -> String {
    let general = event.limits.general.map(|mask| format!("{mask:x}")).unwrap_or_default();
    let flags = [
        (event.per_package, PER_PACKAGE),
        (event.deprecated, DEPRECATED),
        (event.limits.taken_alone, TAKEN_ALONE),
    ];
    let flags: String = flags.into_iter().filter_map(|(set, flag)| set.then_some(flag)).collect();
    let scale = event.scale.map(|scale| scale.to_string()).unwrap_or_default();
    format!("{}\t{general}\t{flags}\t{scale}\t{}", event.terms, event.unit)
}

/// Makes the contents of `tables.bin` from the `pmu-events` folder of a Linux source tree.
///
/// Only names, codes and constraints are taken. Descriptions and metrics are the vendors' text.
pub fn pack_tables(linux_source: &Path) -> Result<Vec<u8>, MachineError> {
    let mut sections: BTreeMap<(&str, Scope), Vec<NamedEvent>> = BTreeMap::new();
    let mut add = |table, contents: json::Contents| {
        for (scope, event) in contents.events {
            sections.entry((table, scope)).or_default().push(event);
        }
    };
    let root = |arch| {
        let problem = "this is no Linux source tree: tools/perf/pmu-events/arch is missing";
        folder::arch_root(linux_source, arch)
            .ok_or_else(|| MachineError::invalid(linux_source, problem))
    };
    let arm = root(Arch::Arm)?;
    let standard = folder::standard_events(&arm)?;
    let tables: BTreeMap<_, _> =
        MODELS.iter().map(|model| (model.table, model.id().arch())).collect();
    for (table, arch) in tables {
        let home = if arch == Arch::Arm { arm.join("arm") } else { root(arch)? };
        add(table, folder::read_folder(&home.join(table), &standard)?);
    }
    add(ARM_COMMON, json::read(&arm.join("common-and-microarch.json"), &standard)?);
    for soc in ["imx8mm", "imx8mn", "imx8mp", "imx8mq", "imx93", "imx95"] {
        add(soc, folder::read_folder(&arm.join("freescale").join(soc).join("sys"), &standard)?);
    }
    Ok(pack(sections))
}

fn pack(sections: BTreeMap<(&str, Scope), Vec<NamedEvent>>) -> Vec<u8> {
    let (mut index, mut bodies) = (String::new(), Vec::new());
    for ((table, scope), mut events) in sections {
        events.sort_by(|a, b| a.name.cmp(&b.name));
        let columns: [fn(&NamedEvent) -> String; 2] = [|event| event.name.clone(), pack_details];
        let [names, details] = columns.map(|column| {
            let lines: Vec<_> = events.iter().map(column).collect();
            miniz_oxide::deflate::compress_to_vec(lines.join("\n").as_bytes(), 10)
        });
        let compatible = scope.compatible.unwrap_or_default();
        let _ = writeln!(
            index,
            "{table}\t{}\t{compatible}\t{}\t{}",
            scope.family,
            names.len(),
            details.len()
        );
        bodies.extend(names.into_iter().chain(details));
    }
    [index.as_bytes(), b"\n", &bodies].concat()
}

/// The events that Arm's architecture defines for all cores.
pub(super) fn arm_common() -> impl Iterator<Item = &'static NamedEvent> {
    sections().iter().filter(|section| section.table == ARM_COMMON).flat_map(Section::events)
}
