//! Data in source terms.
use crate::{ElfAddress, Object};
/// A named piece of data.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    /// As a person would write it.
    pub path: String,
    /// How far into the field the address is.
    pub offset: u64,
    /// The field's length.
    pub size: u64,
}
/// A spot inside a typed object.
#[derive(Clone, Debug)]
pub struct Place;
impl Place {
    /// Further on.
    pub fn offset(self, _: i64) -> Self {
        self
    }
    /// After adding an index register.
    pub fn indexed(self, _: Option<i64>) -> Self {
        self
    }
}
impl Object {
    /// The global at `address`.
    pub fn data_at(&self, address: ElfAddress) -> Option<Field> {
        let symbol = self.symbol(self.symbol_at(address)?);
        Some(Field {
            path: crate::demangle(&symbol.name).into_owned(),
            offset: address.0 - symbol.start.0,
            size: symbol.size,
        })
    }
    /// A thread-local.
    pub fn thread_local_at(&self, _: u64) -> Option<Field> {
        None
    }
    /// An offset in the thread-local block.
    pub fn tls_offset(&self, _: i64) -> Option<u64> {
        None
    }
    /// An operand's place.
    pub fn place_at(&self, _: ElfAddress, _: u16, _: i64) -> Option<Place> {
        None
    }
    /// A global's place.
    pub fn place_of_global(&self, _: ElfAddress) -> Option<Place> {
        None
    }
    /// A thread-local's place.
    pub fn place_of_thread_local(&self, _: u64) -> Option<Place> {
        None
    }
    /// Follows a pointer.
    pub fn follow(&self, _: &Place) -> Option<Place> {
        None
    }
    /// Names a place.
    pub fn field(&self, _: &Place) -> Option<Field> {
        None
    }
}
