//! One JSON file of events and metrics, in the form of Linux's `pmu-events`.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::names::number;
use crate::pmu::Limits;
use crate::tables::{self, CORE, Scope};
use crate::{MachineError, Metric, NamedEvent, parse_cpu_list};

/// The largest file.
const SIZE_LIMIT: u64 = 64 << 20;

/// The keys that become terms of the same value, unless it is 0.
const FIELDS: [(&str, &str); 13] = [
    ("AnyThread", "any"),
    ("CounterMask", "cmask"),
    ("EdgeDetect", "edge"),
    ("EnAllCores", "enallcores"),
    ("EnAllSlices", "enallslices"),
    ("Equal", "eq"),
    ("FCMask", "fc_mask"),
    ("Invert", "inv"),
    ("NodeType", "type"),
    ("PortMask", "ch_mask"),
    ("RdWrMask", "rdwrmask"),
    ("SliceId", "sliceid"),
    ("ThreadMask", "threadmask"),
];

/// The other keys that change what is counted.
const CODES: [&str; 8] =
    ["EventCode", "UMask", "UMaskExt", "MSRIndex", "MSRValue", "ConfigCode", "Filter", "ScaleUnit"];

/// One object of a file, with its keys in lower case and every value as text.
#[derive(Clone, Debug, Default)]
pub(crate) struct Entry(HashMap<String, String>);

/// The architecture's own entries, which `ArchStdEvent` refers to, by name in lower case.
pub(super) type Standard = HashMap<String, Entry>;

#[derive(Default)]
pub(super) struct Contents {
    pub(super) events: Vec<(Scope, NamedEvent)>,
    pub(super) metrics: Vec<(Scope, Metric)>,
}

