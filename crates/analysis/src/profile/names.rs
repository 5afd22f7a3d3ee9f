//! What a profile lacks in names and how to get them, and the functions that an interpreter ran.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use hwtally_recording::timeline::{MappedObject, ObjectId, ObjectKind};
use hwtally_symbols::Runtime;

use super::{Profile, Totals};
use crate::frames::Function;
use crate::symbols::Symbols;

/// Advice is given for code that has this percentage of an event's samples.
const LEADING_PERCENT: u64 = 25;
/// Fewer samples than this are not worth advice.
const FEWEST_SAMPLES: u64 = 10;
/// How CPython's perf support begins the name of a function's trampoline.
const PYTHON_PREFIX: &str = "py::";

impl Profile<'_> {
    /// How to get names for the code that leads the profile without them.
    pub fn naming_advice(&self) -> Vec<String> {
        let mut advice = Vec::new();
        for event in self.events() {
            // By object: all its samples, and those in placeholders.
            let mut samples = BTreeMap::<ObjectId, (u64, u64)>::new();
            for (key, totals) in self.entries_of(event) {
                let frame = self.frame(key.frame);
                let (all, unnamed) = samples.entry(frame.object).or_default();
                *all += totals.samples;
                if matches!(frame.function, Function::Symbol(symbol) if symbol.is_placeholder()) {
                    *unnamed += totals.samples;
                }
            }
            let total = self.total(event).samples;
            let leads = |count| count >= FEWEST_SAMPLES && 100 * count >= LEADING_PERCENT * total;
            for (object, (all, unnamed)) in samples {
                advice.extend(leads(unnamed).then(|| for_unnamed(self.symbols, object)));
                advice.extend(leads(all).then(|| for_interpreter(self.symbols, object)).flatten());
            }
        }
        advice.sort();
        advice.dedup();
        advice
    }

    /// Each Python function, with the samples in which it was the innermost one, most first. Its
    /// time is spent in the interpreter's own functions, so it shows only in stacks.
    pub fn python_functions(&self, event: usize) -> Vec<(&str, Totals)> {
        let mut sums = BTreeMap::<&str, Totals>::new();
        for (key, totals) in self.entries_of(event) {
            let mut names = self.stacks.walk(key.stack).filter_map(|(_, frame)| self.name(frame));
            if let Some(name) = names.find_map(|name| name.strip_prefix(PYTHON_PREFIX)) {
                *sums.entry(name).or_default() += *totals;
            }
        }
        let mut functions = Vec::from_iter(sums);
        functions.sort_by_key(|(_, totals)| Reverse(totals.samples));
        functions
    }
}

fn runtime(symbols: &Symbols, object: ObjectId) -> Option<Runtime> {
    Runtime::of_binary(Path::new(&symbols.recording().timeline().object(object).path))
}

fn for_unnamed(symbols: &Symbols, object: ObjectId) -> String {
    let timeline = symbols.recording().timeline();
    let ObjectKind::Jit(pid) = timeline.object(object).kind else {
        return format!(
            "{} is stripped, so its functions are known only by address; install its debug \
             symbols (-dbgsym or -debuginfo), or fetch them with `hwtally report --debuginfod`",
            timeline.object(object).name()
        );
    };
    let space = timeline.mappings_of(object).next().map(|mapping| mapping.space);
    let mut binaries = space.into_iter().flat_map(|space| timeline.code_in(space));
    let remedy = match binaries.find_map(|binary| runtime(symbols, binary)) {
        _ if symbols.has_jitdump(object) && !symbols.recording().has_monotonic_times() => {
            "record with -k mono, so that the times in its jitdump can be used".to_owned()
        }
        Some(Runtime::Java) => format!(
            "with Java 17 or later, run `jcmd {pid} Compiler.perfmap` while it is running and \
             report again, or start it with `hwtally run`"
        ),
        Some(Runtime::Node) => "start node with `--perf-prof --interpreted-frames-native-stack` \
             and record with -k mono, or start it with `hwtally run`"
            .to_owned(),
        _ => format!("its runtime has to write /tmp/perf-{pid}.map or a jitdump"),
    };
    format!("the code that process {pid} generated has no names; {remedy}")
}

fn for_interpreter(symbols: &Symbols, object: ObjectId) -> Option<String> {
    let timeline = symbols.recording().timeline();
    let is_named = |(id, object): (u32, &MappedObject)| {
        matches!(object.kind, ObjectKind::Jit(_)) && symbols.has_generated_names(ObjectId(id))
    };
    let lacks_names = runtime(symbols, object)? == Runtime::Python
        && !(0..).zip(timeline.objects()).any(is_named);
    lacks_names.then(|| {
        "these are the interpreter's functions; for the Python ones, start Python 3.12 or later \
         with `hwtally run`, or with `-X perf` (3.13: `-X perf_jit`) and record with --call-graph dwarf"
            .to_owned()
    })
}
