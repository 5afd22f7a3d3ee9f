//! What `ddr` found, as plain values.

#![expect(missing_docs, reason = "docs/boards.md describes each key")]

use hwtally_imx9_ddr::MemoryBus;
use hwtally_linux::counting::Status;
use serde::{Serialize, Serializer};

use crate::UsageError;
use crate::watch::Span;

#[derive(Serialize)]
pub struct Report {
    /// The SoC, or the kind of memory controller.
    pub controller: String,
    pub pmus: Vec<String>,
    pub peak: Option<Peak>,
    /// How many settings of the filters shared the time.
    pub turns: usize,
    pub intervals: Vec<Interval>,
    pub total: Interval,
}

/// The most that the memory bus can carry.
#[derive(Clone, Copy, Serialize)]
pub struct Peak {
    pub bytes_per_second: f64,
    pub data_rate: u32,
    pub bus_width: u16,
    /// The rate or the width is that of the vendor's evaluation board.
    pub assumed: bool,
}

#[derive(Default, Serialize)]
pub struct Interval {
    #[serde(flatten)]
    pub span: Span,
    pub read: Flow,
    pub write: Flow,
    /// Reads and writes as a share of the peak.
    pub utilisation: Option<f64>,
    pub masters: Vec<MasterTraffic>,
}

#[derive(Serialize)]
pub struct MasterTraffic {
    pub name: &'static str,
    pub read: Flow,
    pub write: Flow,
}

/// Traffic in one direction.
#[derive(Clone, Copy, Serialize)]
pub struct Flow {
    pub bytes: Option<u64>,
    pub bytes_per_second: Option<f64>,
    /// The share of the time for which it was counted.
    pub coverage: f64,
    #[serde(serialize_with = "by_name")]
    pub status: Status,
}

fn by_name<S: Serializer>(status: &Status, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(status.name())
}

impl Report {
    /// What a reader of the figures must know.
    pub(super) fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if let Some(Peak { assumed: true, data_rate, bus_width, .. }) = self.peak {
            warnings.push(format!(
                "utilisation assumes {data_rate} MT/s on {bus_width} bits, taken in whole or part \
                 from NXP's evaluation board; give your board's --data-rate and --bus-width"
            ));
        }
        if self.total.utilisation.is_some_and(|share| share > 1.0) {
            warnings.push("the traffic exceeds the peak: check --data-rate and --bus-width".into());
        }
        if self.turns > 1 {
            warnings.push(format!(
                "the masters shared the filters in {} turns, so the figures are estimates and a \
                 short burst can be missed; fewer masters (--master) get more time each",
                self.turns
            ));
        }
        let flows = [self.total.read, self.total.write];
        if flows.iter().any(|flow| flow.bytes.is_none() && flow.coverage > 0.0) {
            warnings.push("the counts give a negative number of bytes, so it is unknown".into());
        }
        warnings
    }
}

impl Peak {
    /// What the user did not give comes from the evaluation board, if there is one.
    pub(super) fn choose(
        data_rate: Option<u32>,
        bus_width: Option<u16>,
        board: Option<MemoryBus>,
    ) -> Result<Option<Self>, UsageError> {
        let assumed = data_rate.is_none() || bus_width.is_none();
        let data_rate = data_rate.or(board.map(|bus| bus.megatransfers_per_second));
        match (data_rate, bus_width.or(board.map(|bus| bus.width_bits))) {
            (Some(data_rate), Some(bus_width)) => {
                let bus = MemoryBus { megatransfers_per_second: data_rate, width_bits: bus_width };
                let bytes_per_second = bus.peak_bytes_per_second() as f64;
                Ok(Some(Self { bytes_per_second, data_rate, bus_width, assumed }))
            }
            (None, None) => Ok(None),
            _ => Err(UsageError::PartialPeak),
        }
    }
}

impl Interval {
    pub(super) fn new(
        span: Span,
        read: Flow,
        write: Flow,
        peak: Option<Peak>,
        masters: Vec<MasterTraffic>,
    ) -> Self {
        let utilisation =
            read.plus(write).zip(peak).map(|(rate, peak)| rate / peak.bytes_per_second);
        Self { span, read, write, utilisation, masters }
    }
}

impl Flow {
    /// A sum with negative terms, read a moment apart, can fall below zero. That is no answer.
    pub(super) fn new(bytes: f64, bytes_per_second: f64, coverage: f64) -> Self {
        if bytes < 0.0 {
            return Self { coverage, ..Self::default() };
        }
        Self {
            bytes: Some(bytes.round() as u64),
            bytes_per_second: Some(bytes_per_second.max(0.0)),
            coverage,
            status: if coverage < 1.0 - 1e-9 { Status::Scaled } else { Status::Counted },
        }
    }

    /// The bytes per second of both.
    pub fn plus(self, other: Self) -> Option<f64> {
        Some(self.bytes_per_second? + other.bytes_per_second?)
    }
}

impl Default for Flow {
    fn default() -> Self {
        Self { bytes: None, bytes_per_second: None, coverage: 0.0, status: Status::NotCounted }
    }
}
