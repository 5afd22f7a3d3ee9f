//! `-e` and `--filter`. A filter belongs to the event before it, which a derive cannot say.

use std::ffi::CString;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command, Error};
use hwtally_events::{Group, Machine};

use crate::exit::Usage;

#[derive(Clone, Default)]
pub(crate) struct Selection {
    pub(crate) lists: Vec<String>,
    /// Each with the number of lists that came before it.
    filters: Vec<(usize, String)>,
}

impl Selection {
    pub(crate) fn of(lists: Vec<String>) -> Self {
        Self { lists, filters: Vec::new() }
    }

    pub(crate) fn groups(&self, machine: &Machine) -> Result<Vec<Group>, Usage> {
        resolve(machine, &self.lists)
    }

    /// Each list with its filter. Several for one must all hold.
    pub(crate) fn filtered(&self) -> impl Iterator<Item = (String, Option<String>)> {
        self.lists.iter().zip(1..).map(|(list, count)| {
            let own = self.filters.iter().filter(|(before, _)| *before == count);
            (
                list.clone(),
                own.map(|(_, text)| format!("({text})"))
                    .reduce(|all, next| format!("{all} && {next}")),
            )
        })
    }

    /// Each filter with the `origin` of an event that it is for.
    pub(crate) fn filters(&self, machine: &Machine) -> Result<Vec<(usize, CString)>, Usage> {
        let mut filters = Vec::new();
        for (index, (_, text)) in self.filtered().enumerate() {
            let Some(text) = text else { continue };
            let text = CString::new(text).map_err(|error| Usage(error.to_string()))?;
            let lists = &self.lists[..=index];
            let origins = |lists| -> Result<usize, Usage> {
                let events = resolve(machine, lists)?.into_iter().flat_map(|group| group.events);
                Ok(events.map(|event| event.origin + 1).max().unwrap_or(0))
            };
            let (before, end) = (origins(&lists[..lists.len() - 1])?, origins(lists)?);
            // A wildcard is one event to the user, however many it matches.
            let is_list = lists.last().is_some_and(|list| list.contains(','));
            let first = if is_list { end.saturating_sub(1) } else { before };
            filters.extend((first..end).map(|origin| (origin, text.clone())));
        }
        Ok(filters)
    }
}

fn resolve(machine: &Machine, lists: &[String]) -> Result<Vec<Group>, Usage> {
    machine.resolve(lists).map_err(|error| Usage(error.to_string()))
}

impl clap::Args for Selection {
    fn augment_args(command: Command) -> Command {
        let repeated = |name| Arg::new(name).long(name).action(ArgAction::Append);
        command
            .arg(repeated("event").short('e').value_name("EVENT,...").help(
                "Sample these events, in perf's syntax [default: cycles, or a timer without a PMU]",
            ))
            .arg(repeated("filter").value_name("CONDITION").help(
                "Keep only the hits of the preceding tracepoint that match, such as 'count > 64'",
            ))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Selection {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let placed = |name| {
            let values = matches.get_many::<String>(name).into_iter().flatten().cloned();
            matches.indices_of(name).into_iter().flatten().zip(values)
        };
        let (places, lists): (Vec<usize>, Vec<String>) = placed("event").unzip();
        let attach = |(place, text)| match places.partition_point(|event| *event < place) {
            0 => Err(Error::raw(
                ErrorKind::ArgumentConflict,
                "--filter must follow a tracepoint's -e",
            )),
            before => Ok((before, text)),
        };
        Ok(Self { lists, filters: placed("filter").map(attach).collect::<Result<_, _>>()? })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|selection| *self = selection)
    }
}
