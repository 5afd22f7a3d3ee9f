//! A recording's waits as the costs of one more event.
//!
//! A wait's row is that of the program's own code that it is in, and of what it waited for.

use std::collections::BTreeMap;

use hwtally_format::attr::Attr;

use super::costs::{Amount, Costs, EventCosts, Measure, Request, RowCost, WaitKind, portable_part};
use super::key::{CodeName, FunctionKey, KeyPart, Naming, RowKey};
use super::lines;
use crate::frames::{FrameId, NamedFrame};
use crate::profile::{Flame, Part, SortKey, Totals};
use crate::symbols::Symbols;
use crate::waits::{self, Reason, State, Wait, Waits};

const EVENT: &str = "blocked";
/// Time that no read saw is placed by reads that come about this often.
const READ_INTERVAL_NS: f64 = 1e6;
/// Any wait is taken to vary between runs by this part of the program's time, and a little more.
const SPREAD_OF_LENGTH: f64 = 0.005;
const LEAST_SPREAD_NS: f64 = 2e6;

/// Adds the waits to `costs`, if the recording has any.
pub(super) fn read(costs: &mut Costs, symbols: &Symbols, request: &Request) {
    let Some(waits) = waits::analyse(symbols).ok().filter(|waits| waits.has_stacks) else { return };
    let (keys, window) = (request.keys(), &request.query.window);
    if !window.times.is_empty() || !window.cpus.is_empty() {
        return costs.warnings.push("waits are not compared under --time or --cpu".to_owned());
    }
    let reader = Reader { symbols, waits: &waits, keys: &keys };
    let (filter, timeline) = (&request.options.filter, symbols.recording().timeline());
    let mut event = empty_event(&waits);
    let (mut stacks, mut places) = (Vec::new(), Vec::new());
    for (wait, variance) in waits.waits.iter().zip(variances(&waits)) {
        let Some((line, function)) = reader.place(wait) else { continue };
        let has_thread =
            wait.threads.iter().any(|at| filter.allows_task(timeline, waits.threads[*at].task));
        if !has_thread || !filter.allows_frame(symbols, &function.frame) {
            continue;
        }
        let ns = wait.ns - wait.spinning_ns;
        let totals = Totals { samples: wait.count.unwrap_or(1).max(1), period: ns, cost: ns };
        let kind = WaitKind { is_idle: wait.idle, is_sleep: wait.reason == Reason::Sleep };
        let own = Amount { totals, variance };
        let cost = RowCost { own, with_children: own, mode: None, wait: Some(kind) };
        let key = reader.function(function);
        event.total += totals;
        event.shown += own;
        *event.rows.entry(reader.key(wait, line, &key)).or_default() += cost;
        costs.note(symbols, &key, function.frame.object, reader.comm(wait).unwrap_or_default());
        *event.functions.entry(key).or_default() += cost;
        places.extend(keys.contains(&SortKey::Srcline).then_some(&function.frame));
        stacks.extend((request.flames && !wait.idle).then(|| (reader.stack(wait), totals)));
    }
    event.flame = request.flames.then(|| Flame::of_stacks(stacks));
    costs.lines.extend(lines::sizes(symbols, places));
    costs.length = length(&waits).or(costs.length);
    costs.events.push(event);
}

fn length(waits: &Waits) -> Option<u64> {
    let threads = || waits.threads.iter();
    Some(threads().map(|it| it.end).max()?.saturating_sub(threads().map(|it| it.start).min()?))
}

fn empty_event(waits: &Waits) -> EventCosts {
    EventCosts {
        name: EVENT.to_owned(),
        measure: Measure::BlockedTime,
        total: Totals::default(),
        shown: Amount::default(),
        has_children: false,
        rows: BTreeMap::new(),
        flame: None,
        attr: Attr::default(),
        functions: BTreeMap::new(),
        courses: BTreeMap::new(),
        least_spread: LEAST_SPREAD_NS + SPREAD_OF_LENGTH * length(waits).unwrap_or(0) as f64,
    }
}

