//! Puts every recording's names in the terms of the latest build.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;

use super::costs::Costs;
use super::key::{CodeName, FunctionKey, KeyPart, RowKey};
use super::lines;
use crate::profile::Part;

/// The kernel keeps this many bytes of a thread's name.
const COMM_LENGTH: usize = 15;

/// What differs between the builds that some recordings are of.
#[derive(Default)]
pub(super) struct Builds {
    /// The later name of each binary that was renamed.
    pub(super) renamed: BTreeMap<String, String>,
    /// The binaries, by their later names, that are not known to be of one build.
    rebuilt: BTreeSet<String>,
}

/// For each function and file of one recording, its file and its lines in the latest build.
pub(super) type MovedLines = HashMap<(FunctionKey, String), (String, HashMap<u32, u32>)>;

impl Builds {
    pub(super) fn of(before: &[Costs], after: &[Costs]) -> Self {
        let mut builds = Self { renamed: renamed(before, after), ..Self::default() };
        let mut first = BTreeMap::new();
        for (object, build) in before.iter().chain(after).flat_map(|costs| &costs.builds) {
            let object = builds.object(object);
            if build.is_none() || *first.entry(object.clone()).or_insert(build) != build {
                builds.rebuilt.insert(object);
            }
        }
        builds
    }

    fn object(&self, name: &str) -> String {
        self.renamed.get(name).map_or(name, String::as_str).to_owned()
    }

    /// A process is named after its binary.
    fn comm(&self, comm: &str) -> String {
        let renamed = self.renamed.iter().find(|(old, _)| comm_of(old) == comm);
        renamed.map_or(comm, |(_, new)| comm_of(new)).to_owned()
    }

    fn is_rebuilt(&self, function: &FunctionKey) -> bool {
        function.object.as_ref().is_none_or(|object| self.rebuilt.contains(object))
    }

    /// A stripped function cannot be found in another build, so all of them count as one.
    pub(super) fn function(&self, function: &FunctionKey) -> FunctionKey {
        let object = function.object.as_deref().map(|object| self.object(object));
        let mut function = FunctionKey { object, name: function.name.clone() };
        if matches!(function.name, CodeName::Stripped(_)) && self.is_rebuilt(&function) {
            function.name = CodeName::Unnamed;
        }
        function
    }

    /// A box of a flame graph, and the function that it is of.
    pub(super) fn part(&self, part: &Part) -> Part {
        match part {
            Part::Thread(comm) => Part::Thread(self.comm(comm)),
            Part::Pruned => Part::Pruned,
            &Part::Code { ref label, ref object, kernel, inlined, named } => {
                let name = match label.clone() {
                    label if named => CodeName::Symbol(label),
                    label if label.is_empty() => CodeName::Unnamed,
                    offset => CodeName::Stripped(offset),
                };
                let function = self.function(&FunctionKey { object: object.clone(), name });
                let (label, named) = (function.to_string(), function.name != CodeName::Unnamed);
                Part::Code { label, object: function.object, kernel, inlined, named }
            }
        }
    }

    /// The first `columns` parts of a key, and its reason. Any others only served to read it.
    pub(super) fn row(&self, key: &RowKey, columns: usize, moved: &MovedLines) -> RowKey {
        let part = |part: &KeyPart| match part {
            KeyPart::Object(object) => KeyPart::Object(self.object(object)),
            KeyPart::Task { comm, id } => KeyPart::Task { comm: self.comm(comm), id: *id },
            KeyPart::Code(function, offset) => {
                let function = self.function(function);
                let offset = offset.filter(|_| !self.is_rebuilt(&function));
                KeyPart::Code(function, offset)
            }
            KeyPart::Line { file, number, .. } => {
                let place = key.function().map(|function| (function.clone(), file.clone()));
                let lines = place.and_then(|place| moved.get(&place)).filter(|_| *number != 0);
                let later = lines
                    .map_or(Some((file, number)), |(file, lines)| Some((file, lines.get(number)?)));
                let (file, number) = later.unwrap_or((file, number));
                KeyPart::Line { file: file.clone(), number: *number, is_gone: later.is_none() }
            }
            other => other.clone(),
        };
        RowKey(
            key.0.iter().take(columns).map(part).chain(key.reason().map(KeyPart::Reason)).collect(),
        )
    }

