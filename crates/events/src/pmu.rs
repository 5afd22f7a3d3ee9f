//! One PMU, as a folder of `/sys/bus/event_source/devices` describes it.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use hwtally_format::attr::kind;
use hwtally_format::bytes::set_bits;
use hwtally_format::text::ranges;

use crate::{Core, Encoding, parse_cpu_list};

/// A sysfs attribute is at most one page long.
const ATTRIBUTE_LIMIT: u64 = 64 << 10;

/// The PMUs that the kernel's ABI numbers. They work on every CPU, so there is nothing to read.
pub(crate) const FIXED: [(&str, u32); 3] = [
    ("software", kind::SOFTWARE),
    ("tracepoint", kind::TRACEPOINT),
    ("breakpoint", kind::BREAKPOINT),
];

/// A source of events. Its details are read when they are first asked for, because a server has
/// hundreds of PMUs and most commands need one.
#[derive(Clone, Debug, Default)]
pub struct Pmu {
    /// Its name in sysfs.
    pub name: String,
    /// The `type` of its events' attrs.
    pub kind: u32,
    /// Present for the PMU of a CPU core.
    pub core: Option<Core>,
    folder: Option<PathBuf>,
    cpus: OnceLock<Option<Vec<u32>>>,
    cpumask: OnceLock<Option<Vec<u32>>>,
    identifier: OnceLock<Option<String>>,
    caps: OnceLock<BTreeMap<String, String>>,
    formats: OnceLock<Vec<Format>>,
    events: OnceLock<Vec<NamedEvent>>,
}

/// Where a term such as `umask` goes in the attr.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Format {
    /// The term.
    pub name: String,
    /// 0 for `config`, 1 for `config1`, and so on to 3.
    pub word: usize,
    /// The bits that it fills, lowest first.
    pub mask: u64,
}

/// An event that sysfs, a built-in table or a vendor's file has a name for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NamedEvent {
    /// Its name.
    pub name: String,
    /// Its encoding, as in `event=0xd1,umask=0x20`. A value of `?` is for the user to give.
    pub terms: String,
    /// A count times this is in `unit`.
    pub scale: Option<f64>,
    /// Empty for a plain count.
    pub unit: String,
    /// Every CPU of a package gives the same count.
    pub per_package: bool,
    /// The value is a level, not a running count.
    pub snapshot: bool,
    /// The vendor advises against it.
    pub deprecated: bool,
    /// Empty unless it comes from a vendor's file.
    pub description: String,
    pub(crate) limits: Limits,
}

/// What a table says of the counters that can take a core event.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Limits {
    /// Bit n for general counter n.
    pub(crate) general: Option<u64>,
    pub(crate) taken_alone: bool,
}

impl Format {
    /// From a definition such as `config:0-7,32-35`.
    pub(crate) fn parse(name: &str, definition: &str) -> Option<Self> {
        let (word, bits) = definition.split_once(':')?;
        let word = Encoding::WORDS.iter().position(|known| *known == word)?;
        let mut bits = parse_cpu_list(bits)?.into_iter();
        let mask = bits.try_fold(0, |mask, bit| Some(mask | 1u64.checked_shl(bit)?))?;
        Some(Self { name: name.to_owned(), word, mask })
    }

    /// The largest value that fits.
    pub fn maximum(&self) -> u64 {
        u64::MAX.checked_shr(self.mask.count_zeros()).unwrap_or(0)
    }

    /// `value` spread over this term's bits.
    pub(crate) fn deposit(&self, value: u64) -> u64 {
        set_bits(self.mask)
            .enumerate()
            .fold(0, |word, (place, bit)| word | (value >> place & 1) << bit)
    }
}

/// The definition, as sysfs has it.
impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = Encoding::WORDS.get(self.word).unwrap_or(&"?");
        write!(f, "{word}:{}", ranges(&set_bits(self.mask).collect::<Vec<_>>()))
    }
}

impl Pmu {
    /// A PMU with no details yet. The `with_` methods add them.
    pub fn new(name: &str, kind: u32) -> Self {
        Self { name: name.to_owned(), kind, ..Self::default() }
    }

    /// `None` if `folder` has no readable `type`.
    pub(crate) fn read(folder: PathBuf) -> Option<Self> {
        let name = folder.file_name()?.to_str()?;
        let pmu = match FIXED.iter().find(|(fixed, _)| *fixed == name && is_live(&folder)) {
            Some((_, kind)) => {
                Self { cpus: None.into(), cpumask: None.into(), ..Self::new(name, *kind) }
            }
            None => Self::new(name, attribute(&folder.join("type"))?.parse().ok()?),
        };
        Some(Self { folder: Some(folder), ..pmu })
    }

    /// Sets [`Self::cpus`].
    pub(crate) fn with_cpus(self, cpus: Vec<u32>) -> Self {
        Self { cpus: Some(cpus).into(), ..self }
    }

    /// Sets [`Self::cpumask`].
    pub fn with_cpumask(self, cpus: Vec<u32>) -> Self {
        Self { cpumask: Some(cpus).into(), ..self }
    }

    /// Sets [`Self::identifier`].
    pub fn with_identifier(self, identifier: &str) -> Self {
        Self { identifier: Some(identifier.to_owned()).into(), ..self }
    }

