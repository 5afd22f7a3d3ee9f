//! What an [`Object`] answers about its data: the names of globals, thread-locals and operands.

use crate::address::ElfAddress;
use crate::architecture::Architecture;
use crate::data::{
    Base, Candidate, DataType, Field, Globals, InRecord, Place, Record, RecordId, Root, Type,
    TypedOffset, find_record, offsets_of_register,
};
use crate::demangle::demangle;
use crate::object::Object;
use crate::table::Symbol;

impl Object {
    /// The global at `address`, down to the member and element if there is debug information.
    pub fn data_at(&self, address: ElfAddress) -> Option<Field> {
        let typed = self.place_of_global(address).and_then(|place| self.field(&place));
        typed.or_else(|| Some(untyped(&self.symbol(self.symbol_at(address)?), address.0)))
    }

    /// The thread-local variable at `offset` in this object's block of them.
    pub fn thread_local_at(&self, offset: u64) -> Option<Field> {
        let typed =
            self.fixed_place(Base::ThreadBlock, offset).and_then(|place| self.field(&place));
        let symbols = self.thread_locals();
        typed.or_else(|| Some(untyped(&symbols.symbol(symbols.symbol_at(offset)?), offset)))
    }

    /// The offset in a program's thread-local block, given one from the thread pointer. Where a
    /// shared library's block lies is decided at run time, so this is not for them.
    pub fn tls_offset(&self, from_thread_pointer: i64) -> Option<u64> {
        let block = self.elf().tls?;
        let aligned =
            |size: u64| i64::try_from(size.checked_next_multiple_of(block.align.max(1))?).ok();
        let start = match self.architecture() {
            Architecture::X86_64 | Architecture::X86 | Architecture::S390x => -aligned(block.size)?,
            // A control block of two pointers comes first.
            Architecture::Aarch64 | Architecture::Arm => {
                aligned(2 * u64::from(self.elf().address_size()))?
            }
            Architecture::Ppc64le | Architecture::Ppc64 => -0x7000,
            Architecture::Other => return None,
        };
        u64::try_from(from_thread_pointer.checked_sub(start)?)
            .ok()
            .filter(|&offset| offset < block.size)
    }

    /// What `[register + displacement]` refers to just before the instruction at `pc` runs: a
    /// variable in the frame, or the target of one in the register. `register` is DWARF's number.
    pub fn place_at(&self, pc: ElfAddress, register: u16, displacement: i64) -> Option<Place> {
        let offsets = self.debug_info()?.with_index(|index| {
            offsets_of_register(index, pc.0, register, self.call_frames().frame_address(pc))
        });
        Some(Place::new(offsets)?.offset(displacement))
    }

    /// Whether debug information describes the function at `pc`. If not, it names no variables.
    pub fn describes(&self, pc: ElfAddress) -> bool {
        let info = self.debug_info();
        info.is_some_and(|info| info.with_index(|index| index.function_at(pc.0).is_some()))
    }

    /// The target of the pointer or reference that the function at `callee` returns.
    pub(crate) fn place_of_result(&self, callee: ElfAddress) -> Option<Place> {
        Place::new(self.debug_info()?.with_index(|index| {
            let returned = Type::of(&index.function_at(callee.0)?.entry)?;
            TypedOffset::new(Root::Local, None, &returned, 0).follow(index)
        }))
    }

    /// The place of a global's address.
    pub fn place_of_global(&self, address: ElfAddress) -> Option<Place> {
        self.fixed_place(Base::Image, address.0)
    }

    fn fixed_place(&self, base: Base, address: u64) -> Option<Place> {
        let unlocated =
            (self.architecture() == Architecture::Aarch64).then(|| self.thread_locals());
        Place::new(self.debug_info()?.with_index(|index| {
            self.globals.get_or_init(|| Globals::read(index, unlocated)).find(index, base, address)
        }))
    }

    /// What the pointer stored at `place` points to.
    pub fn follow(&self, place: &Place) -> Option<Place> {
        self.debug_info()?
            .with_index(|index| Place::new(place.0.iter().filter_map(|typed| typed.follow(index))))
    }

    /// A name for `place` that holds throughout the program: one that starts from a global or
    /// from one of the program's own types.
    pub fn field(&self, place: &Place) -> Option<Field> {
        self.best_name(place)
            .filter(|candidate| candidate.qualified)
            .map(|candidate| candidate.field)
    }

    /// As [`field`](Self::field), but settling for a name that starts from a local variable, such
    /// as `counts[3]` or `*total`. That is all there is for plain numbers on the heap or stack.
    pub fn local_field(&self, place: &Place) -> Option<Field> {
        self.best_name(place).map(|candidate| candidate.field)
    }

    /// The program's own structures that `place` is in, outermost first.
    pub fn records_at(&self, place: &Place) -> Vec<InRecord> {
        let found = self.debug_info().and_then(|info| {
            info.with_index(|index| {
                place.0.iter().rev().map(|typed| typed.records(index)).max_by_key(Vec::len)
            })
        });
        found.unwrap_or_default()
    }

    /// The type of the largest object that `place` is known to be in.
    pub fn data_type(&self, place: &Place) -> Option<DataType> {
        self.debug_info()?.with_index(|index| {
            let types = place.0.iter().rev().filter_map(|typed| typed.data_type(index));
            types.max_by_key(|(_, size)| *size).map(|(found, _)| found)
        })
    }

    /// A structure's fields.
    pub fn record(&self, id: RecordId) -> Option<Record> {
        self.debug_info()?.with_index(|index| Record::read(index, id))
    }

    /// The first structure that is called `name`. This reads all the debug information.
    pub fn record_named(&self, name: &str) -> Option<RecordId> {
        self.debug_info()?.with_index(|index| find_record(index, name))
    }

    fn best_name(&self, place: &Place) -> Option<Candidate> {
        self.debug_info()?.with_index(|index| {
            // Of equals, the variable of the outermost function wins.
            let names = place.0.iter().rev().filter_map(|typed| typed.name(index));
            names.max_by_key(|candidate| (candidate.qualified, candidate.root_size))
        })
    }
}

fn untyped<A: Copy + Into<u64>>(symbol: &Symbol<'_, A>, address: u64) -> Field {
    /// A symbol no larger than a register is taken to be one value.
    const SCALAR: u64 = 8;
    let name = demangle(&symbol.name);
    let path = match address - symbol.start.into() {
        0 if symbol.size <= SCALAR => name.into_owned(),
        offset => format!("{name}+{offset:#x}"),
    };
    Field { path, offset: 0, size: 1 }
}
