//! An exact distribution of latencies.

/// Each latency in cycles that occurred, in order, with how often.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Latencies(pub Vec<(u64, u64)>);

impl Latencies {
    /// The least latency that `percent` of the samples do not exceed.
    pub fn percentile(&self, percent: u64) -> Option<u64> {
        let total: u64 = self.0.iter().map(|(_, count)| count).sum();
        let (wanted, mut seen) = ((total * percent).div_ceil(100), 0);
        let reached = self.0.iter().find(|(_, count)| {
            seen += count;
            seen >= wanted
        });
        reached.map(|(latency, _)| *latency)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let latencies = Latencies(vec![(10, 50), (20, 40), (30, 9), (900, 1)]);
        assert_eq!(
            [50, 51, 90, 99, 100].map(|p| latencies.percentile(p).unwrap()),
            [10, 20, 20, 30, 900]
        );
        assert_eq!(Latencies::default().percentile(50), None);
    }
}
