//! What a sample holds of a thread.

/// A general register, by perf's number for it.
pub(super) type Register = u8;

/// The state of a thread when it was sampled.
pub trait Snapshot {
    /// The register with this number in perf's ABI.
    fn register(&self, number: u8) -> Option<u64>;
    /// The copy of the stack, from the stack pointer upwards. It may be empty.
    fn stack(&self) -> &[u8];
    /// A value from the stack that was kept though the copy was not.
    fn kept_slot(&self, _offset: u16, _size: u16) -> Option<u64> {
        None
    }
}
