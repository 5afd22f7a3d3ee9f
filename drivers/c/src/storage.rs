//! Rust values inside structs that C code allocates.

use core::borrow::{Borrow, BorrowMut};
use core::mem::MaybeUninit;

use crate::status::{Failure, HWTALLY_ERROR_UNINITIALISED, non_null};

#[cfg(not(test))]
type Held<T> = T;
/// A driver with a model in it is larger than the header allows for.
#[cfg(test)]
type Held<T> = Box<T>;

#[repr(C)]
struct Tagged<T> {
    /// [`Opaque::TAG`] while there is a value.
    tag: u64,
    value: MaybeUninit<Held<T>>,
}

/// A struct of the header that is only an array of `MaybeUninit<u64>`.
///
/// # Safety
///
/// It must be just that, and no two implementations may have the same tag.
pub(crate) unsafe trait Opaque: Sized {
    type Value;
    const TAG: [u8; 8];
}

fn tagged<S: Opaque>(storage: *const S) -> *mut Tagged<S::Value> {
    const {
        assert!(size_of::<Tagged<S::Value>>() <= size_of::<S>());
        assert!(align_of::<Tagged<S::Value>>() <= align_of::<S>());
    }
    storage.cast_mut().cast()
}

fn checked<S: Opaque>(storage: *const S) -> Result<*mut Tagged<S::Value>, Failure> {
    let tagged = tagged(storage);
    // SAFETY: callers pass a reference, and the header asks for storage to be zeroed or filled.
    let is_filled = unsafe { (*tagged).tag } == u64::from_le_bytes(S::TAG);
    if is_filled { Ok(tagged) } else { Err(Failure(HWTALLY_ERROR_UNINITIALISED)) }
}

/// Fills the storage with what `make` gives. A null pointer is refused before `make` runs.
#[cfg_attr(not(test), expect(clippy::useless_conversion, reason = "tests box the value"))]
pub(crate) fn put<S: Opaque>(
    storage: Option<&mut S>,
    make: impl FnOnce() -> Result<S::Value, Failure>,
) -> Result<(), Failure> {
    let (storage, value) = (non_null(storage)?, make()?);
    let filled = Tagged { tag: u64::from_le_bytes(S::TAG), value: MaybeUninit::new(value.into()) };
    // SAFETY: `tagged` has checked the size and alignment, and the borrow is exclusive.
    unsafe { tagged(core::ptr::from_mut(storage)).write(filled) };
    Ok(())
}

#[cfg_attr(
    not(any(test, target_arch = "aarch64", target_arch = "arm", target_arch = "powerpc64")),
    expect(dead_code, reason = "only the core PMUs have values that are shared")
)]
pub(crate) fn get<S: Opaque>(storage: Option<&S>) -> Result<&S::Value, Failure> {
    let tagged = checked(non_null(storage)?)?;
    // SAFETY: the tag says that `put` wrote a value of this type.
    Ok(Borrow::<S::Value>::borrow(unsafe { (*tagged).value.assume_init_ref() }))
}

pub(crate) fn get_mut<S: Opaque>(storage: Option<&mut S>) -> Result<&mut S::Value, Failure> {
    let tagged = checked(core::ptr::from_mut(non_null(storage)?))?;
    // SAFETY: as for `get`, and the borrow is exclusive.
    Ok(BorrowMut::<S::Value>::borrow_mut(unsafe { (*tagged).value.assume_init_mut() }))
}

/// Moves the value out, and leaves the storage empty.
pub(crate) fn take<S: Opaque>(storage: Option<&mut S>) -> Result<S::Value, Failure> {
    let tagged = checked(core::ptr::from_mut(non_null(storage)?))?;
    // SAFETY: as for `get_mut`. Once the tag is cleared, the value cannot be read again.
    let held = unsafe {
        (*tagged).tag = 0;
        (*tagged).value.assume_init_read()
    };
    #[cfg(test)]
    let held = *held;
    Ok(held)
}
