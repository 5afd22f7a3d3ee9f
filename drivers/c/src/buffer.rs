//! The sample buffer.

use core::ffi::{c_char, c_void};
use core::ptr::NonNull;

use ::hwtally_buffer::record::LONGEST_NAME;
use ::hwtally_buffer::text::LONGEST_LINE;
use ::hwtally_buffer::{Buffer, Event, Level, Setup, Source};

use crate::status::*;

/// The bytes at the start of a buffer's memory that hold no records.
pub const HWTALLY_BUFFER_HEADER_SIZE: usize = 96;

/// An Arm exception level or a POWER privilege state: one of HWTALLY_LEVEL_*.
pub type hwtally_level = u8;
/// EL0.
pub const HWTALLY_LEVEL_EL0: hwtally_level = 0;
/// EL1, whether Secure or not: only EL3 tells the security states apart.
pub const HWTALLY_LEVEL_EL1: hwtally_level = 1;
/// EL2.
pub const HWTALLY_LEVEL_EL2: hwtally_level = 2;
/// EL3.
pub const HWTALLY_LEVEL_EL3: hwtally_level = 3;
/// POWER's problem state.
pub const HWTALLY_LEVEL_PROBLEM: hwtally_level = 16;
/// POWER's privileged state.
pub const HWTALLY_LEVEL_PRIVILEGED: hwtally_level = 17;
/// POWER's hypervisor state.
pub const HWTALLY_LEVEL_HYPERVISOR: hwtally_level = 18;

/// A count's code is the caller's own.
pub const HWTALLY_SOURCE_OTHER: u8 = 0;
/// A count's code is a PMUv3 event number.
pub const HWTALLY_SOURCE_PMUV3: u8 = 1;
/// A count's code is a POWER event code.
pub const HWTALLY_SOURCE_POWER: u8 = 2;
/// A count's code is 16 times an AMU group, plus a counter's number.
pub const HWTALLY_SOURCE_AMU: u8 = 3;

/// One core's sample buffer. Fill in both members, and call hwtally_buffer_init.
#[repr(C)]
#[derive(Debug)]
pub struct hwtally_buffer {
    /// Aligned to 4 bytes. A debugger's dump of it can be imported.
    pub memory: *mut c_void,
    /// In bytes. A sample takes about 20, and 3 more for each caller.
    pub size: usize,
}

/// What a buffer says about the image that writes it.
#[repr(C)]
#[derive(Debug)]
pub struct hwtally_setup {
    /// The core's number, below 4096.
    pub core: u32,
    /// The level at which this image runs.
    pub level: hwtally_level,
    /// The rate of the clock that gives all times; 0 if there is none.
    pub clock_hz: u64,
    /// The time now.
    pub time: u64,
    /// Bytes of this image that identify its build and do not change as it runs: its build id
    /// note, or its code. Without them, `hwtally import` cannot check that it has the right ELF file.
    pub fingerprint: *const c_void,
    /// How many.
    pub fingerprint_size: usize,
}

/// The code that an overflow interrupt stopped.
#[repr(C)]
#[derive(Debug)]
pub struct hwtally_interrupted {
    /// The time now.
    pub time: u64,
    /// ELR on Arm; SRR0 on POWER.
    pub pc: u64,
    /// From one of hwtally_level_from_*.
    pub level: hwtally_level,
    /// Its x29 on AArch64; its r1 on POWER.
    pub frame_pointer: usize,
    /// Its link register.
    pub link: usize,
    /// The lowest address of its stack. The call stack is followed only between the two bounds.
    pub stack_low: *const c_void,
    /// The address just past its stack, or null to record no call stack.
    pub stack_high: *const c_void,
}

/// One event's count.
#[repr(C)]
#[derive(Debug)]
pub struct hwtally_count {
    /// One of HWTALLY_SOURCE_*.
    pub source: u8,
    /// Set if the count is not known, as after HWTALLY_ERROR_UNKNOWN_COUNT.
    pub unknown: bool,
    /// The event.
    pub code: u64,
    /// The count.
    pub value: u64,
}

/// Prints one line, which ends with a NUL and has no line end.
pub type hwtally_put_line = Option<unsafe extern "C" fn(context: *mut c_void, line: *const c_char)>;

pub(crate) unsafe fn open(buffer: Option<&hwtally_buffer>) -> Result<Buffer<'_>, Failure> {
    let buffer = non_null(buffer)?;
    // SAFETY: the C caller gives this memory to the buffer.
    non_null(unsafe {
        Buffer::from_raw(non_null(NonNull::new(buffer.memory.cast()))?, buffer.size)
    })
}

pub(crate) fn kept(was_kept: bool) -> Result<(), Failure> {
    if was_kept { Ok(()) } else { Err(Failure(HWTALLY_ERROR_DROPPED)) }
}

#[cfg(any(test, target_arch = "aarch64", target_arch = "arm", target_arch = "powerpc64"))]
impl hwtally_interrupted {
    pub(crate) unsafe fn convert(&self) -> ::hwtally_buffer::Interrupted {
        let interrupted = ::hwtally_buffer::Interrupted::new(self.time, self.pc, Level(self.level));
        if self.stack_high.is_null() {
            return interrupted;
        }
        let bounds = self.stack_low.expose_provenance()..self.stack_high.addr();
        // SAFETY: the C caller gives the bounds of a stack.
        let stack = unsafe { ::hwtally_buffer::Stack::new(bounds) };
        interrupted.with_stack(stack, self.frame_pointer, self.link)
    }
}

