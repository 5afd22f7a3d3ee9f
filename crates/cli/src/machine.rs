//! The flags that choose a machine: this one, `--cpu NAME` or `--machine DIR`.

use std::path::PathBuf;

use hwtally_events::Machine;

use crate::exit::Usage;

/// For commands that explain a machine, which need not be this one.
#[derive(clap::Args)]
pub(crate) struct Choice {
    /// Use a built-in CPU model, such as power10, neoverse-v2, icelake, zen4 or imx95
    #[arg(long, value_name = "NAME", conflicts_with = "machine")]
    pub(crate) cpu: Option<String>,

    /// Use the machine that `doctor --save` described in this folder
    #[arg(long, value_name = "DIR")]
    pub(crate) machine: Option<PathBuf>,

    #[command(flatten)]
    events: EventsDir,
}

/// For commands that measure this machine, where `--cpu` has perf's meaning.
#[derive(clap::Args, Default)]
pub(crate) struct EventsDir {
    /// Load events, descriptions and metrics from perf's JSON files in this folder
    #[arg(long, value_name = "DIR")]
    events_dir: Option<PathBuf>,
}

impl Choice {
    pub(crate) fn load(&self) -> anyhow::Result<Machine> {
        let machine = match (&self.cpu, &self.machine) {
            (Some(name), _) => {
                Machine::from_model(name).map_err(|error| Usage(error.to_string()))?
            }
            (_, Some(folder)) => Machine::from_folder(folder)?,
            _ => Machine::live()?,
        };
        self.events.extend(machine)
    }
}

impl EventsDir {
    /// This machine.
    pub(crate) fn load(&self) -> anyhow::Result<Machine> {
        self.extend(Machine::live()?)
    }

    fn extend(&self, mut machine: Machine) -> anyhow::Result<Machine> {
        if let Some(path) = &self.events_dir {
            machine.load_events(path)?;
        }
        Ok(machine)
    }
}
