//! SPE's packets: Arm ARM (DDI 0487), "Statistical Profiling Extension Sample Record Specification".

/// One packet. Payloads are little-endian on every machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Packet {
    Padding,
    /// Ends a record.
    End,
    /// Ends a record too.
    Timestamp(u64),
    Events(u64),
    DataSource(u16),
    Context(u32),
    Operation {
        class: u8,
        subclass: u8,
    },
    Address {
        index: u8,
        payload: u64,
    },
    Counter {
        index: u8,
        count: u16,
    },
    /// Of a later version of the architecture. Its header still gives its length.
    Unknown,
    /// No packet starts with this byte.
    Invalid,
}

/// Takes the first packet, unless `bytes` end inside it.
pub(super) fn take(bytes: &mut &[u8]) -> Option<Packet> {
    let first = *bytes.split_off_first()?;
    let (extended, header) = match first {
        0x00 => return Some(Packet::Padding),
        0x01 => return Some(Packet::End),
        0x20..=0x3f => (true, *bytes.split_off_first()?),
        _ => (false, first),
    };
    match header {
        // The first version's alignment packet, which is followed by padding.
        0x00 => return Some(Packet::Padding),
        0x01..0x40 => return Some(Packet::Invalid),
        _ => {}
    }
    let payload = bytes.split_off(..1 << (header >> 4 & 3))?;
    let payload = payload.iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte));
    let index = if extended { (first & 3) << 3 } else { 0 } | header & 7;
    Some(match header {
        _ if extended && first > 0x23 => Packet::Unknown,
        0xb0..=0xb7 => Packet::Address { index, payload },
        0x98..=0x9f => Packet::Counter { index, count: payload as u16 },
        _ if extended => Packet::Unknown,
        0x71 => Packet::Timestamp(payload),
        0x42 | 0x52 | 0x62 | 0x72 => Packet::Events(payload),
        0x43 | 0x53 | 0x63 | 0x73 => Packet::DataSource(payload as u16),
        0x64..=0x67 => Packet::Context(payload as u32),
        0x48..=0x4b => Packet::Operation { class: header & 3, subclass: payload as u8 },
        _ => Packet::Unknown,
    })
}