    /// Sets what its `caps` folder holds.
    pub fn with_caps(self, caps: &[(&str, &str)]) -> Self {
        let caps = caps.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned()));
        Self { caps: caps.collect::<BTreeMap<_, _>>().into(), ..self }
    }

    /// Sets [`Self::formats`] from pairs such as `("umask", "config:8-15")`.
    pub fn with_formats(self, formats: &[(&str, &str)]) -> Self {
        let formats = formats.iter().filter_map(|(name, bits)| Format::parse(name, bits));
        Self { formats: formats.collect::<Vec<_>>().into(), ..self }
    }

    /// Sets [`Self::events`].
    pub fn with_events(self, events: Vec<NamedEvent>) -> Self {
        Self { events: events.into(), ..self }
    }

    /// The CPUs of this core type, where the kernel lists them.
    pub fn cpus(&self) -> Option<&[u32]> {
        self.cpus.get_or_init(|| parse_cpu_list(&self.attribute("cpus")?)).as_deref()
    }

    /// The CPUs to open this PMU's events on. A PMU that has them cannot follow a task.
    pub fn cpumask(&self) -> Option<&[u32]> {
        self.cpumask.get_or_init(|| parse_cpu_list(&self.attribute("cpumask")?)).as_deref()
    }

    /// The chip or revision, as in `imx95`.
    pub fn identifier(&self) -> Option<&str> {
        self.identifier.get_or_init(|| self.attribute("identifier")).as_deref()
    }

    /// The capabilities, such as `max_precise`, `branches` and `slots`.
    pub(crate) fn caps(&self) -> &BTreeMap<String, String> {
        self.caps.get_or_init(|| self.attributes_in("caps"))
    }

    /// One file of its `caps` folder.
    pub fn cap(&self, name: &str) -> Option<&str> {
        self.caps().get(name).map(String::as_str)
    }

    /// The terms that its events take.
    pub fn formats(&self) -> &[Format] {
        self.formats.get_or_init(|| {
            let files = self.attributes_in("format");
            files.iter().filter_map(|(name, bits)| Format::parse(name, bits)).collect()
        })
    }

    /// One of [`Self::formats`], in any letter case.
    pub fn format(&self, name: &str) -> Option<&Format> {
        self.formats().iter().find(|format| format.name.eq_ignore_ascii_case(name))
    }

    /// The events that the kernel names. [`Machine::named_events`](crate::Machine::named_events)
    /// adds those of the tables.
    pub fn events(&self) -> &[NamedEvent] {
        self.events.get_or_init(|| named_events(&self.attributes_in("events")))
    }

    /// One of [`Self::events`], in any letter case.
    pub fn event(&self, name: &str) -> Option<&NamedEvent> {
        self.events().iter().find(|event| event.name.eq_ignore_ascii_case(name))
    }

    pub(crate) fn attribute(&self, name: &str) -> Option<String> {
        attribute(&self.folder.as_ref()?.join(name))
    }

    fn attributes_in(&self, name: &str) -> BTreeMap<String, String> {
        let entries = self.folder.iter().filter_map(|folder| fs::read_dir(folder.join(name)).ok());
        let read = |entry: fs::DirEntry| {
            Some((entry.file_name().into_string().ok()?, attribute(&entry.path())?))
        };
        entries.flatten().flatten().filter_map(read).collect()
    }
}

impl NamedEvent {
    /// A plain count with this encoding.
    pub fn new(name: &str, terms: &str) -> Self {
        Self { name: name.to_owned(), terms: terms.to_owned(), ..Self::default() }
    }

    pub(crate) fn with_code(name: &str, code: u64) -> Self {
        Self::new(name, &format!("event={code:#x}"))
    }

    /// Its code, if that is its only term.
    pub(crate) fn code(&self) -> Option<u64> {
        crate::names::number(self.terms.strip_prefix("event=")?)
    }
}

fn named_events(files: &BTreeMap<String, String>) -> Vec<NamedEvent> {
    const COMPANIONS: [&str; 4] = [".scale", ".unit", ".per-pkg", ".snapshot"];
    let events = files.iter().filter(|(name, _)| !COMPANIONS.iter().any(|end| name.ends_with(end)));
    let event = |(name, terms): (&String, &String)| {
        let [scale, unit, per_package, snapshot] =
            COMPANIONS.map(|end| files.get(&format!("{name}{end}")));
        NamedEvent {
            scale: scale.and_then(|scale| scale.parse().ok()),
            unit: unit.cloned().unwrap_or_default(),
            per_package: per_package.is_some(),
            snapshot: snapshot.is_some(),
            ..NamedEvent::new(name, terms)
        }
    };
    events.map(event).collect()
}

/// The trimmed text of a small regular file. A FIFO in a saved folder must not block us.
pub(crate) fn attribute(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    let file = (is_live(path) || path.is_file()).then(|| File::open(path))?.ok()?;
    file.take(ATTRIBUTE_LIMIT).read_to_end(&mut bytes).ok()?;
    Some(encoding_rs::UTF_8.decode(&bytes).0.trim().to_owned())
}

/// Whether the running kernel serves this path, which then needs no checking.
fn is_live(path: &Path) -> bool {
    path.starts_with("/sys") || path.starts_with("/proc")
}
