//! The memory, and appending to it.

use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicU8, AtomicU32, compiler_fence};

use crate::header::{self, ANCHOR, MAGIC, VERSION, word};
use crate::record::{Encoder, Kind};
use crate::{Event, Level, Sample, checksum, text};

/// Memory for one core's buffer, with `BYTES` for records. A sample takes about 20, and 3 more for
/// each caller. As a `static` it lies in `.bss`.
#[derive(Debug)]
#[repr(C)]
pub struct Storage<const BYTES: usize> {
    header: [AtomicU32; header::WORDS],
    records: [AtomicU8; BYTES],
}

impl<const BYTES: usize> Storage<BYTES> {
    /// Zeroed memory.
    #[expect(clippy::new_without_default, reason = "it is too large to be made on a stack")]
    pub const fn new() -> Self {
        Self { header: [const { AtomicU32::new(0) }; _], records: [const { AtomicU8::new(0) }; _] }
    }

    /// The buffer in this memory.
    pub const fn buffer(&self) -> Buffer<'_> {
        Buffer { header: &self.header, records: &self.records }
    }
}

/// What a buffer says about the image that writes it.
#[derive(Clone, Copy, Debug)]
pub struct Setup<'a> {
    /// The core's number, below 4096, which reports show as the CPU.
    pub core: u32,
    /// The level at which this image runs. Samples at this level are named from its ELF file.
    pub level: Level,
    /// The rate of the clock that gives all times: CNTFRQ, or POWER's 512 MHz time base. With 0,
    /// the recording has no times.
    pub clock_hz: u64,
    /// The time now. It tells one boot from another in a console's log.
    pub time: u64,
    /// Bytes of this image that differ from build to build and do not change as it runs: its build
    /// id note, or its code. `import` refuses an ELF file that does not match, since that would
    /// give wrong names. If this is empty, `import` cannot check, and every report says so.
    pub fingerprint: &'a [u8],
}

/// One core's buffer. All of its state is in its memory, so this handle may be copied freely.
///
/// An interrupt handler may write to it at any moment. If that interrupts another write, its
/// record is dropped and counted, as is one that does not fit. Only plain loads and stores are
/// used, so it works with the MMU off. Two cores, or two threads that preempt each other, must not
/// write to one buffer.
///
/// The methods that add a record return whether it was kept.
#[derive(Clone, Copy, Debug)]
pub struct Buffer<'a> {
    header: &'a [AtomicU32; header::WORDS],
    records: &'a [AtomicU8],
}

