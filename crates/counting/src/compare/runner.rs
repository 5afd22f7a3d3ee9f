//! Runs the two commands under the counters.

use std::ffi::OsString;
use std::hash::RandomState;
use std::process::ExitStatus;
use std::time::Instant;

use hwtally_events::{Group, Machine};
use hwtally_linux::counting::{self, Schedule, Session};
use hwtally_linux::process::{ChildOutput, Workload, interruption};
use hwtally_linux::{AttachPoints, Linux, Target};

use super::outcome::{Limit, Outcome, Quantity};
use super::trial::{Design, Run, Stage};
use crate::{Error, UsageError};

const SOFTWARE_EVENTS: &str = "duration_time,task-clock,page-faults,context-switches";
/// Few enough that no CPU has to multiplex them.
const HARDWARE_EVENTS: &str = "cycles,instructions,branch-misses,cache-misses";
const SHELL_SYNTAX: &str = "|&;<>()$`*?[{~!\n";
const SHELL_WORDS: &[&str] = &["cd", "eval", "exec", "exit", ".", ":"];

/// The words to execute for each command. If either needs a shell both get one, so that its cost
/// is no difference between them.
pub(super) fn command_lines(
    commands: [&str; 2],
    force_shell: bool,
) -> Result<[Vec<OsString>; 2], UsageError> {
    let split = |command: &str| match shlex::split(command) {
        Some(words) if words.is_empty() => Err(UsageError::EmptyCommand),
        None if !force_shell => Err(UsageError::OpenQuote(command.to_owned())),
        words => Ok(words.unwrap_or_default()),
    };
    let words = [split(commands[0])?, split(commands[1])?];
    let is_for_shell =
        |first: &String| first.contains('=') || SHELL_WORDS.contains(&first.as_str());
    let needs_shell = force_shell
        || commands.iter().any(|command| command.contains(|c| SHELL_SYNTAX.contains(c)))
        || words.iter().any(|words| words.first().is_some_and(is_for_shell));
    Ok(if needs_shell {
        commands.map(|command| ["/bin/sh", "-c", command].map(OsString::from).into())
    } else {
        words.map(|words| words.into_iter().map(OsString::from).collect())
    })
}

/// The commands, and how to run them.
pub struct Options {
    /// A and B.
    pub commands: [String; 2],
    /// Of each command; `None` to choose by how long the warm-up took.
    pub runs: Option<u32>,
    /// Runs of each command before measuring.
    pub warmup: u32,
    /// Measure runs that exit with a status other than 0.
    pub ignore_failure: bool,
    /// Use `/bin/sh` even if neither command seems to need it.
    pub shell: bool,
    /// Where the commands' output goes.
    pub output: ChildOutput,
}

impl Options {
    /// The words that are executed for each command.
    pub fn command_lines(&self) -> Result<[Vec<OsString>; 2], Error> {
        Ok(command_lines(self.commands.each_ref().map(String::as_str), self.shell)?)
    }
}

/// The events to compare, arranged for counting.
pub struct Runner {
    machine: Machine,
    schedule: Schedule,
    quantities: Vec<Quantity>,
}

impl Runner {
    /// An event that has a limit is counted even if `lists` lacks it.
    pub fn new(machine: Machine, lists: &[String], limits: &[Limit]) -> Result<Self, Error> {
        let resolve = |lists: &[String]| machine.resolve(lists).map_err(UsageError::from);
        let mut lists = lists.to_vec();
        if lists.is_empty() {
            lists.push(SOFTWARE_EVENTS.to_owned());
            lists.extend(machine.core_pmus().next().map(|_| HARDWARE_EVENTS.to_owned()));
        }
        for limit in limits {
            if !quantities(&resolve(&lists)?).iter().any(|known| is_named(known, limit)) {
                lists.push(limit.event.clone());
            }
        }
        let groups = resolve(&lists)?;
        let mut quantities = quantities(&groups);
        for limit in limits {
            let quantity = quantities.iter_mut().find(|known| is_named(known, limit));
            let unnamed = || UsageError::LimitOnNoEvent(limit.event.clone());
            let strictest = &mut quantity.ok_or_else(unnamed)?.limit;
            *strictest = Some(strictest.map_or(limit.percent, |other| other.min(limit.percent)));
        }
        let schedule = Schedule::planned(&Linux, &machine, &groups, &AttachPoints::of_child(0));
        Ok(Self { machine, schedule, quantities })
    }