    /// For each of `recordings`, which end with the latest.
    pub(super) fn moved_lines(&self, recordings: &[&Costs]) -> Vec<MovedLines> {
        let mut latest = HashMap::new();
        for costs in recordings {
            latest.extend(
                files_by_function(costs)
                    .into_iter()
                    .map(|(function, files)| (self.function(function), files)),
            );
        }
        let moved = |costs: &&Costs| {
            let mut moved = MovedLines::new();
            for (function, files) in files_by_function(costs) {
                let later = self.function(function);
                let latest_files = &latest[&later];
                for (file, sizes) in
                    files.iter().filter(|_| self.is_rebuilt(&later) && files != *latest_files)
                {
                    // A function's file may have been renamed too.
                    let mut new =
                        latest_files.iter().filter(|(name, _)| !files.contains_key(*name));
                    let only_new = new.next().filter(|_| new.next().is_none());
                    if let Some((name, later_sizes)) = latest_files.get_key_value(file).or(only_new)
                    {
                        let lines = lines::align(sizes, later_sizes);
                        moved.insert((function.clone(), (*file).clone()), ((*name).clone(), lines));
                    }
                }
            }
            moved
        };
        recordings.iter().map(moved).collect()
    }
}

/// The sizes of some lines, by file.
type Files<'c> = BTreeMap<&'c String, &'c BTreeMap<u32, u32>>;

fn files_by_function(costs: &Costs) -> BTreeMap<&FunctionKey, Files<'_>> {
    let mut functions = BTreeMap::<_, Files>::new();
    for ((function, file), sizes) in &costs.lines {
        functions.entry(function).or_default().insert(file, sizes);
    }
    functions
}

fn comm_of(object: &str) -> &str {
    &object[..object.floor_char_boundary(COMM_LENGTH)]
}

/// What a binary can be known by, besides its name.
#[derive(Default)]
struct Traits<'c> {
    build: Option<&'c str>,
    is_program: bool,
    functions: BTreeSet<&'c CodeName>,
}

impl Traits<'_> {
    /// How surely they are one binary, if they may be.
    fn likeness(&self, other: &Self) -> Option<(bool, usize, bool)> {
        let is_same_build = self.build.is_some() && self.build == other.build;
        let common = self.functions.intersection(&other.functions).count();
        let fewest = self.functions.len().min(other.functions.len());
        let are_programs = self.is_program && other.is_program;
        let has_like_functions = common > 0 && 3 * common >= fewest;
        (is_same_build || has_like_functions || (are_programs && fewest == 0)).then_some((
            is_same_build,
            common,
            are_programs,
        ))
    }
}

/// The binaries that only `side` has.
fn unmatched<'c>(side: &'c [Costs], other: &[Costs]) -> BTreeMap<&'c str, Traits<'c>> {
    let mut binaries = BTreeMap::<_, Traits>::new();
    for costs in side {
        for (object, build) in &costs.builds {
            if !object.starts_with('[') && !other.iter().any(|it| it.builds.contains_key(object)) {
                let traits = binaries.entry(object.as_str()).or_default();
                traits.build = build.as_deref();
                traits.is_program |= costs.comms.iter().any(|comm| comm == comm_of(object));
            }
        }
        for function in costs.events.iter().flat_map(|event| event.functions.keys()) {
            let traits = function.object.as_deref().and_then(|object| binaries.get_mut(object));
            if let Some(traits) = traits.filter(|_| matches!(function.name, CodeName::Symbol(_))) {
                traits.functions.insert(&function.name);
            }
        }
    }
    binaries
}

/// Pairs binaries that only one side has, the likeliest first.
fn renamed(before: &[Costs], after: &[Costs]) -> BTreeMap<String, String> {
    let (old, new) = (unmatched(before, after), unmatched(after, before));
    let mut pairs = Vec::from_iter(old.iter().flat_map(|(old, traits)| {
        new.iter().filter_map(move |(new, other)| Some((traits.likeness(other)?, *old, *new)))
    }));
    pairs.sort_unstable();
    let mut renamed = BTreeMap::<String, String>::new();
    for (_, old, new) in pairs.into_iter().rev() {
        if !renamed.contains_key(old) && !renamed.values().any(|taken| taken == new) {
            renamed.insert(old.to_owned(), new.to_owned());
        }
    }
    renamed
}
