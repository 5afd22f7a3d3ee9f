//! The i.MX9's DDR monitor.

use core::ffi::c_void;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

use hwtally_imx9_ddr::{
    AxiFilter, Conflict, Counter, Event, Group, Mmio, Monitor, Overflow, Request, Soc,
    UniqueMmioPointer, enable_reference_events,
};

use crate::buffer::{hwtally_buffer, kept, open};
use crate::status::*;
use crate::storage::{Opaque, get_mut, put, take};

/// The DDR monitor of an i.MX91, i.MX93, i.MX94 or i.MX95. A SoC is named by its number, such as 93.
#[repr(C)]
pub struct hwtally_ddr {
    opaque: [MaybeUninit<u64>; 48],
}

/// What to count. Every member but `code` may be left zero.
#[repr(C)]
#[derive(Debug, Default)]
pub struct hwtally_ddr_request {
    /// The event code; 0 is cycles.
    pub code: u8,
    /// The counter, from 1 to 10, which codes from 64 up need; or 0 for any.
    pub counter: u8,
    /// With code 73, count the transfers whose AXI ID equals this in the bits of `axi_mask`.
    pub axi_id: u32,
    /// The bits that are compared.
    pub axi_mask: u32,
}

// SAFETY: the struct is only its array, and the tag is its own.
unsafe impl Opaque for hwtally_ddr {
    type Value = Monitor<Mmio<'static>>;
    const TAG: [u8; 8] = *b"hwt.ddr.";
}

impl From<Conflict> for Failure {
    fn from(conflict: Conflict) -> Self {
        Self(match conflict {
            Conflict::Invalid { .. } => HWTALLY_ERROR_EVENT,
            Conflict::Full { .. } => HWTALLY_ERROR_NO_FREE_COUNTER,
            _ => HWTALLY_ERROR_CONFLICT,
        })
    }
}

fn soc_numbered(number: u32) -> Option<Soc> {
    match number {
        91 => Some(Soc::Imx91),
        93 => Some(Soc::Imx93),
        94 => Some(Soc::Imx94),
        95 => Some(Soc::Imx95),
        _ => None,
    }
}

fn convert(given: &hwtally_ddr_request) -> Result<Request, Failure> {
    let counter =
        Counter::new(given.counter).map_err(|_| Failure(HWTALLY_ERROR_NO_SUCH_COUNTER))?;
    let event =
        Event::from_code(given.code, Some(counter)).map_err(|_| Failure(HWTALLY_ERROR_EVENT))?;
    let request = Request::new(event).with_filter(AxiFilter::new(given.axi_id, given.axi_mask));
    Ok(if given.counter == 0 { request } else { request.on(counter) })
}

unsafe fn device<T>(address: *mut c_void) -> Result<UniqueMmioPointer<'static, T>, Failure> {
    let address = non_null(NonNull::new(address.cast::<T>()).filter(|it| it.is_aligned()))?;
    // SAFETY: the C caller gives registers that are mapped as device memory, and are ours alone.
    Ok(unsafe { UniqueMmioPointer::new(address) })
}

/// The physical address of the monitor's 0x200 bytes of registers; 0 for an unknown SoC.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_ddr_base_address(soc: u32) -> usize {
    soc_numbered(soc).and_then(Soc::base_address).unwrap_or(0)
}

/// The physical address of DEBUG19, on the SoCs whose bandwidth events need it; otherwise 0.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_ddr_debug19_address(soc: u32) -> usize {
    soc_numbered(soc).and_then(Soc::debug19_address).unwrap_or(0)
}

/// Sets the bit of DEBUG19 without which the i.MX91's and i.MX93's bandwidth events read zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hwtally_ddr_enable_reference_events(
    debug19: *mut c_void,
) -> hwtally_status {
    // SAFETY: the C caller gives the register.
    status(|| unsafe { device(debug19) }.map(enable_reference_events))
}

/// Takes the monitor at `registers` over and programs `requests`, stopped and at zero. With a
/// `count` of 0 it counts cycles and whatever hwtally_ddr_traffic needs.
///
/// With `interrupts`, the handler must call hwtally_ddr_on_interrupt, and the interrupt must be
/// masked during any other call. Without, read at least once in every 2^32 events.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hwtally_ddr_init(
    ddr: Option<&mut hwtally_ddr>,
    soc: u32,
    registers: *mut c_void,
    requests: *const hwtally_ddr_request,
    count: usize,
    interrupts: bool,
) -> hwtally_status {
    status(|| {
        let soc = non_null(soc_numbered(soc))?;
        // SAFETY: the C caller gives the registers and an array.
        let (block, requests) = unsafe { (device(registers)?, array(requests, count)?) };
        let mut group = if requests.is_empty() { Group::bandwidth(soc) } else { Group::new(soc) };
        for request in requests {
            group.add(convert(request)?)?;
        }
        let overflow = if interrupts { Overflow::Interrupt } else { Overflow::Poll };
        put(ddr, || Ok(Monitor::new(Mmio::new(block), group, overflow)))
    })
}

/// Stops the counters, and empties the storage.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_ddr_release(ddr: Option<&mut hwtally_ddr>) -> hwtally_status {
    status(|| take(ddr).map(|mut monitor| monitor.stop()))
}

/// Starts all the counters at the same instant, from where they stopped.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_ddr_start(ddr: Option<&mut hwtally_ddr>) -> hwtally_status {
    status(|| get_mut(ddr).map(Monitor::start))
}

/// Stops all the counters at the same instant.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_ddr_stop(ddr: Option<&mut hwtally_ddr>) -> hwtally_status {
    status(|| get_mut(ddr).map(Monitor::stop))
}

/// Zeroes all the counts at the same instant.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_ddr_clear(ddr: Option<&mut hwtally_ddr>) -> hwtally_status {
    status(|| get_mut(ddr).map(Monitor::clear))
}

/// Gives the 64-bit total of each request, in order. `totals` has room for `count`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hwtally_ddr_read(
    ddr: Option<&mut hwtally_ddr>,
    totals: *mut u64,
    count: usize,
) -> hwtally_status {
    // SAFETY: the C caller gives an array.
    status(|| unsafe { fill(totals, count, &mut get_mut(ddr)?.read().iter()) })
}

/// Gives the bytes that all masters have read and written. Stop the counters first for an exact sum.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_ddr_traffic(
    ddr: Option<&mut hwtally_ddr>,
    read_bytes: Option<&mut MaybeUninit<u64>>,
    written_bytes: Option<&mut MaybeUninit<u64>>,
) -> hwtally_status {
    status(|| {
        let traffic = get_mut(ddr)?.read().traffic().ok_or(Failure(HWTALLY_ERROR_UNKNOWN_COUNT))?;
        non_null(read_bytes)?.write(traffic.read);
        non_null(written_bytes)?.write(traffic.written);
        Ok(())
    })
}

/// For the interrupt's handler. If an overflow has frozen the counters, it restarts them and
/// returns 1; otherwise it returns 0.
#[unsafe(no_mangle)]
pub extern "C" fn hwtally_ddr_on_interrupt(ddr: Option<&mut hwtally_ddr>) -> hwtally_status {
    answer(|| get_mut(ddr).map(Monitor::handle_interrupt))
}

/// Adds a reading of the counters, taken at `time`, to a buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hwtally_ddr_record(
    ddr: Option<&mut hwtally_ddr>,
    buffer: Option<&hwtally_buffer>,
    time: u64,
) -> hwtally_status {
    // SAFETY: the C caller gives the buffer's memory.
    status(|| kept(unsafe { open(buffer) }?.ddr_counts(time, &get_mut(ddr)?.read())))
}
