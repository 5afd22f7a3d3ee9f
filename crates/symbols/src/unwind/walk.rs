//! The registers of one frame, and the step from them to the caller's.

use gimli::{EndianSlice, Evaluation, EvaluationResult, LittleEndian, Location, Piece, Value};

use crate::cfi::{Abi, FrameAddress, Kind, Recovery, Rule, SLOTS, Slot};

/// Far more than a compiler's expressions take. It stops one that loops.
const MAX_OPERATIONS: u32 = 256;
/// No Arm Linux has a smaller user address space, so a signature lies above these bits.
const MIN_ADDRESS_BITS: u32 = 36;

/// A signal whose handler runs further than this from the interrupted code has switched stacks:
/// no copy is as long.
const MAX_COPY: u64 = 64 << 10;

/// A sample's user registers.
#[derive(Clone, Copy, Debug)]
pub struct UserRegisters<'a> {
    /// The event's `sample_regs_user`.
    pub mask: u64,
    /// One value for each bit of the mask, lowest first.
    pub values: &'a [u64],
}

/// How a walk ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WalkEnd {
    /// At the thread's first function.
    Complete,
    /// The stack is deeper than the part that was copied.
    StackTruncated,
    /// At a signal that was handled on another stack, so no copy of any size has the callers.
    OtherStack,
    /// In code that has no unwinding rules, and no frame pointer that leads back to any.
    NoUnwindInfo,
    /// A register that was needed is not in the sample.
    MissingRegister,
    /// The rules led somewhere that cannot be a caller.
    Corrupt,
}

#[derive(Clone, Copy)]
struct Registers {
    values: [u64; SLOTS],
    known: u64,
}

impl Registers {
    fn get(&self, slot: Slot) -> Result<u64, WalkEnd> {
        let known = self.known >> slot & 1 == 1;
        known.then(|| self.values[usize::from(slot)]).ok_or(WalkEnd::MissingRegister)
    }

    fn set(&mut self, slot: Slot, value: Option<u64>) {
        self.values[usize::from(slot)] = value.unwrap_or(0);
        self.known = self.known & !(1 << slot) | u64::from(value.is_some()) << slot;
    }
}

#[derive(Clone)]
pub(super) struct Walk<'a> {
    abi: Abi,
    registers: Registers,
    stack: &'a [u8],
    stack_start: u64,
    /// The last frame's address. Each caller's is higher.
    floor: u64,
    /// The bits of a return address that are not a signature.
    address_mask: u64,
    pub(super) pc: u64,
    /// Whether `pc` is an instruction that was interrupted, rather than one to return to.
    pub(super) interrupted: bool,
}

impl<'a> Walk<'a> {
    pub(super) fn start(abi: Abi, sampled: UserRegisters<'_>, stack: &'a [u8]) -> Option<Self> {
        let mut registers = Registers { values: [0; SLOTS], known: 0 };
        let mut pc = None;
        let bits = (0..u64::BITS).filter(|bit| sampled.mask >> bit & 1 == 1);
        for (&value, bit) in sampled.values.iter().zip(bits) {
            if bit == abi.sampled_pc() {
                pc = Some(value);
            }
            if let Some(slot) = abi.sampled_slot(bit) {
                registers.set(slot, Some(value));
            }
        }
        let (pc, stack_start) = (pc?, registers.get(abi.stack_pointer()).ok()?);
        // Stacks lie near the top of the address space, whose size a recording does not give.
        let address_mask =
            u64::MAX >> (stack_start | pc | 1 << (MIN_ADDRESS_BITS - 1)).leading_zeros();
        Some(Self {
            abi,
            registers,
            stack,
            stack_start,
            floor: stack_start,
            address_mask,
            pc,
            interrupted: true,
        })
    }

    fn read(&self, address: u64) -> Result<u64, WalkEnd> {
        let offset = address.checked_sub(self.stack_start).ok_or(WalkEnd::Corrupt)?;
        let rest = usize::try_from(offset).ok().and_then(|offset| self.stack.get(offset..));
        let word = rest.and_then(|rest| rest.first_chunk()).ok_or(WalkEnd::StackTruncated)?;
        Ok(u64::from_le_bytes(*word))
    }

