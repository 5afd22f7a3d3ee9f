//! The three ways to name a byte of a program, kept apart by type.

use std::fmt;

macro_rules! address {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u64);

        impl From<u64> for $name {
            fn from(value: u64) -> Self {
                Self(value)
            }
        }

        impl From<$name> for u64 {
            fn from(address: $name) -> Self {
                address.0
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({:#x})", stringify!($name), self.0)
            }
        }
    };
}

address! {
    /// A virtual address in a running process or kernel, as a sample holds it.
    RuntimeAddress
}

address! {
    /// A position in a mapped file: the same in every process that maps it.
    FileOffset
}

address! {
    /// An address as the linker assigned it, which symbol tables and DWARF use.
    ElfAddress
}
