//! Names a lock that is no global, by the pointer that was passed to the function that takes it.

use hwtally_recording::timeline::Location;

use crate::inference::DataNames;
use crate::symbols::Symbols;

/// Parts of the names of the functions whose first argument is the lock.
const TAKE_A_LOCK: [&str; 12] = [
    "pthread_mutex_",
    "pthread_rwlock_",
    "pthread_spin_lock",
    "mtx_lock",
    "::lock_contended",
    "::read_contended",
    "::write_contended",
    "::lock_slow",
    "::lock_exclusive_slow",
    "::lock_shared_slow",
    "Mutex::Lock",
    "Mutex::ReaderLock",
];

/// `code` is an instruction, and then an address within each of the calls that led there.
pub(super) fn by_code(
    symbols: &Symbols,
    names: &mut DataNames,
    code: &[Location],
) -> Option<String> {
    let is_in = |location: &Location, parts: &[&str]| {
        let name = symbols.symbol_at(*location).map(|(symbol, _)| symbols.name(symbol));
        name.is_some_and(|name| parts.iter().any(|part| name.contains(part)))
    };
    // That takes its mutex back, and knows it only as a parameter.
    if code.iter().any(|location| is_in(location, &["pthread_cond_"])) {
        return None;
    }
    let takes_a_lock = |location: &Location| is_in(location, &TAKE_A_LOCK);
    let field = match code.iter().rposition(takes_a_lock) {
        Some(index) => names.first_argument(&code[index + 1..]),
        // A spin lock of the program's own.
        None => names.member(*code.first()?, &code[1..], None),
    };
    Some(field?.path)
}