    /// The address of each word of the copy, from this frame's stack pointer upwards.
    pub(super) fn words_in_frame(&self) -> impl Iterator<Item = u64> + use<> {
        let end = self.stack_start.saturating_add(self.stack.len() as u64);
        (self.floor.max(self.stack_start)..end).step_by(8)
    }

    /// The return address in the frame record at `record`, if there is one there.
    pub(super) fn return_address_in(&self, record: u64) -> Option<u64> {
        let word = self.read(record.checked_add(8)?).ok()?;
        Some(if self.abi == Abi::Aarch64 { word & self.address_mask } else { word })
    }

    pub(super) fn assume_frame_pointer(&mut self, record: u64) {
        self.registers.set(self.abi.frame_pointer(), Some(record));
    }

    /// Whether a signal frame has led to a stack other than the one that was copied.
    pub(super) fn has_left_stack(&self) -> bool {
        self.interrupted && self.floor.wrapping_sub(self.stack_start) > MAX_COPY
    }

    /// Moves to the caller as `rule` says.
    pub(super) fn step(&mut self, rule: &Rule) -> Result<(), WalkEnd> {
        match rule.kind {
            Kind::Outermost => return Err(WalkEnd::Complete),
            Kind::Leaf if !self.interrupted => return Err(WalkEnd::Corrupt),
            _ => {}
        }
        let frame = self.frame_address(rule)?;
        // Only a function that was interrupted can have no frame, and only a signal can switch stacks.
        if rule.kind != Kind::Signal
            && (frame < self.floor || (frame == self.floor && !self.interrupted))
        {
            return Err(WalkEnd::Corrupt);
        }
        let callee = (!rule.others.is_empty()).then_some(self.registers);
        self.registers.set(self.abi.stack_pointer(), Some(frame));
        for &(slot, offset) in &rule.saved {
            match self.read(frame.wrapping_add_signed(offset.into())) {
                Ok(value) => self.registers.set(slot, Some(value)),
                Err(end) if slot == rule.return_address => return Err(end),
                // Below the stack pointer: an epilogue has popped it. POWER keeps live ones there.
                Err(WalkEnd::Corrupt) if self.abi != Abi::Ppc64le => {}
                Err(_) => self.registers.set(slot, None),
            }
        }
        if let Some(callee) = &callee {
            for (slot, recovery) in &rule.others {
                if rule.kind != Kind::Signal && self.is_stale(recovery, callee, frame) {
                    continue;
                }
                match self.recover(recovery, callee, frame) {
                    Err(end) if *slot == rule.return_address => return Err(end),
                    value => self.registers.set(*slot, value.ok()),
                }
            }
        }
        let address = self.registers.get(rule.return_address)?;
        self.floor = self.registers.get(self.abi.stack_pointer()).unwrap_or(frame);
        self.arrive(
            if rule.signed { address & self.address_mask } else { address },
            rule.kind == Kind::Signal,
        )
    }

    /// Moves to the caller along the chain of frame pointers, for code that has no rules.
    pub(super) fn step_by_frame_pointer(&mut self) -> Result<(), WalkEnd> {
        let record = self.registers.get(self.abi.frame_pointer())?;
        if record < self.floor || record % 8 != 0 {
            return Err(WalkEnd::NoUnwindInfo);
        }
        let next = self.read(record)?;
        let (frame, address) = match self.abi {
            Abi::X86_64 => (record.wrapping_add(16), self.read(record.wrapping_add(8))?),
            Abi::Aarch64 => {
                (record.wrapping_add(16), self.read(record.wrapping_add(8))? & self.address_mask)
            }
            Abi::Ppc64le => (next, self.read(next.wrapping_add(16))?),
        };
        if frame <= self.floor {
            return Err(WalkEnd::NoUnwindInfo);
        }
        self.floor = frame;
        self.registers.known = 0;
        // An Arm frame record can be anywhere in its frame, so it does not give the stack pointer.
        self.registers.set(self.abi.stack_pointer(), (self.abi != Abi::Aarch64).then_some(frame));
        self.registers.set(self.abi.frame_pointer(), Some(next));
        self.arrive(address, false)
    }

