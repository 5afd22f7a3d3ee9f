//! The lines that `cargo xtask` reads from the console.

use core::fmt::{self, Debug, Display, Write};

struct Console;

impl Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.bytes().for_each(crate::machine::put_byte);
        Ok(())
    }
}

pub(crate) fn line(text: fmt::Arguments) {
    // The console never fails.
    let _ = writeln!(Console, "{text}");
}

pub(crate) fn expect<T: PartialEq + Debug>(check: impl Display, found: T, expected: T) {
    if found == expected {
        line(format_args!("@ok {check}: {found:?}"));
    } else {
        fail(check, format_args!("expected {expected:?}, found {found:?}"));
    }
}

pub(crate) fn fail(check: impl Display, why: impl Display) {
    line(format_args!("@FAILED {check}: {why}"));
}

/// States something about the machine. The host knows which machine it started, and checks it.
pub(crate) fn state(fact: fmt::Arguments) {
    line(format_args!("@machine {fact}"));
}

pub(crate) fn finish() -> ! {
    line(format_args!("@finished"));
    loop {
        core::hint::spin_loop();
    }
}
