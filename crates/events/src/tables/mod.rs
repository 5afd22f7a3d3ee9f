//! The built-in tables: `tables.bin`, which `cargo xtask event-tables` makes.
//!
//! The file is the Linux release that it was made from, an index, an empty line, and the sections,
//! each deflated by itself so that only those in use are unpacked. All of it is lines of
//! tab-separated fields:
//!
//! - the index: table, PMU family, identifier pattern, bytes of names, bytes of details;
//! - a section's names, one to a line, kept apart because a search for a typo reads them all;
//! - its details, line for line: terms, counter mask, flags, scale, unit.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::{LazyLock, OnceLock};

use crate::names::{in_family, regex_matches};
use crate::pmu::{Limits, NamedEvent, Pmu};

/// The table for Arm cores that have none of their own.
pub(crate) const ARM_COMMON: &str = "arm-common";

/// The family of a table's core events, unless the CPU is hybrid.
pub(crate) const CORE: &str = "cpu";

static TABLES: &[u8] = include_bytes!("tables.bin");

const PER_PACKAGE: char = 'p';
const DEPRECATED: char = 'd';
const TAKEN_ALONE: char = 'a';

/// The PMUs that a table's entry is for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Scope {
    /// [`CORE`], a core type such as `cpu_atom`, or a family such as `uncore_imc`.
    pub(crate) family: String,
    /// A pattern for the PMU's identifier. With one, the CPU does not matter.
    pub(crate) compatible: Option<String>,
}

impl Scope {
    pub(crate) fn is_core(&self) -> bool {
        self.family == CORE || self.family.starts_with("cpu_")
    }

    pub(crate) fn covers(&self, pmu: &Pmu) -> bool {
        let named = match self.family.as_str() {
            CORE => pmu.core.is_some(),
            // A hybrid CPU whose small cores are absent has one PMU, which may be called `cpu`.
            "cpu_core" if pmu.name == CORE => true,
            family => in_family(family, &pmu.name),
        };
        let identified =
            |pattern: &String| pmu.identifier().is_some_and(|id| regex_matches(pattern, id));
        named && self.compatible.as_ref().is_none_or(identified)
    }
}

/// One table's events for one family of PMUs.
pub(crate) struct Section {
    pub(crate) table: &'static str,
    pub(crate) scope: Scope,
    packed: [&'static [u8]; 2],
    names: OnceLock<String>,
    events: OnceLock<Vec<NamedEvent>>,
}

pub(crate) fn sections() -> &'static [Section] {
    static SECTIONS: LazyLock<Vec<Section>> = LazyLock::new(|| index(TABLES).unwrap_or_default());
    &SECTIONS
}

/// Whether some table has events for a PMU that is called `name`.
pub(crate) fn is_pmu_family(name: &str) -> bool {
    sections().iter().any(|section| in_family(&section.scope.family, name))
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
    str::from_utf8(&archive[..end]).ok()?.lines().skip(1).map(&mut section).collect()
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
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.names.get_or_init(|| inflate(self.packed[0])).lines()
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.names().any(|own| own.eq_ignore_ascii_case(name))
    }

    pub(crate) fn events(&self) -> &[NamedEvent] {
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

/// The file's contents. `release` is that of the Linux source that `sections` come from.
pub(crate) fn pack(release: &str, sections: BTreeMap<(&str, Scope), Vec<NamedEvent>>) -> Vec<u8> {
    let (mut index, mut bodies) = (format!("{release}\n"), Vec::new());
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
pub(crate) fn arm_common() -> impl Iterator<Item = &'static NamedEvent> {
    sections().iter().filter(|section| section.table == ARM_COMMON).flat_map(Section::events)
}