    fn arrive(&mut self, address: u64, interrupted: bool) -> Result<(), WalkEnd> {
        (self.pc, self.interrupted) = (address, interrupted);
        if address == 0 { Err(WalkEnd::Complete) } else { Ok(()) }
    }

    fn frame_address(&self, rule: &Rule) -> Result<u64, WalkEnd> {
        let (slot, offset) = match &rule.frame {
            FrameAddress::Computed(expression) => {
                return self.evaluate(expression, &self.registers, None);
            }
            FrameAddress::Offset(slot, offset) => (*slot, *offset),
        };
        self.registers.get(slot).map(|base| base.wrapping_add_signed(offset)).or_else(|missing| {
            let record = self.registers.get(self.abi.frame_pointer())?;
            match (self.abi, rule.saved_at(self.abi.frame_pointer())) {
                (Abi::Ppc64le, _) => self.read(record),
                (Abi::Aarch64, Some(offset)) if rule.kind != Kind::Signal => {
                    Ok(record.wrapping_add_signed(-offset))
                }
                _ => Err(missing),
            }
        })
    }

    /// In the epilogue of a function that realigns its stack, gcc's rules go on counting from a
    /// frame pointer that has been restored. They then point outside the frame.
    fn is_stale(&self, recovery: &Recovery, callee: &Registers, frame: u64) -> bool {
        let Recovery::StoredAt(expression) = recovery else { return false };
        let address = self.evaluate(expression, callee, Some(frame));
        self.interrupted && address.is_ok_and(|address| !(self.floor..frame).contains(&address))
    }

    fn recover(&self, recovery: &Recovery, callee: &Registers, frame: u64) -> Result<u64, WalkEnd> {
        match recovery {
            Recovery::Lost => Err(WalkEnd::MissingRegister),
            Recovery::InRegister(slot) => callee.get(*slot),
            Recovery::FrameAddressPlus(offset) => Ok(frame.wrapping_add_signed(*offset)),
            Recovery::StoredAt(expression) => {
                self.read(self.evaluate(expression, callee, Some(frame))?)
            }
            Recovery::Computed(expression) => self.evaluate(expression, callee, Some(frame)),
        }
    }

    fn evaluate(
        &self,
        expression: &[u8],
        registers: &Registers,
        frame: Option<u64>,
    ) -> Result<u64, WalkEnd> {
        let encoding =
            gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 4 };
        let mut evaluation =
            Evaluation::<_, OnStack>::new_in(EndianSlice::new(expression, LittleEndian), encoding);
        evaluation.set_max_iterations(MAX_OPERATIONS);
        if let Some(frame) = frame {
            evaluation.set_initial_value(frame);
        }
        let mut state = evaluation.evaluate();
        loop {
            state = match state {
                Ok(EvaluationResult::RequiresRegister { register, .. }) => {
                    let slot = self.abi.slot(register).ok_or(WalkEnd::MissingRegister)?;
                    evaluation.resume_with_register(Value::Generic(registers.get(slot)?))
                }
                Ok(EvaluationResult::RequiresMemory { address, size: 8, .. }) => {
                    evaluation.resume_with_memory(Value::Generic(self.read(address)?))
                }
                Ok(EvaluationResult::Complete) => break,
                _ => return Err(WalkEnd::Corrupt),
            };
        }
        match evaluation.as_result() {
            [Piece { location: Location::Address { address }, .. }] => Ok(*address),
            _ => Err(WalkEnd::Corrupt),
        }
    }
}

/// Lets gimli evaluate without allocating.
struct OnStack;

impl<R: gimli::Reader> gimli::EvaluationStorage<R> for OnStack {
    type Stack = [Value; 16];
    type ExpressionStack = [(R, R); 0];
    type Result = [Piece<R>; 1];
}
