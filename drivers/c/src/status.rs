//! Error codes.

/// 0 or more on success; otherwise one of HWTALLY_ERROR_*.
pub type hwtally_status = i32;

/// Success.
pub const HWTALLY_OK: hwtally_status = 0;
/// A pointer is null or misaligned, or a number is out of range.
pub const HWTALLY_ERROR_ARGUMENT: hwtally_status = -1;
/// The storage has not been filled, or has been released.
pub const HWTALLY_ERROR_UNINITIALISED: hwtally_status = -2;
/// This core lacks the hardware, or is not one that the driver knows.
pub const HWTALLY_ERROR_ABSENT: hwtally_status = -3;
/// No suitable counter is free.
pub const HWTALLY_ERROR_NO_FREE_COUNTER: hwtally_status = -4;
/// The hardware cannot count this event, or would count it wrongly.
pub const HWTALLY_ERROR_EVENT: hwtally_status = -5;
/// The core has none of the chosen exception levels.
pub const HWTALLY_ERROR_LEVELS: hwtally_status = -6;
/// The core, or this counter, lacks the feature.
pub const HWTALLY_ERROR_UNSUPPORTED: hwtally_status = -7;
/// It would disturb the PMU's other owner, or be disturbed by it. Save the PMU, or take it over.
pub const HWTALLY_ERROR_NOT_OWNER: hwtally_status = -8;
/// It needs a higher exception level, or a higher level hides the counter.
pub const HWTALLY_ERROR_PRIVILEGE: hwtally_status = -9;
/// Two events need the same counter, or different values of a shared setting.
pub const HWTALLY_ERROR_CONFLICT: hwtally_status = -10;
/// The counter does not exist.
pub const HWTALLY_ERROR_NO_SUCH_COUNTER: hwtally_status = -11;
/// The count is not known: the counter overflowed or has an erratum, or a sum lacks a term.
pub const HWTALLY_ERROR_UNKNOWN_COUNT: hwtally_status = -12;
/// The buffer is full, is being written, or has not been set up.
pub const HWTALLY_ERROR_DROPPED: hwtally_status = -13;

/// An error code on its way out.
#[derive(Debug)]
pub(crate) struct Failure(pub(crate) hwtally_status);

pub(crate) const BAD_ARGUMENT: Failure = Failure(HWTALLY_ERROR_ARGUMENT);

/// Runs the body of an exported function.
#[inline]
pub(crate) fn status(body: impl FnOnce() -> Result<(), Failure>) -> hwtally_status {
    answer(|| body().map(|()| false))
}

/// The same for one that returns 1 or 0.
#[inline]
pub(crate) fn answer(body: impl FnOnce() -> Result<bool, Failure>) -> hwtally_status {
    body().map_or_else(|Failure(code)| code, hwtally_status::from)
}

pub(crate) fn non_null<T>(pointer: Option<T>) -> Result<T, Failure> {
    pointer.ok_or(BAD_ARGUMENT)
}

/// A C array, which may be null if it is empty.
pub(crate) unsafe fn array<'a, T>(first: *const T, count: usize) -> Result<&'a [T], Failure> {
    match count {
        0 => Ok(&[]),
        _ if first.is_null() || !first.is_aligned() => Err(BAD_ARGUMENT),
        // SAFETY: the C caller gives `count` elements.
        _ => Ok(unsafe { core::slice::from_raw_parts(first, count) }),
    }
}

/// Fills a C array, which must have room for every value.
pub(crate) unsafe fn fill(
    first: *mut u64,
    room: usize,
    values: &mut dyn Iterator<Item = u64>,
) -> Result<(), Failure> {
    for (index, value) in values.enumerate() {
        if first.is_null() || index >= room {
            return Err(BAD_ARGUMENT);
        }
        // SAFETY: the C caller gives `room` elements.
        unsafe { first.add(index).write(value) };
    }
    Ok(())
}
