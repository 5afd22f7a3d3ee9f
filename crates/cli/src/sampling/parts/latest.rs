//! `--overwrite`: only the latest samples are kept.
//!
//! perf lets the kernel overwrite its rings, and so loses the old mappings with the old samples.
//! Here the rings are read as usual, and every mapping is stored.

use std::collections::VecDeque;

use hwtally_format::record::RecordKind;
use hwtally_format::write::native_records;

pub(super) struct Latest {
    most_bytes: usize,
    bytes: VecDeque<u8>,
    sizes: VecDeque<u16>,
}

impl Latest {
    pub(super) fn new(most_bytes: usize) -> Self {
        Self { most_bytes, bytes: VecDeque::new(), sizes: VecDeque::new() }
    }

    /// Keeps the samples among `records`, and returns the others.
    pub(super) fn hold_samples(&mut self, mut records: &[u8]) -> Vec<u8> {
        let mut others = Vec::new();
        for record in native_records(records) {
            let whole;
            (whole, records) = records.split_at(record.size());
            if record.kind != RecordKind::SAMPLE {
                others.extend_from_slice(whole);
                continue;
            }
            while self.bytes.len() + whole.len() > self.most_bytes
                && let Some(oldest) = self.sizes.pop_front()
            {
                self.bytes.drain(..usize::from(oldest));
            }
            self.bytes.extend(whole);
            self.sizes.push_back(whole.len() as u16);
        }
        others
    }

    /// The records, and how many they are.
    pub(super) fn into_samples(self) -> (Vec<u8>, u64) {
        (self.bytes.into(), self.sizes.len() as u64)
    }
}

#[cfg(test)]
mod tests {
    use hwtally_format::attr::{Attr, SampleType};
    use hwtally_format::write::{Records, SampleFields};

    use super::*;

    #[test]
    fn old_samples_go_and_old_names_stay() {
        let new = || Records::new(&Attr { sample_type: SampleType::IP, ..Attr::default() }, 1);
        let add = |records: &mut Records, ip| {
            _ = records.sample(&SampleFields { ip, ..Default::default() })
        };
        let (mut all, mut last) = (new(), new());
        all.comm("app");
        (1..=9).for_each(|ip| add(&mut all, ip));
        (7..=9).for_each(|ip| add(&mut last, ip));
        let mut latest = Latest::new(50);
        assert_eq!(latest.hold_samples(all.as_bytes()), new().comm("app").as_bytes());
        assert_eq!(latest.into_samples(), (last.as_bytes().to_vec(), 3));
    }
}
