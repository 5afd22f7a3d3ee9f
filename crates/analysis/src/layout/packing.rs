//! Lays fields out as the compiler will: the System V rules, which Go and `repr(C)` share.

use hwtally_symbols::{Language, Record, Role};

use super::Slot;

/// Past this, a description is damaged, and sums of its sizes might overflow.
const LARGEST: u64 = 1 << 40;
const MOST_FIELDS: usize = 2000;

/// Fields that move as one: a run of bit-fields, or any other field alone.
pub(super) type Unit = Vec<usize>;

/// The units that may be moved, in their present order.
pub(super) fn units(record: &Record) -> Vec<Unit> {
    let movable = (0..record.fields.len()).filter(|at| record.fields[*at].role == Role::Member);
    let has_bits = |at: &usize| record.fields[*at].bits.is_some();
    Vec::from_iter(movable).chunk_by(|a, b| has_bits(a) && has_bits(b)).map(<[_]>::to_vec).collect()
}

/// Whether these rules give the record the offsets that it has. rustc's own order follows none.
pub(super) fn is_understood(record: &Record) -> bool {
    let is_sane = |size: Option<u64>| size.is_some_and(|size| size < LARGEST);
    if record.fields.len() > MOST_FIELDS
        || !is_sane(Some(record.size.max(record.alignment)))
        || !record.fields.iter().all(|field| is_sane(field.size) && is_sane(Some(field.offset)))
    {
        return false;
    }
    let mut packer = Packer::new(record);
    units(record).iter().for_each(|unit| packer.place(unit, None));
    let packed = packer.finish();
    let is_unmoved =
        |slot: &Slot| slot.field.is_some_and(|at| record.fields[at].offset == slot.offset);
    record.language == Some(Language::Rust)
        || packed.size == record.size && packed.slots.iter().all(is_unmoved)
}

pub(super) struct Packed {
    pub(super) slots: Vec<Slot>,
    pub(super) size: u64,
    pub(super) alignment: u64,
}

impl Packed {
    /// By field.
    pub(super) fn offsets(&self) -> Vec<u64> {
        let mut fields =
            Vec::from_iter(self.slots.iter().filter_map(|it| Some((it.field?, it.offset))));
        fields.sort_unstable();
        fields.into_iter().map(|(_, offset)| offset).collect()
    }
}

#[derive(Clone)]
pub(super) struct Packer<'r> {
    record: &'r Record,
    slots: Vec<Slot>,
    bits: u64,
    alignment: u64,
}

impl<'r> Packer<'r> {
    /// Starts with the fields that must come first.
    pub(super) fn new(record: &'r Record) -> Self {
        let mut packer = Self { record, slots: Vec::new(), bits: 0, alignment: record.alignment };
        for (index, field) in record.fields.iter().enumerate() {
            if matches!(field.role, Role::Base | Role::Header) {
                let (offset, size) = (field.offset, field.size.unwrap_or(0));
                packer.slots.push(Slot { field: Some(index), offset, size, alignment: None });
                packer.bits = packer.bits.max(8 * (offset + size));
            }
        }
        // C++ puts members in a base's tail padding.
        let first = record.fields.iter().find(|field| field.role == Role::Member);
        packer.bits = first.map_or(packer.bits, |field| packer.bits.min(8 * field.offset));
        packer
    }

    pub(super) fn end(&self) -> u64 {
        self.bits.div_ceil(8)
    }

    /// The bytes that would be skipped before `unit`.
    pub(super) fn hole_before(&self, unit: &Unit) -> u64 {
        self.end().next_multiple_of(self.record.fields[unit[0]].alignment) - self.end()
    }

    pub(super) fn pad(&mut self, size: u64) {
        if size > 0 {
            self.slots.push(Slot { field: None, offset: self.end(), size, alignment: None });
            self.bits = 8 * (self.end() + size);
        }
    }

    pub(super) fn align_whole(&mut self, alignment: u64) {
        self.alignment = self.alignment.max(alignment);
    }

    /// With `raised`, the unit starts at a multiple of that.
    pub(super) fn place(&mut self, unit: &Unit, mut raised: Option<u64>) {
        for &index in unit {
            let field = &self.record.fields[index];
            let alignment = raised.take().unwrap_or(1).max(field.alignment);
            let start = match field.bits {
                Some(_) if self.record.is_packed => self.bits,
                Some((_, width)) if self.bits % (8 * alignment) + width <= 8 * alignment => {
                    self.bits
                }
                _ => self.bits.next_multiple_of(8 * alignment),
            };
            let size = field.size.unwrap_or(0);
            let stated = (alignment > field.natural_alignment).then_some(alignment);
            self.slots.push(Slot {
                field: Some(index),
                offset: start / 8,
                size,
                alignment: stated,
            });
            self.bits = start + field.bits.map_or(8 * size, |(_, width)| width);
            self.align_whole(alignment);
        }
    }

    /// Ends with the field that must come last.
    pub(super) fn finish(mut self) -> Packed {
        if let Some(last) = self.record.fields.iter().position(|it| it.role == Role::Flexible) {
            self.place(&vec![last], None);
        }
        let size = self.end().next_multiple_of(self.alignment);
        Packed { slots: self.slots, size, alignment: self.alignment }
    }
}
