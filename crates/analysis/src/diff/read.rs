//! Reduces a recording to its costs.

use std::collections::BTreeMap;

use hwtally_format::attr::SampleType;

use super::bursts::{Course, SLICES};
use super::costs::{Amount, Costs, EventCosts, Measure, Request, RowCost, portable_part};
use super::key::{FunctionKey, Namer, Naming};
use super::{blocked, lines};
use crate::profile::{
    Flame, Part, Profile, ProfileTable, Query, Slices, SortKey, Split, TableOptions, Weight,
    splits_symbols,
};
use crate::symbols::Symbols;

impl Costs {
    /// Reads the recording of `symbols`.
    pub fn read(name: &str, symbols: &Symbols, request: &Request) -> Self {
        let (recording, keys) = (symbols.recording(), request.keys());
        let stacks = request.options.children || request.flames;
        let query = Query {
            keys: keys.clone(),
            stacks,
            // Decoding a large program takes seconds, so only where it can change a row.
            blame: request.query.blame && (stacks || splits_symbols(&keys)),
            branches: request.query.branches
                || keys.iter().any(|key| key.field() == SampleType::BRANCH_STACK),
            split: Split::Magnitude,
            ..request.query.clone()
        };
        let profile = match request.flames {
            true => Profile::collect_any_stacks(symbols, &query),
            false => Profile::collect(symbols, &query),
        };
        let namer = Namer::new(request.naming, &profile);
        let length = query.window.span(recording).map(|span| span.end() - span.start());
        let mut costs = Self { name: name.to_owned(), length, ..Self::default() };
        // A program that was too short for any sample still has a cost of about 0.
        let mut events = Vec::from_iter(recording.sampled_events());
        events.extend(events.is_empty().then_some(0));
        for event in events {
            let table = profile
                .table(event, &TableOptions { keys: keys.clone(), ..request.options.clone() });
            let mut read = event_costs(&table, &namer, request);
            if request.naming == Naming::Portable {
                read.functions = costs.functions((&profile, &namer), event, request);
                if read.follows_speed() && !request.has_repeats {
                    read.courses = courses(symbols, &namer, event, request);
                }
                let frames = table.rows.iter().map(|row| profile.frame(table.frame(row)));
                costs.lines.extend(lines::sizes(symbols, frames));
            }
            costs.events.push(read);
        }
        costs.warnings = profile.stack_quality().warnings();
        costs.warnings.extend(profile.naming_advice());
        if request.naming == Naming::Portable {
            blocked::read(&mut costs, symbols, request);
        }
        costs
    }

    fn functions(
        &mut self,
        (profile, namer): (&Profile, &Namer),
        event: usize,
        request: &Request,
    ) -> BTreeMap<FunctionKey, RowCost> {
        let (keys, filter) = (vec![SortKey::Comm, SortKey::Symbol], request.options.filter.clone());
        let table = profile.table(event, &TableOptions { keys, filter, children: false });
        let (symbols, mut functions) = (profile.symbols(), BTreeMap::<_, RowCost>::new());
        for row in &table.rows {
            let (frame, own) = (profile.frame(table.frame(row)), Amount::of_alike(row.own));
            let function = namer.function(frame);
            let comm = symbols.recording().timeline().comm(table.task(row));
            self.note(symbols, &function, frame.object, comm.into());
            let cost = RowCost { own, with_children: own, mode: Some(frame.mode), wait: None };
            *functions.entry(function).or_default() += cost;
        }
        functions
    }
}

fn courses(
    symbols: &Symbols,
    namer: &Namer,
    event: usize,
    request: &Request,
) -> BTreeMap<FunctionKey, Course> {
    let mut courses = BTreeMap::<_, Course>::new();
    let Some(slices) = Slices::of(symbols.recording(), &request.query.window) else {
        return courses;
    };
    let (keys, split) =
        (vec![SortKey::Symbol], Split::Time(Slices { count: SLICES as u8, ..slices }));
    let query =
        Query { keys: keys.clone(), stacks: false, blame: false, split, ..request.query.clone() };
    let (profile, filter) = (Profile::collect(symbols, &query), request.options.filter.clone());
    let table = profile.table(event, &TableOptions { keys, filter, children: false });
    for row in &table.rows {
        let function = namer.function(profile.frame(table.frame(row)));
        let cost = &mut courses.entry(function).or_default()[table.slice(row)];
        *cost = cost.saturating_add(row.own.cost);
    }
    courses
}

fn event_costs(table: &ProfileTable, namer: &Namer, request: &Request) -> EventCosts {
    let (profile, naming) = (table.profile, namer.naming);
    let attr = profile.symbols().recording().events()[table.event].attr;
    let is_code =
        |key: &SortKey| matches!(key.base(), SortKey::Dso | SortKey::Symbol | SortKey::Instruction);
    let has_mode = table.options.keys.iter().any(is_code);
    let (mut rows, mut shown) = (BTreeMap::<_, RowCost>::new(), Amount::default());
    for row in &table.rows {
        let [own, with_children] = [row.own, table.rank(row)].map(Amount::of_alike);
        shown += own;
        let cost =
            RowCost { own, with_children, mode: has_mode.then(|| table.mode(row)), wait: None };
        *rows.entry(namer.row(table, row)).or_default() += cost;
    }
    let flame = || match naming {
        Naming::Exact => Flame::new(profile, table.event, 1),
        Naming::Portable => {
            Flame::of_parts(profile, table.event, 1, portable_parts(profile, namer))
        }
    };
    EventCosts {
        name: table.event_name().to_owned(),
        measure: match request.query.weight {
            Weight::Latency => Measure::Latency,
            _ if attr.is_clock() => Measure::CpuTime,
            _ => Measure::Events,
        },
        total: table.total,
        shown,
        has_children: table.options.children,
        rows,
        flame: request.flames.then(flame),
        attr,
        functions: BTreeMap::new(),
        courses: BTreeMap::new(),
        least_spread: 0.0,
    }
}

fn portable_parts(profile: &Profile, namer: &Namer) -> impl Iterator<Item = Part> {
    let frames = profile.named_frames().iter();
    frames.map(|named| portable_part(namer.function(&named.frame), named.is_kernel()))
}
