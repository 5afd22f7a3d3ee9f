//! The numbers that select an event.

/// The fields of `perf_event_attr` that select an event.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the config fields are the kernel's")]
pub struct Encoding {
    /// The PMU that will count it, for [`Machine::pmu`](crate::Machine::pmu). `None` if the machine has no such PMU.
    pub pmu: Option<String>,
    /// `type`.
    pub kind: u32,
    /// For a generic event on a hybrid CPU, the upper half is the PMU's type.
    pub config: u64,
    pub config1: u64,
    pub config2: u64,
    pub config3: u64,
    /// For such an event on Arm, the PMU's own code. Before Linux 6.6 Arm's driver does not accept
    /// a type in `config`, so the event has to be opened with this code and the PMU's type.
    pub native_config: Option<u64>,
}

impl Encoding {
    /// The names of [`Self::words`].
    pub const WORDS: [&str; 4] = ["config", "config1", "config2", "config3"];

    /// `config` to `config3`.
    pub fn words(&self) -> [u64; 4] {
        [self.config, self.config1, self.config2, self.config3]
    }
}
