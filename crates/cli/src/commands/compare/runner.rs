//! Counts one run of a command.

use std::ffi::OsString;
use std::process::ExitStatus;
use std::time::Instant;

use anyhow::ensure;
use hwtally_events::{Group, Machine};
use hwtally_linux::counting::{Options, Schedule, Session};
use hwtally_linux::process::{ChildOutput, Workload};
use hwtally_linux::{AttachPoints, Linux, Target};

use super::outcome::{Limit, Quantity};
use super::trial::Run;
use crate::exit::Usage;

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
) -> Result<[Vec<OsString>; 2], Usage> {
    let split = |command: &str| match shlex::split(command) {
        Some(words) if words.is_empty() => Err(Usage("a command to compare is empty".to_owned())),
        None if !force_shell => Err(Usage(format!("a quote is not closed in: {command}"))),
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

/// The events to compare, arranged for counting.
pub(super) struct Runner {
    machine: Machine,
    schedule: Schedule,
    pub(super) quantities: Vec<Quantity>,
    /// For each quantity, its events in the schedule: one for each core type or uncore box.
    instances: Vec<Vec<usize>>,
}

impl Runner {
    /// An event that has a limit is counted even if `lists` lacks it.
    pub(super) fn new(
        machine: Machine,
        lists: &[String],
        limits: &[Limit],
    ) -> anyhow::Result<Self> {
        let resolve =
            |lists: &[String]| machine.resolve(lists).map_err(|error| Usage(error.to_string()));
        let mut lists = lists.to_vec();
        if lists.is_empty() {
            lists.push(SOFTWARE_EVENTS.to_owned());
            lists.extend(machine.core_pmus().next().map(|_| HARDWARE_EVENTS.to_owned()));
        }
        for limit in limits {
            if !quantities(&resolve(&lists)?).0.iter().any(|known| is_named(known, limit)) {
                lists.push(limit.event.clone());
            }
        }
        let groups = resolve(&lists)?;
        let (mut quantities, instances) = quantities(&groups);
        for limit in limits {
            let quantity = quantities.iter_mut().find(|known| is_named(known, limit));
            let advice = "give the event with -e, and use the name that the results show";
            let unnamed =
                || Usage(format!("'{}' is not the name of one event; {advice}", limit.event));
            let strictest = &mut quantity.ok_or_else(unnamed)?.limit;
            *strictest = Some(strictest.map_or(limit.percent, |other| other.min(limit.percent)));
        }
        let schedule = Schedule::planned(&Linux, &machine, &groups, &AttachPoints::of_child(0));
        Ok(Self { machine, schedule, quantities, instances })
    }

    /// What the user should know about the arrangement of the events.
    pub(super) fn notes(&self) -> &[String] {
        &self.schedule.notes
    }

    pub(super) fn run(
        &self,
        command: &[OsString],
        output: ChildOutput,
    ) -> anyhow::Result<(Run, Option<ExitStatus>)> {
        let began = Instant::now();
        let target = Target { command: command.to_vec(), ..Target::default() };
        let mut workload = Workload::prepare(&target, output)?;
        let session = Session::open(
            Linux,
            &self.machine,
            &self.schedule,
            workload.places(),
            &Options::default(),
        );
        self.check(&session)?;
        let start = session.start();
        workload.release()?;
        let end = workload.wait()?;
        let counts = session.between(&start, &session.stop(Some(&end)));
        let readings =
            self.instances.iter().map(|events| counts.total(events.iter().copied())).collect();
        drop(session);
        Ok((Run { took: began.elapsed(), readings }, end.status()))
    }

    /// Refuses, before anything runs, a trial that could not answer what it was asked.
    fn check(&self, session: &Session<Linux>) -> anyhow::Result<()> {
        let absence = |events: &Vec<usize>| events.iter().find_map(|event| session.absence(*event));
        let has_nothing = self.instances.iter().all(|events| absence(events).is_some());
        for (quantity, events) in self.quantities.iter().zip(&self.instances) {
            if let Some(reason) = absence(events) {
                let remedy =
                    reason.remedy().map(|remedy| format!("\n{remedy}")).unwrap_or_default();
                ensure!(
                    quantity.limit.is_none() && !has_nothing,
                    "cannot count {}: {reason}{remedy}",
                    quantity.name
                );
            }
        }
        Ok(())
    }
}

fn is_named(quantity: &Quantity, limit: &Limit) -> bool {
    quantity.name.eq_ignore_ascii_case(&limit.event)
}

/// The events as the user asked for them, each with the indices of its instances.
fn quantities(groups: &[Group]) -> (Vec<Quantity>, Vec<Vec<usize>>) {
    let mut by_origin = std::collections::BTreeMap::new();
    for (index, event) in groups.iter().flat_map(|group| &group.events).enumerate() {
        let (name, unit) = (event.total_name.clone(), event.unit.clone());
        let quantity = Quantity { name, unit, scale: event.scale, limit: None };
        by_origin.entry(event.origin).or_insert((quantity, Vec::new())).1.push(index);
    }
    by_origin.into_values().unzip()
}