    /// Makes the whole trial, or as much as precedes Ctrl-C. `progress` gets the pairs done and due.
    pub fn run(&self, options: &Options, progress: impl Fn(u32, u32)) -> Result<Outcome, Error> {
        let commands = options.commands.each_ref().map(String::as_str);
        let lines = options.command_lines()?;
        let mut failures = [('A', 0), ('B', 0)];
        let design = Design { warm_ups: options.warmup, pairs: options.runs };
        let pairs = design.run(&RandomState::new(), |side, stage| {
            if let Stage::Measured(number, of) = stage {
                progress(number - 1, of);
            }
            let (run, status) = self.count(&lines[side as usize], options.output)?;
            if interruption().is_some() {
                return Ok(None);
            }
            if let Some(status) = status.filter(|status| !status.success()) {
                let (label, count) = &mut failures[side as usize];
                if !options.ignore_failure || status.code().is_none() {
                    let stage = match stage {
                        Stage::WarmUp => "the warm-up".to_owned(),
                        Stage::Measured(number, of) => format!("run {number} of {of}"),
                    };
                    let command = commands[side as usize].to_owned();
                    return Err(Error::RunFailed { side: *label, stage, status, command });
                }
                *count += u32::from(stage != Stage::WarmUp);
            }
            Ok(Some(run))
        })?;
        if pairs.len() < 2 {
            return Err(Error::TooFewRuns);
        }
        let mut warnings = self.schedule.notes.clone();
        for (side, count) in failures.into_iter().filter(|(_, count)| *count > 0) {
            warnings
                .push(format!("command {side} failed in {count} of the runs that were measured"));
        }
        warnings.extend(
            interruption().map(|_| format!("interrupted after {} runs of each", pairs.len())),
        );
        let mut outcome =
            Outcome::of(options.commands.clone(), options.warmup, &self.quantities, &pairs);
        outcome.warnings.splice(..0, warnings);
        Ok(outcome)
    }

    fn count(
        &self,
        command: &[OsString],
        output: ChildOutput,
    ) -> Result<(Run, Option<ExitStatus>), Error> {
        let began = Instant::now();
        let target = Target { command: command.to_vec(), ..Target::default() };
        let mut workload = Workload::prepare(&target, output)?;
        let options = counting::Options::default();
        let session =
            Session::open(Linux, &self.machine, &self.schedule, workload.places(), &options);
        // A trial that could not answer what it was asked is refused before anything runs.
        let absence = |one: &Quantity| one.events.iter().find_map(|event| session.absence(*event));
        let has_nothing = self.quantities.iter().all(|one| absence(one).is_some());
        let mut needed = self.quantities.iter().filter(|one| has_nothing || one.limit.is_some());
        if let Some((one, reason)) = needed.find_map(|one| Some((one, absence(one)?))) {
            return Err(Error::Uncountable { what: one.name.clone(), reason: reason.clone() });
        }
        let start = session.start();
        workload.release()?;
        let end = workload.wait()?;
        let counts = session.between(&start, &session.stop(Some(&end)));
        let readings = self.quantities.iter().map(|one| counts.total(one.events.clone())).collect();
        drop(session);
        Ok((Run { took: began.elapsed(), readings }, end.status()))
    }
}

fn is_named(quantity: &Quantity, limit: &Limit) -> bool {
    quantity.name.eq_ignore_ascii_case(&limit.event)
}

/// The events as the user asked for them.
fn quantities(groups: &[Group]) -> Vec<Quantity> {
    let mut by_origin = std::collections::BTreeMap::new();
    for (index, event) in groups.iter().flat_map(|group| &group.events).enumerate() {
        let (name, unit) = (event.total_name.clone(), event.unit.clone());
        let quantity = Quantity { name, unit, scale: event.scale, limit: None, events: Vec::new() };
        by_origin.entry(event.origin).or_insert(quantity).events.push(index);
    }
    by_origin.into_values().collect()
}
