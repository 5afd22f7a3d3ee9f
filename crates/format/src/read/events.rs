//! The events of a recording, and which of them a record belongs to.

use hashbrown::HashMap;
use zerocopy::{FromZeros, IntoBytes};

use super::{MOST_EVENTS, ReadError, event_name};
use crate::attr::{Attr, AttrFlags, SampleType, kind};
use crate::bytes::ByteOrder;
use crate::record::Record;
use crate::sample::Layout;
use crate::spe::Stamp;
use crate::write::ID_ORDER;

/// One event that was opened, on any number of CPUs and threads.
#[derive(Clone, Debug)]
pub struct Event {
    /// How it was opened, in this machine's byte order. Its `sample_type` has the fields that can
    /// be read from its samples: see [`Self::opened_attr`].
    pub attr: Attr,
    /// As the recorder spelled it, or else as worked out from `attr`.
    pub name: String,
    /// The kernel's id for each of its instances.
    pub ids: Vec<u64>,
    /// Where its samples keep their fields.
    pub layout: Layout,
    pub(super) named_by_recorder: bool,
    opened_sample_type: SampleType,
}

impl Event {
    /// The attr as the file has it. It differs for off-CPU events and for unknown sample fields.
    pub fn opened_attr(&self) -> Attr {
        Attr { sample_type: self.opened_sample_type, ..self.attr }
    }
}

/// `PERF_COUNT_SW_BPF_OUTPUT`.
const BPF_OUTPUT: u64 = 10;

const QUICK_IDS: usize = 1024;

/// The events in the recorder's order.
#[derive(Clone, Debug, Default)]
pub struct Events {
    list: Vec<Event>,
    by_id: HashMap<u64, usize>,
    /// The same by the ids' low bits. The kernel counts them up, so they seldom collide.
    by_low_bits: Vec<Option<(u64, u32)>>,
    /// Recorders keep this the same for all events, or no sample could be told apart.
    id_offset: Option<usize>,
}

impl std::ops::Deref for Events {
    type Target = [Event];

    #[inline]
    fn deref(&self) -> &[Event] {
        &self.list
    }
}

impl Events {
    /// Adds an event and returns its index.
    pub fn add(&mut self, attr: Attr, ids: Vec<u64>) -> Result<usize, ReadError> {
        let index = self.list.len();
        if index == MOST_EVENTS {
            return Err(ReadError::TooManyEvents);
        }
        let layout = Layout::new(&attr);
        if index == 0 {
            self.id_offset = layout.id_offset();
        }
        self.by_id.extend(ids.iter().map(|id| (*id, index)));
        self.by_low_bits.resize(QUICK_IDS, None);
        for &id in &ids {
            self.by_low_bits[id as usize % QUICK_IDS] = Some((id, index as u32));
        }
        let name = event_name::from_attr(&attr);
        self.list.push(Event {
            attr: Attr { sample_type: layout.fields(), ..attr },
            name,
            ids,
            layout,
            named_by_recorder: false,
            opened_sample_type: attr.sample_type,
        });
        Ok(index)
    }

    /// Gives the event at `index` the recorder's name for it.
    pub fn rename(&mut self, index: usize, name: String) {
        if let Some(event) = self.list.get_mut(index).filter(|_| !name.is_empty()) {
            // Only its name tells perf's off-CPU event from the output of any other BPF program.
            if (event.attr.kind, event.attr.config) == (kind::SOFTWARE, BPF_OUTPUT)
                && name.split(':').next() == Some("offcpu-time")
                && let Some(layout) = Layout::of_off_cpu(&event.opened_attr())
            {
                (event.attr.sample_type, event.layout) = (layout.fields(), layout);
            }
            (event.name, event.named_by_recorder) = (name, true);
        }
    }

    /// The index of the event with an instance numbered `id`.
    #[inline(always)]
    pub fn with_id(&self, id: u64) -> Option<usize> {
        match self.by_low_bits.get(id as usize % QUICK_IDS) {
            Some(&Some((known, index))) if known == id => Some(index as usize),
            _ => self.with_rare_id(id),
        }
    }

    #[cold]
    fn with_rare_id(&self, id: u64) -> Option<usize> {
        self.by_id.get(&id).copied()
    }