impl Buffer<'_> {
    /// The buffer in `size` bytes at `memory`, such as a region that a linker script reserves.
    /// `None` unless they are aligned to 4 bytes and can hold the header.
    ///
    /// # Safety
    ///
    /// The memory is readable and writable while the value lives, and nothing but a `Buffer`
    /// writes to it.
    #[expect(unsafe_code, reason = "the caller vouches for the memory")]
    pub unsafe fn from_raw(memory: NonNull<u8>, size: usize) -> Option<Self> {
        let length = size.checked_sub(header::SIZE)?;
        let header = Some(memory.cast()).filter(|header| header.is_aligned())?;
        // SAFETY: both parts lie within the memory and are aligned. Any bits are a valid integer.
        unsafe {
            let records = NonNull::slice_from_raw_parts(memory.add(header::SIZE).cast(), length);
            Some(Self { header: header.as_ref(), records: records.as_ref() })
        }
    }

    /// Empties the buffer and describes the image. Until then it takes no records. Call it once
    /// the image is at its final address.
    pub fn init(&self, setup: &Setup) {
        self.set(word::MAGIC, 0);
        compiler_fence(SeqCst);
        let address = |pointer: *const u8| pointer.addr() as u64;
        let fingerprint = setup.fingerprint;
        (word::USED..=word::DRAINS).for_each(|index| self.set(index, 0));
        self.set(word::VERSION, VERSION);
        self.set(word::NOT_VERSION, !VERSION);
        self.set(word::CAPACITY, self.records().len() as u32);
        self.set(word::CORE, setup.core);
        self.set(word::LEVEL, setup.level.0.into());
        self.set_wide(word::CLOCK_HZ, setup.clock_hz);
        self.set_wide(word::START, setup.time);
        self.set_wide(word::ADDRESS, address(self.header.as_ptr().cast()));
        self.set_wide(word::ANCHOR, address(ANCHOR.as_ptr()));
        self.set_wide(word::FINGERPRINT_ADDRESS, address(fingerprint.as_ptr()));
        self.set(word::FINGERPRINT_LENGTH, fingerprint.len() as u32);
        self.set(word::FINGERPRINT_CHECKSUM, checksum(fingerprint));
        compiler_fence(SeqCst);
        self.set_wide(word::MAGIC, u64::from_le_bytes(MAGIC));
    }

    /// Adds a sample, with the return addresses of its call stack, innermost first. Those past
    /// [`MOST_CALLERS`](crate::record::MOST_CALLERS) are left out.
    pub fn sample(&self, sample: &Sample, callers: impl IntoIterator<Item = u64>) -> bool {
        let mut callers = callers.into_iter();
        self.append(Kind::SAMPLE, &mut |out| out.sample(sample, &mut callers))
    }

    /// Adds what one run of a named piece of code counted. It ended at `time`, and a count that is
    /// not known is `None`. The name is cut to [`LONGEST_NAME`](crate::record::LONGEST_NAME) bytes.
    pub fn region<E: Into<Event>>(
        &self,
        time: u64,
        name: impl AsRef<[u8]>,
        counts: impl IntoIterator<Item = (E, Option<u64>)>,
    ) -> bool {
        let mut counts = counts.into_iter().map(|(event, count)| (event.into(), count));
        self.append(Kind::REGION, &mut |out| out.counts(time, name.as_ref(), &mut counts))
    }

    /// Adds the totals of free-running counters at `time`. `import` takes their differences.
    pub fn readings<E: Into<Event>>(
        &self,
        time: u64,
        totals: impl IntoIterator<Item = (E, u64)>,
    ) -> bool {
        let mut totals = totals.into_iter().map(|(event, total)| (event.into(), Some(total)));
        self.append(Kind::READINGS, &mut |out| out.counts(time, &[], &mut totals))
    }

    /// How many bytes are left for records.
    pub fn free(&self) -> usize {
        self.records().len().saturating_sub(self.get(word::USED) as usize)
    }

    /// How many records have been dropped since [`Self::init`].
    pub fn dropped(&self) -> u32 {
        self.get(word::DROPPED_FULL).saturating_add(self.get(word::DROPPED_BUSY))
    }

    /// Gives the buffer to `put_line` as lines of text for a console, without their line ends.
    /// `import` picks them out of a log. It is harmless to print the same records twice.
    pub fn print(&self, mut put_line: impl FnMut(&str)) {
        if self.is_initialised() {
            self.print_to(&mut put_line);
        }
    }

    /// Prints the buffer and empties it, so that a long run fits in little memory. Records that
    /// come meanwhile are dropped and counted: stop sampling first.
    pub fn drain(&self, mut put_line: impl FnMut(&str)) {
        self.exclusively(|| {
            self.print_to(&mut put_line);
            self.set(word::USED, 0);
            self.increment(word::DRAINS);
        });
    }

    fn print_to(&self, put_line: &mut dyn FnMut(&str)) {
        let mut header = [0; header::SIZE];
        for (bytes, word) in header.as_chunks_mut().0.iter_mut().zip(self.header) {
            *bytes = word.load(Acquire).to_ne_bytes();
        }
        let used = u32::from_le_bytes(header.as_chunks().0[word::USED]);
        text::print(&header, self.records.get(..used as usize).unwrap_or_default(), put_line);
    }

    fn append(&self, kind: Kind, fill: &mut dyn FnMut(&mut Encoder)) -> bool {
        let kept = self.exclusively(|| {
            let used = self.get(word::USED);
            let room = self.records().get(used as usize..).unwrap_or_default();
            let size = Encoder::record(room, kind, fill);
            match size {
                // Last of all, so that a debugger that halts the core never sees half a record.
                Some(size) => self.header[word::USED].store((used + size).to_le(), Release),
                None => self.increment(word::DROPPED_FULL),
            }
            size.is_some()
        });
        if kept.is_none() && self.is_initialised() {
            self.increment(word::DROPPED_BUSY);
        }
        kept == Some(true)
    }

    /// Runs `work`, unless this call has interrupted another. A handler that comes between the
    /// test and the set has returned before `work` begins, so no atomic exchange is needed.
    fn exclusively<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        if !self.is_initialised() || self.get(word::BUSY) != 0 {
            return None;
        }
        self.set(word::BUSY, 1);
        compiler_fence(SeqCst);
        let result = work();
        compiler_fence(SeqCst);
        self.set(word::BUSY, 0);
        Some(result)
    }

    /// As much of the memory as the format's 32-bit offsets reach.
    fn records(&self) -> &[AtomicU8] {
        self.records.get(..u32::MAX as usize - header::SIZE).unwrap_or(self.records)
    }

    fn is_initialised(&self) -> bool {
        self.get(word::MAGIC) == u64::from_le_bytes(MAGIC) as u32
    }

    #[inline(always)]
    fn get(&self, index: usize) -> u32 {
        u32::from_le(self.header[index].load(Relaxed))
    }

    #[inline(always)]
    fn set(&self, index: usize, value: u32) {
        self.header[index].store(value.to_le(), Relaxed);
    }

    #[inline(always)]
    fn set_wide(&self, index: usize, value: u64) {
        self.set(index + 1, (value >> 32) as u32);
        self.set(index, value as u32);
    }

    #[inline(always)]
    fn increment(&self, index: usize) {
        self.set(index, self.get(index).saturating_add(1));
    }
}
