//! Copies a sample of this machine's byte order, with its stack shortened or resolved.

use super::{Sample, WIRE_ORDER};
use crate::attr::SampleType;
use crate::bytes::Cursor;
use crate::record::{HEADER_SIZE, RecordKind};
use crate::resolved::StackEnd;

/// What takes the place of a sample's registers and stack.
#[derive(Clone, Copy, Debug)]
pub struct Resolution<'a> {
    /// Addresses and context markers, innermost first.
    pub callchain: &'a [u64],
    /// Where that ends.
    pub end: StackEnd,
    /// The new `RAW` field, for an event that gains one.
    pub accesses: Option<&'a [u8]>,
}

impl Sample<'_> {
    /// Where its stack ends, if it was resolved while it was recorded.
    #[inline]
    pub fn stack_end(&self) -> Option<StackEnd> {
        self.layout.attr.resolved().map(|_| StackEnd::from_misc(self.misc))
    }

    /// Appends its record without the room for the stack that the kernel left unfilled.
    pub fn write_trimmed(&self, out: &mut Vec<u8>) {
        self.rewrite(self.misc, out, |field, own, out| match self.filled_stack(field) {
            Some([]) => out.extend_from_slice(&0u64.to_ne_bytes()),
            Some(stack) => {
                let size = stack.len().next_multiple_of(8);
                out.extend_from_slice(&(size as u64).to_ne_bytes());
                out.extend_from_slice(stack);
                out.resize(out.len() + size - stack.len(), 0);
                out.extend_from_slice(&(stack.len() as u64).to_ne_bytes());
            }
            None => out.extend_from_slice(own),
        });
    }

    fn filled_stack(&self, field: SampleType) -> Option<&[u8]> {
        (field == SampleType::STACK_USER).then(|| self.user_stack())?
    }

    /// Appends its record as [`Attr::once_resolved`](crate::attr::Attr::once_resolved) describes
    /// it. A call chain that the record has no room for loses its outer part.
    pub fn write_resolved(&self, resolution: Resolution, out: &mut Vec<u8>) {
        let Resolution { callchain, end, accesses } = resolution;
        let others = self.body.len() - self.user_stack().map_or(0, <[u8]>::len);
        let used = HEADER_SIZE + others + accesses.map_or(0, <[u8]>::len) + 32;
        let room = usize::from(u16::MAX).saturating_sub(used) / 8;
        let end = if callchain.len() > room { StackEnd::BeyondAnyCopy } else { end };
        let callchain = &callchain[..callchain.len().min(room)];
        self.rewrite(end.onto_misc(self.misc), out, |field, own, out| match (field, accesses) {
            (SampleType::CALLCHAIN, _) => {
                out.extend_from_slice(&(callchain.len() as u64).to_ne_bytes());
                callchain.iter().for_each(|word| out.extend_from_slice(&word.to_ne_bytes()));
            }
            (SampleType::RAW, Some(bytes)) => {
                // With its 32-bit size, it fills whole words.
                let size = (4 + bytes.len()).next_multiple_of(8) - 4;
                out.extend_from_slice(&(size as u32).to_ne_bytes());
                out.extend_from_slice(bytes);
                out.resize(out.len() + size - bytes.len(), 0);
            }
            (SampleType::REGS_USER | SampleType::STACK_USER, _) => {}
            _ => out.extend_from_slice(own),
        });
    }

    /// `put` gets every field that there can be, with its bytes: none if the event lacks it.
    fn rewrite(
        &self,
        misc: u16,
        out: &mut Vec<u8>,
        mut put: impl FnMut(SampleType, &[u8], &mut Vec<u8>),
    ) {
        let start = out.len();
        out.extend_from_slice(&RecordKind::SAMPLE.0.to_ne_bytes());
        out.extend_from_slice(&misc.to_ne_bytes());
        out.extend_from_slice(&[0; 2]);
        let mut cursor = Cursor::new(self.body, self.order);
        for field in WIRE_ORDER {
            let rest = cursor.rest();
            if self.layout.attr.sample_type.contains(field) {
                // Parsing has shown that every field is there.
                let _ = self.layout.skip(field, &mut cursor);
            }
            put(field, &rest[..rest.len() - cursor.rest().len()], out);
        }
        match u16::try_from(out.len() - start) {
            Ok(size) => out[start + 6..start + HEADER_SIZE].copy_from_slice(&size.to_ne_bytes()),
            Err(_) => out.truncate(start),
        }
    }
}
