//! Declares numbers from the wire. They stay open, so that a newer producer's still parse and print.

macro_rules! wire_constants {
    ($(#[$doc:meta])* $name:ident($integer:ty) { $($constant:ident = $value:expr,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $integer);

        impl $name {
            $(#[doc = concat!("Number ", stringify!($value), ".")]
            pub const $constant: Self = Self($value);)*

            /// The constant's name, if this version knows the number.
            pub fn name(self) -> Option<&'static str> {
                match self {
                    $(Self::$constant => Some(stringify!($constant)),)*
                    _ => None,
                }
            }
        }
    };
}

pub(crate) use wire_constants;