/// The text of a file in UTF-8, or in UTF-16 with a byte order mark.
pub(crate) fn read_text(path: &Path) -> Result<String, MachineError> {
    let metadata = fs::metadata(path).map_err(MachineError::io(path))?;
    if !metadata.is_file() || metadata.len() > SIZE_LIMIT {
        let problem = format!("expected a regular file of {} MiB at most", SIZE_LIMIT >> 20);
        return Err(MachineError::invalid(path, problem));
    }
    let bytes = fs::read(path).map_err(MachineError::io(path))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// The objects of a list, of Intel's `{"Events": [...]}`, or a lone event or metric.
pub(crate) fn read_entries(path: &Path) -> Result<Vec<Entry>, MachineError> {
    let invalid = |problem: String| MachineError::invalid(path, problem);
    let document = serde_json::from_str(&read_text(path)?);
    let items = match document
        .map_err(|error| invalid(format!("this is not valid JSON: {error}")))?
    {
        Value::Array(items) => items,
        Value::Object(mut object) => match object.remove("Events") {
            Some(Value::Array(items)) if items.iter().all(|item| item.get("Unit").is_none()) => {
                items
            }
            None if !object.values().any(Value::is_array) => vec![Value::Object(object)],
            _ => {
                return Err(invalid(
                    "expected a list of events or metrics, as in Linux's tools/perf/pmu-events"
                        .into(),
                ));
            }
        },
        _ => return Err(invalid("expected a list of events or metrics".into())),
    };
    let keys: BTreeSet<_> =
        items.iter().filter_map(Value::as_object).flat_map(|object| object.keys()).collect();
    keys.into_iter().try_for_each(|key| check_spelling(key.trim())).map_err(invalid)?;
    let entry = |(index, item): (usize, Value)| {
        Entry::new(item).map_err(|problem| invalid(format!("entry {}: {problem}", index + 1)))
    };
    items.into_iter().enumerate().map(entry).collect()
}

pub(super) fn read(path: &Path, standard: &Standard) -> Result<Contents, MachineError> {
    let mut contents = Contents::default();
    for (index, entry) in read_entries(path)?.into_iter().enumerate() {
        let label = entry.name().or(entry.text("ArchStdEvent")).unwrap_or("no name").to_owned();
        entry.add_to(&mut contents, standard).map_err(|problem| {
            MachineError::invalid(path, format!("entry {} ({label}): {problem}", index + 1))
        })?;
    }
    Ok(contents)
}

/// Unknown keys are skipped, so a misspelt one would count another event in silence.
fn check_spelling(key: &str) -> Result<(), String> {
    let is_close = |known: &&str| {
        key.len().abs_diff(known.len()) <= 1
            && !key.eq_ignore_ascii_case(known)
            && strsim::osa_distance(&key.to_ascii_lowercase(), &known.to_ascii_lowercase()) == 1
    };
    let meant = FIELDS.iter().map(|(known, _)| *known).chain(CODES).find(is_close);
    meant.map_or(Ok(()), |meant| Err(format!("unknown key '{key}'; did you mean '{meant}'?")))
}

impl Entry {
    fn new(item: Value) -> Result<Self, String> {
        let Value::Object(object) = item else { return Err("expected an object".into()) };
        let text = |value: Value| match value {
            Value::String(text) => text.trim().to_owned(),
            Value::Bool(set) => u8::from(set).to_string(),
            // A spreadsheet's export writes 2 as 2.0, which Rust prints without the point.
            Value::Number(real) if real.is_f64() => real.as_f64().unwrap_or(f64::NAN).to_string(),
            Value::Null => String::new(),
            other => other.to_string(),
        };
        let pairs =
            object.into_iter().map(|(key, value)| (key.trim().to_ascii_lowercase(), text(value)));
        Ok(Self(pairs.filter(|(_, value)| !value.is_empty()).collect()))
    }

    pub(crate) fn text(&self, key: &str) -> Option<&str> {
        self.0.get(&key.to_ascii_lowercase()).map(String::as_str)
    }

    pub(super) fn name(&self) -> Option<&str> {
        self.text("EventName").or(self.text("MetricName"))
    }

    /// The number under `key`. Of a list of alternatives, such as `0xB7, 0xBB`, the first.
    fn number(&self, key: &str) -> Result<Option<u64>, String> {
        let parse = |text: &str| {
            let alternatives = text.split_once(',').filter(|_| text.starts_with("0x"));
            let first = alternatives.map_or(text, |(first, _)| first.trim());
            number(first).ok_or(format!("{key} is '{text}', which is no decimal or 0x number"))
        };
        self.text(key).map(parse).transpose()
    }

    fn nonzero(&self, key: &str) -> Result<Option<u64>, String> {
        Ok(self.number(key)?.filter(|value| *value != 0))
    }

    fn add_to(mut self, contents: &mut Contents, standard: &Standard) -> Result<(), String> {
        if let Some(name) = self.text("ArchStdEvent").map(str::to_ascii_lowercase) {
            let base = standard.get(&name).cloned().or_else(|| Self::of_arm(&name));
            let base =
                base.ok_or("ArchStdEvent names nothing that the architecture's files define")?;
            self = Self(base.0.into_iter().chain(self.0).collect());
        }
        match (self.text("EventName"), self.text("MetricName"), self.text("MetricExpr")) {
            (None, Some(_), None) => return Err("a metric needs a MetricExpr".into()),
            (None, None, _)
                if ["MetricExpr", "EventCode"].iter().any(|key| self.text(key).is_some()) =>
            {
                return Err("it needs an EventName or a MetricName".into());
            }
            (event, metric, formula) => {
                if let Some(name) = event {
                    contents.events.push((self.scope(), self.event(&name.to_ascii_lowercase())?));
                }
                if let Some((name, formula)) = metric.zip(formula) {
                    contents.metrics.push((self.scope(), self.metric(name, formula)?));
                }
            }
        }
        Ok(())
    }

    /// A stand-in for the entry of an Arm file that was copied away from its architecture's.
    fn of_arm(name: &str) -> Option<Self> {
        let event = tables::arm_common().find(|event| event.name == name)?;
        let code = event.terms.strip_prefix("event=")?;
        Some(Self(
            [("eventname", name), ("eventcode", code)].map(|(k, v)| (k.into(), v.into())).into(),
        ))
    }

    fn scope(&self) -> Scope {
        let unit = self.text("Unit").unwrap_or(CORE).to_ascii_lowercase();
        let family = match unit.as_str() {
            "cpu" | "core" | "default_core" => CORE,
            "cbo" => "uncore_cbox",
            "sbo" => "uncore_sbox",
            "qpi ll" => "uncore_qpi",
            "upi ll" => "uncore_upi",
            "imph-u" => "uncore_arb",
            "l3pmc" => "amd_l3",
            "dfpmc" => "amd_df",
            "umcpmc" => "amd_umc",
            own if ["cpu_", "imx", "hisi_", "arm_", "ali_", "uncore_"]
                .iter()
                .any(|start| own.starts_with(start)) =>
            {
                own
            }
            other => &format!("uncore_{other}"),
        };
        Scope { family: family.to_owned(), compatible: self.text("Compat").map(str::to_owned) }
    }

    fn description(&self) -> String {
        let text = self.text("BriefDescription").or(self.text("PublicDescription"));
        text.unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// The two parts of a `ScaleUnit` such as `6.1e-5MiB`.
    fn scale_and_unit(&self) -> Result<(Option<f64>, String), String> {
        let Some(text) = self.text("ScaleUnit") else { return Ok((None, String::new())) };
        let numeric = text.find(|c: char| !c.is_ascii_digit() && !".eE+-".contains(c));
        let digits = text[..numeric.unwrap_or(text.len())].trim_end_matches(['e', 'E', '+', '-']);
        let unit = text[digits.len()..].trim();
        match digits.parse::<f64>() {
            Ok(scale) if scale.is_finite() && !unit.starts_with(',') => {
                Ok((Some(scale), unit.to_owned()))
            }
            _ => Err(format!(
                "ScaleUnit is '{text}'; expected a number and a unit, as in '100%' or '0.5MB'"
            )),
        }
    }

    fn metric(&self, name: &str, formula: &str) -> Result<Metric, String> {
        let (scale, unit) = self.scale_and_unit()?;
        let groups = self.text("MetricGroup").unwrap_or_default().split(';').map(str::trim);
        Ok(Metric {
            name: name.to_owned(),
            description: self.description(),
            groups: groups.filter(|group| !group.is_empty()).map(str::to_owned).collect(),
            formula: formula.to_owned(),
            scale: scale.unwrap_or(1.0),
            unit,
            constraint: self.text("MetricConstraint").unwrap_or_default().to_owned(),
            ..Metric::default()
        })
    }

    fn event(&self, name: &str) -> Result<NamedEvent, String> {
        let (scale, unit) = self.scale_and_unit()?;
        let counters =
            self.text("Counter").filter(|_| self.scope().is_core()).and_then(parse_cpu_list);
        // Numbers from 32 are fixed counters.
        let mask =
            |list: Vec<u32>| list.iter().try_fold(0, |mask, n| Some(mask | 1u32.checked_shl(*n)?));
        Ok(NamedEvent {
            scale,
            unit,
            per_package: self.nonzero("PerPkg")?.is_some(),
            deprecated: self.nonzero("Deprecated")?.is_some(),
            description: self.description(),
            limits: Limits {
                general: counters.and_then(mask).map(u64::from),
                taken_alone: self.nonzero("TakenAlone")?.is_some(),
            },
            ..NamedEvent::new(name, &self.terms(name)?)
        })
    }

    fn terms(&self, name: &str) -> Result<String, String> {
        // Intel lists these on their fixed counters, but the kernel takes the general codes.
        match name {
            "inst_retired.any" => return Ok("event=0xc0".into()),
            "cpu_clk_unhalted.thread" | "cpu_clk_unhalted.core" => return Ok("event=0x3c".into()),
            "cpu_clk_unhalted.thread_any" => return Ok("event=0x3c,any=0x1".into()),
            _ => {}
        }
        // The same for Skymont's top-down counters, whose pseudo-codes older kernels do not know.
        match (name, self.nonzero("EventCode")?) {
            ("topdown_bad_speculation.all", None) => return Ok("event=0x73".into()),
            ("topdown_fe_bound.all", None) => return Ok("event=0x9c,umask=0x1".into()),
            ("topdown_retiring.all", None) => return Ok("event=0xc2,umask=0x2".into()),
            _ => {}
        }
        let mut terms = vec![self.selector()?];
        let umask = self.number("UMask")?.unwrap_or(0) | self.number("UMaskExt")?.unwrap_or(0) << 8;
        terms.extend((umask != 0).then_some(("umask", umask)));
        for (key, term) in FIELDS {
            terms.extend(self.nonzero(key)?.map(|value| (term, value)));
        }
        if let Some(register) = self.nonzero("MSRIndex")? {
            let term = match register {
                0x1a6 | 0x1a7 | 0x3e0..=0x3e3 => "offcore_rsp",
                0x3f6 => "ldlat",
                0x3f7 => "frontend",
                _ => {
                    return Err(format!(
                        "MSRIndex {register:#x} is no register that hwtally knows"
                    ));
                }
            };
            terms.extend(self.number("MSRValue")?.map(|value| (term, value)));
        }
        let terms = terms.into_iter().map(|(term, value)| format!("{term}={value:#x}"));
        Ok(terms.chain(self.filter()?).collect::<Vec<_>>().join(","))
    }

    /// Skylake-SP's TOR events are filtered by the second register, the upper half of `config1`.
    /// Some releases of its files put the value in the lower half, which the kernel masks away.
    fn filter(&self) -> Result<Option<String>, String> {
        let Some(filter) = self.text("Filter") else { return Ok(None) };
        let is_tor = self.text("Unit") == Some("CHA")
            && matches!(self.number("EventCode")?, Some(0x35 | 0x36));
        Ok(Some(match filter.strip_prefix("config1=").and_then(number) {
            Some(value) if is_tor && value >> 32 == 0 => format!("config1={:#x}", value << 32),
            _ => filter.to_owned(),
        }))
    }

    /// The term that selects the event. Intel's files leave out an event code of 0.
    fn selector(&self) -> Result<(&'static str, u64), String> {
        for (key, term) in
            [("ConfigCode", "config"), ("EventidCode", "eventid"), ("EventCode", "event")]
        {
            if let Some(code) = self.number(key)? {
                return Ok((term, code | self.number("ExtSel")?.unwrap_or(0) << 8));
            }
        }
        let implied = ["Counter", "Unit"].iter().any(|key| self.text(key).is_some());
        if implied { Ok(("event", 0)) } else { Err("an event needs an EventCode".into()) }
    }
}
