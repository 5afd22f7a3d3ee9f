//! The pipe form, which never seeks: what a file keeps in sections comes first, as records.

use super::put::{LONGEST_RECORD, Put};
use super::{Description, MAGIC, PIPE_HEADER_SIZE};
use crate::feature::Feature;
use crate::record::{HEADER_SIZE, RecordKind};

/// perf's `HEADER_LAST_FEATURE`, which ends the features. Its own grows with each new feature,
/// and it refuses any that is higher: this is the value in 6.1 to 6.12.
const END_OF_FEATURES: u64 = 32;

/// Everything ahead of the first record of the data. `None` if an event has too many ids.
pub(super) fn preamble(description: &Description) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    out.words([MAGIC, PIPE_HEADER_SIZE as u64]);
    for event in &description.events {
        let fits = out.record(RecordKind::ATTR, 0, |out| {
            description.put_attr(event, out);
            out.words(event.ids.iter().copied());
        });
        fits.then_some(())?;
    }
    let mut features = description.all_features().0;
    let tracing_data = features.remove(&Feature::TRACING_DATA);
    // A section too long for a record is left out. The names of the events also come as updates.
    features.retain(|_, section| HEADER_SIZE + 8 + section.len() <= LONGEST_RECORD);
    let numbered = features.into_iter().map(|(feature, section)| (feature.0.into(), section));
    for (number, section) in numbered.chain([(END_OF_FEATURES, Vec::new())]) {
        // Padding is left off, since some sections' readers go by the size.
        let size = (HEADER_SIZE + 8 + section.len()) as u16;
        out.u32(RecordKind::FEATURE.0).bytes(&[0, 0]).bytes(&size.to_ne_bytes());
        out.u64(number).bytes(&section);
    }
    if let Some(mut payload) = tracing_data {
        payload.resize(payload.len().next_multiple_of(8), 0);
        out.record(RecordKind::TRACING_DATA, 0, |out| {
            out.count(payload.len());
        });
        out.bytes(&payload);
    }
    Some(out)
}