/// Waits are timed, not sampled. What is uncertain is the part that was estimated, and how long
/// each would be in another run, which their own spread tells. A sleep's length is no chance.
fn variances(waits: &Waits) -> impl Iterator<Item = f64> {
    let mut moments = vec![[0.0; 3]; waits.waits.len()];
    for interval in waits.threads.iter().flat_map(|thread| &thread.intervals) {
        if let State::Blocked(Some(wait)) = interval.state {
            let ([count, sum, squares], ns) = (moments[wait], interval.ns() as f64);
            moments[wait] = [count + 1.0, sum + ns, squares + ns * ns];
        }
    }
    waits.waits.iter().zip(moments).map(|(wait, [count, sum, squares])| {
        let spread = if wait.reason == Reason::Sleep {
            0.0
        } else {
            squares - sum * sum / f64::max(count, 1.0)
        };
        spread.max(0.0) + wait.estimated_ns as f64 * READ_INTERVAL_NS
    })
}

struct Reader<'a> {
    symbols: &'a Symbols<'a>,
    waits: &'a Waits,
    keys: &'a [SortKey],
}

impl<'a> Reader<'a> {
    /// The stack from the program's own code outwards.
    fn frames(&self, wait: &'a Wait) -> impl Iterator<Item = &'a NamedFrame> + use<'a> {
        let own = wait.stack.iter().position(|id| Some(*id) == wait.own).unwrap_or(0);
        let waits = self.waits;
        wait.stack[own..].iter().map(|id: &FrameId| waits.frame(*id))
    }

    /// The frames with its line and its function. Only a symbol's lines can be found in another build.
    fn place(&self, wait: &'a Wait) -> Option<(&'a NamedFrame, &'a NamedFrame)> {
        let (own, by_line) = (self.frames(wait).next()?, self.keys.contains(&SortKey::Srcline));
        let symbol = self.frames(wait).find(|frame| !frame.frame.is_inlined());
        Some((own, symbol.filter(|_| by_line).unwrap_or(own)))
    }

    /// A function is the same whether or not a build inlines it.
    fn function(&self, frame: &NamedFrame) -> FunctionKey {
        match Naming::Portable.function(self.symbols, &frame.frame) {
            FunctionKey { object, name: CodeName::Inlined(name) } => {
                FunctionKey { object, name: CodeName::Symbol(name) }
            }
            other => other,
        }
    }

    /// The name of its threads, if they have one.
    fn comm(&self, wait: &Wait) -> Option<String> {
        let mut names = wait.threads.iter().map(|at| &self.waits.threads[*at].comm);
        names.next().filter(|first| names.all(|name| name == *first)).cloned()
    }

    fn key(&self, wait: &Wait, place: &NamedFrame, function: &FunctionKey) -> RowKey {
        let parts = self.keys.iter().map(|key| match (key, &place.frame.line) {
            (SortKey::Comm | SortKey::Pid | SortKey::Tid, _) => {
                self.comm(wait).map_or(KeyPart::Unknown, |comm| KeyPart::Task { comm, id: None })
            }
            (SortKey::Dso, _) => function.object.clone().map_or(KeyPart::Unknown, KeyPart::Object),
            (SortKey::Srcline, Some(line)) => {
                KeyPart::Line { file: line.file().into(), number: line.number, is_gone: false }
            }
            (SortKey::Srcfile, Some(line)) => KeyPart::Text(line.file().into()),
            (SortKey::Symbol | SortKey::Srcline | SortKey::Instruction, _) => {
                KeyPart::Code(function.clone(), None)
            }
            (SortKey::DataSymbol, _) => wait.data.clone().map_or(KeyPart::Unknown, KeyPart::Text),
            _ => KeyPart::Unknown,
        });
        RowKey(parts.chain([KeyPart::Reason(wait.reason)]).collect())
    }

    /// From the thread in to the function of its row.
    fn stack(&self, wait: &'a Wait) -> Vec<Part> {
        let code =
            self.frames(wait).map(|frame| portable_part(self.function(frame), frame.is_kernel()));
        let thread = Part::Thread(self.comm(wait).unwrap_or_else(|| "threads".to_owned()));
        let mut parts = Vec::from_iter(code.chain([thread]));
        parts.reverse();
        parts
    }
}