impl hwtally_count {
    fn convert(&self) -> (Event, Option<u64>) {
        let event = Event { source: Source(self.source), code: self.code };
        (event, (!self.unknown).then_some(self.value))
    }
}

/// The level that an exception was taken from, on Arm.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_level_from_spsr(spsr: u64) -> hwtally_level {
    Level::from_spsr(spsr).0
}

/// The same at EL3, where SCR_EL3 gives the security state.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_level_from_spsr_el3(spsr: u64, scr: u64) -> hwtally_level {
    Level::from_spsr_el3(spsr, scr).0
}

/// The state that an interrupt was taken from, on POWER.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_level_from_srr1(srr1: u64) -> hwtally_level {
    Level::from_srr1(srr1).0
}

/// Empties the buffer and describes the image. Call it once the image is at its final address.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hwtally_buffer_init(
    buffer: Option<&hwtally_buffer>,
    setup: Option<&hwtally_setup>,
) -> hwtally_status {
    status(|| {
        let hwtally_setup { core, level, clock_hz, time, fingerprint, fingerprint_size } =
            *non_null(setup)?;
        // SAFETY: the C caller gives both pieces of memory.
        let (buffer, fingerprint) =
            unsafe { (open(buffer)?, array(fingerprint.cast(), fingerprint_size)?) };
        buffer.init(&Setup { core, level: Level(level), clock_hz, time, fingerprint });
        Ok(())
    })
}

/// Adds what one run of a named piece of code counted. It ended at `time`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hwtally_buffer_region(
    buffer: Option<&hwtally_buffer>,
    time: u64,
    name: *const c_char,
    counts: *const hwtally_count,
    count: usize,
) -> hwtally_status {
    status(|| {
        let name = non_null(Some(name).filter(|name| !name.is_null()))?;
        // SAFETY: the C caller gives the memory, a string and an array.
        let (buffer, name, counts) = unsafe {
            // `CStr` would need the C library's strlen.
            let length = (0..LONGEST_NAME).take_while(|index| *name.add(*index) != 0).count();
            (open(buffer)?, array(name.cast::<u8>(), length)?, array(counts, count)?)
        };
        kept(buffer.region(time, name, counts.iter().map(hwtally_count::convert)))
    })
}

/// Adds the totals of free-running counters at `time`. `hwtally import` takes their differences.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hwtally_buffer_readings(
    buffer: Option<&hwtally_buffer>,
    time: u64,
    totals: *const hwtally_count,
    count: usize,
) -> hwtally_status {
    status(|| {
        // SAFETY: the C caller gives the memory and an array.
        let (buffer, totals) = unsafe { (open(buffer)?, array(totals, count)?) };
        let totals = totals.iter().map(hwtally_count::convert);
        kept(buffer.readings(time, totals.filter_map(|(event, total)| Some((event, total?)))))
    })
}

/// Gives the bytes that are left for records, and the number of records that were dropped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hwtally_buffer_usage(
    buffer: Option<&hwtally_buffer>,
    free_bytes: Option<&mut core::mem::MaybeUninit<usize>>,
    dropped: Option<&mut core::mem::MaybeUninit<u32>>,
) -> hwtally_status {
    status(|| {
        // SAFETY: the C caller gives the memory.
        let buffer = unsafe { open(buffer) }?;
        non_null(free_bytes)?.write(buffer.free());
        non_null(dropped)?.write(buffer.dropped());
        Ok(())
    })
}

/// Prints the buffer as lines of text, which `hwtally import` picks out of a console's log.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hwtally_buffer_print(
    buffer: Option<&hwtally_buffer>,
    put_line: hwtally_put_line,
    context: *mut c_void,
) -> hwtally_status {
    status(|| {
        // SAFETY: the C caller gives the memory, and a function that takes `context`.
        unsafe { open(buffer)?.print(printer(put_line, context)?) };
        Ok(())
    })
}

/// Prints the buffer and empties it. Records that come meanwhile are dropped and counted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hwtally_buffer_drain(
    buffer: Option<&hwtally_buffer>,
    put_line: hwtally_put_line,
    context: *mut c_void,
) -> hwtally_status {
    status(|| {
        // SAFETY: as for `hwtally_buffer_print`.
        unsafe { open(buffer)?.drain(printer(put_line, context)?) };
        Ok(())
    })
}

unsafe fn printer(
    put_line: hwtally_put_line,
    context: *mut c_void,
) -> Result<impl FnMut(&str), Failure> {
    let put_line = non_null(put_line)?;
    Ok(move |line: &str| {
        let mut terminated = [0; LONGEST_LINE + 1];
        let places = terminated[..LONGEST_LINE].iter_mut();
        places.zip(line.bytes()).for_each(|(place, byte)| *place = byte);
        // SAFETY: the C caller's function takes `context`, and the last byte is still NUL.
        unsafe { put_line(context, terminated.as_ptr().cast()) };
    })
}
