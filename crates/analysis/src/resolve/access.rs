//! A sample's memory access, recorded or inferred, and the data that it is to.

use hwtally_format::attr::kind;
use hwtally_format::data_source::Operation;
use hwtally_format::record::CpuMode;
use hwtally_recording::Sample;
use hwtally_recording::timeline::{Location, ObjectId};
use hwtally_symbols::instruction::Direction;

use crate::inference::{DataNames, Inference, NoAddress};
use crate::symbols::{SymbolRef, Symbols};

/// The memory access that a sample is charged to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Access {
    /// The virtual address, if it is known.
    pub address: Option<u64>,
    /// Whether it is known to be a load.
    pub loads: bool,
    /// Whether it is known to be a store. An inferred access that also reads counts as one.
    pub stores: bool,
    /// The instruction that made it, if the access was inferred.
    pub inferred_at: Option<Location>,
    /// The offset from the thread pointer, if it is to a thread-local.
    thread_local: Option<i64>,
}

/// The data that an access is to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Data {
    /// A static variable, and the offset in it.
    Global(SymbolRef, u64),
    /// A thread-local, by its offset from the thread pointer.
    ThreadLocal(i64),
    /// Memory with no symbol, such as the heap.
    Unnamed(ObjectId),
}

impl Access {
    #[inline]
    pub(super) fn recorded(sample: &Sample) -> Result<Self, NoAddress> {
        let operation = sample.data_source().map_or(Operation::NA, |source| source.operation());
        let (loads, stores) =
            (operation.contains(Operation::LOAD), operation.contains(Operation::STORE));
        let address = sample.address().filter(|address| *address != 0);
        // IBS and marked events sample instructions of every kind.
        match address.is_some() || loads || stores {
            true => Ok(Self { address, loads, stores, ..Self::default() }),
            false => Err(NoAddress::NoAccess),
        }
    }

    pub(super) fn inferred(
        symbols: &Symbols,
        inference: &Inference,
        sample: &Sample,
    ) -> Result<Self, NoAddress> {
        let (instruction, address, thread_local, direction) = match inference.blamed(sample) {
            Ok(access) => (access.instruction, Some(access.address), None, access.direction),
            Err(why @ NoAddress::ThreadLocal) => {
                let (direction, offset) = inference.blamed_thread_local(sample).ok_or(why)?;
                (symbols.recording().locate(sample), None, Some(offset), direction)
            }
            Err(why) => return Err(why),
        };
        let loads = direction == Direction::Read;
        Ok(Self { address, loads, stores: !loads, inferred_at: Some(instruction), thread_local })
    }

    /// The instruction that it is charged to, and whether that one made it, with no skid.
    pub fn instruction(&self, symbols: &Symbols, sample: &Sample) -> (Location, bool) {
        if let Some(instruction) = self.inferred_at {
            return (instruction, true);
        }
        let recording = symbols.recording();
        let is_fault = recording.events()[sample.event].attr.kind == kind::SOFTWARE;
        let is_exact = sample.mode() == CpuMode::User && (sample.is_exact() || is_fault);
        (recording.locate(sample), is_exact)
    }

    /// What it is to.
    #[inline]
    pub fn data(&self, symbols: &Symbols, sample: &Sample) -> Data {
        let Some(address) = self.address else {
            return self.thread_local.map_or(Data::Unnamed(ObjectId::UNKNOWN), Data::ThreadLocal);
        };
        let place = symbols.data_at(sample.space, sample.moment, address);
        let global = place.symbol.map(|(symbol, offset)| Data::Global(symbol, offset));
        global.unwrap_or(Data::Unnamed(place.object()))
    }
}

impl Data {
    /// The binary or the mapping that holds it, as far as its address shows.
    pub fn object(self) -> ObjectId {
        match self {
            Self::Global(symbol, _) => symbol.object,
            Self::ThreadLocal(_) => ObjectId::UNKNOWN,
            Self::Unnamed(object) => object,
        }
    }

    /// Its name in the source: `stats.rx`, `Queue.head`. Only a global has one without the exact
    /// `instruction` that accessed it.
    pub fn name(
        self,
        symbols: &Symbols,
        names: &mut DataNames,
        instruction: Option<Location>,
    ) -> Option<String> {
        match self {
            Self::Global(symbol, offset) => Some(symbols.data_name(symbol, offset)),
            Self::ThreadLocal(offset) => Some(names.thread_local(instruction?, offset)?.path),
            Self::Unnamed(_) => Some(names.member(instruction?, &[], None)?.path),
        }
    }
}