    /// The index of the event that a sample record belongs to.
    #[inline(always)]
    pub fn of_sample(&self, record: &Record) -> Option<usize> {
        match self.id_offset {
            Some(offset) if self.list.len() > 1 => {
                self.owner(record.order.u64(record.body, offset)?)
            }
            _ => (!self.list.is_empty()).then_some(0),
        }
    }

    /// Records that the recorder synthesised have the id 0.
    #[inline(always)]
    fn owner(&self, id: u64) -> Option<usize> {
        self.with_id(id).or((id == 0).then_some(0))
    }

    /// Whether samples and other records all carry times. If not, file order is the only order.
    pub fn are_timed(&self) -> bool {
        self.list.iter().all(|event| {
            event.attr.sample_type.contains(SampleType::TIME)
                && event.attr.flags.contains(AttrFlags::SAMPLE_ID_ALL)
        })
    }

    /// The trailer that `sample_id_all` adds to the kernel's records other than samples.
    pub fn stamp(&self, record: &Record) -> Stamp {
        self.try_stamp(record).unwrap_or_default()
    }

    fn try_stamp(&self, record: &Record) -> Option<Stamp> {
        let Record { body, order, .. } = *record;
        let mut attr = &self.list.first()?.attr;
        if attr.sample_type.contains(SampleType::IDENTIFIER) {
            let id = order.u64(body, body.len().checked_sub(8)?)?;
            attr = &self.list[self.owner(id).unwrap_or(0)].attr;
        }
        (record.kind.has_sample_id() && attr.flags.contains(AttrFlags::SAMPLE_ID_ALL))
            .then_some(())?;
        let offset = |field| {
            let from_end = ID_ORDER.iter().rev().filter(|field| attr.sample_type.contains(**field));
            body.len().checked_sub(8 * (1..).zip(from_end).find(|(_, found)| **found == field)?.0)
        };
        Some(Stamp {
            task: offset(SampleType::TID)
                .and_then(|at| order.u32(body, at).zip(order.u32(body, at + 4))),
            time: offset(SampleType::TIME).and_then(|at| order.u64(body, at)),
            cpu: offset(SampleType::CPU).and_then(|at| order.u32(body, at)),
        })
    }
}

/// An attr of any size and byte order. What a newer producer appended is left out.
pub(super) fn parse_attr(bytes: &[u8], order: ByteOrder) -> Attr {
    let mut attr = Attr::new_zeroed();
    let stated = order.u32(bytes, 4).filter(|size| *size >= Attr::SIZES[0]);
    let length = bytes.len().min(stated.unwrap_or(Attr::SIZES[0]) as usize).min(size_of::<Attr>());
    attr.as_mut_bytes()[..length].copy_from_slice(&bytes[..length]);
    if (order == ByteOrder::Big) != cfg!(target_endian = "big") {
        const WIDTHS: [usize; 23] =
            [4, 4, 8, 8, 8, 8, 8, 4, 4, 8, 8, 8, 8, 4, 4, 8, 4, 2, 2, 4, 4, 8, 8];
        WIDTHS.iter().fold(0, |start, width| {
            attr.as_mut_bytes()[start..start + width].reverse();
            start + width
        });
    }
    if order == ByteOrder::Big {
        // Bit-fields are allotted from the top of the word, but each keeps its own bit order.
        attr.flags = AttrFlags::from_bits_retain(attr.flags.bits().reverse_bits());
        attr.set_precise_ip(attr.precise_ip().reverse_bits() >> 6);
    }
    attr
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_big_endian_attr_keeps_its_bit_fields() {
        let mut bytes = [0; 144];
        bytes[4..8].copy_from_slice(&144u32.to_be_bytes());
        // disabled is the first bit-field; precise_ip = 2 takes the 16th and 17th.
        bytes[40..48].copy_from_slice(&(1u64 << 63 | 2 << 47).to_be_bytes());
        bytes[108..110].copy_from_slice(&127u16.to_be_bytes());
        bytes[128..].fill(1);
        let attr = parse_attr(&bytes, ByteOrder::Big);
        assert!(attr.flags.contains(AttrFlags::DISABLED));
        assert_eq!((attr.precise_ip(), attr.sample_max_stack), (2, 127));
        assert_eq!(attr.config3, 0x0101_0101_0101_0101);
    }
}
