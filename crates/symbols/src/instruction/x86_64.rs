//! Lifts x86-64 instructions into [`Insn`]s.

use iced_x86::{
    CodeSize, ConditionCode, Decoder, DecoderOptions, FlowControl, Instruction,
    InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register as Iced, UsedMemory,
};

use super::Direction;
use super::branch::{Comparison, Right, Test};
use super::insn::{Extend, Flow, Input, Insn, Operand, Product, Sum, Timing, Value};
use super::snapshot::Register;

pub(super) const FRAME_POINTER: Register = 6;
pub(super) const STACK_POINTER: Register = 7;
pub(super) const PROGRAM_COUNTER: Register = 8;

/// perf's numbers, in the order of the registers' encodings.
const PERF_NUMBERS: [Register; 16] = [0, 2, 3, 1, 7, 6, 4, 5, 16, 17, 18, 19, 20, 21, 22, 23];
/// rax, rcx, rdx, rsi, rdi and r8 to r11.
const CALLER_SAVED: u64 = 0b11_1101 | 0b1111 << 16;
/// More cases than any switch has.
const LONGEST_TABLE: usize = 4096;

/// The number that the psABI's DWARF mapping gives a general register.
pub(super) fn dwarf_number(register: Register) -> Option<u16> {
    match register {
        0..=7 => Some([0, 3, 2, 1, 4, 5, 6, 7][usize::from(register)]),
        16..=23 => Some(u16::from(register) - 8),
        _ => None,
    }
}

pub(super) fn lift(address: u64, code: &[u8]) -> Vec<Insn> {
    let mut factory = InstructionInfoFactory::new();
    let instructions = Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter();
    instructions.map(|instruction| lift_one(&instruction, &mut factory)).collect()
}

/// Each instruction's address and flow, without the cost of lifting it. Adds to `constants` those
/// that could be a jump table's address.
pub(super) fn flows(address: u64, code: &[u8], constants: &mut Vec<u64>) -> Vec<(u64, Flow)> {
    let mut decoder = Decoder::with_ip(64, code, address, DecoderOptions::NONE);
    let (mut flows, mut instruction) = (Vec::with_capacity(code.len() / 4), Instruction::new());
    while decoder.can_decode() {
        decoder.decode_out(&mut instruction);
        flows.push((instruction.ip(), flow(&instruction)));
        constants.extend(table_address(&instruction));
    }
    flows
}

/// The address of each instruction.
pub(super) fn boundaries(address: u64, code: &[u8]) -> impl Iterator<Item = u64> {
    Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter().map(|it| it.ip())
}

/// The last instruction before `end` that looks like data: one that a program cannot run, or the
/// `add` that a zero byte decodes to.
pub(super) fn last_data(address: u64, code: &[u8], end: u64) -> Option<u64> {
    let is_data = |it: &Instruction| {
        it.is_invalid() || it.is_privileged() || code[(it.ip() - address) as usize] == 0
    };
    let instructions = Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter();
    instructions.take_while(|it| it.ip() < end).filter(is_data).last().map(|it| it.ip())
}

/// Code finds a table by `lea`, by a constant, or as the displacement beside an index.
fn table_address(instruction: &Instruction) -> Option<u64> {
    let is_indexed = instruction.memory_index() != Iced::None;
    match instruction.op1_kind() {
        OpKind::Immediate32 | OpKind::Immediate32to64 | OpKind::Immediate64 => {
            Some(instruction.immediate(1))
        }
        _ if is_indexed || instruction.is_ip_rel_memory_operand() => {
            Some(instruction.memory_displacement64())
        }
        // The index may have been scaled beforehand. No stack frame is this large.
        _ if instruction.memory_base() != Iced::None => {
            Some(instruction.memory_displacement64()).filter(|it| (1 << 16..1 << 31).contains(it))
        }
        _ => None,
    }
}

/// Where the function's computed jumps may lead, judging by the `tables` that it refers to.
///
/// Anything that looks like a table is taken for one: an extra target can only leave a sample
/// without an address.
pub(super) fn table_targets<'a>(
    mut tables: Vec<u64>,
    is_insn: &dyn Fn(&u64) -> bool,
    data_at: &dyn Fn(u64) -> Option<&'a [u8]>,
) -> Vec<u64> {
    tables.sort_unstable();
    tables.dedup();
    let mut targets = Vec::new();
    for table in tables {
        let Some(bytes) = data_at(table) else { continue };
        let offsets = bytes.as_chunks().0.iter().map(|entry| i32::from_le_bytes(*entry));
        let relative = offsets.map(|offset| table.wrapping_add_signed(offset.into()));
        let absolute = bytes.as_chunks().0.iter().map(|entry| u64::from_le_bytes(*entry));
        targets.extend(relative.take(LONGEST_TABLE).take_while(is_insn));
        targets.extend(absolute.take(LONGEST_TABLE).take_while(is_insn));
    }
    targets
}

fn lift_one(instruction: &Instruction, factory: &mut InstructionInfoFactory) -> Insn {
    let mut insn = Insn::at(instruction.ip());
    insn.flow = flow(instruction);
    insn.timing = timing(instruction);
    insn.condition = condition(instruction);
    insn.comparison = comparison(instruction);
    match insn.flow {
        Flow::Call => {
            let callee = instruction.is_call_near().then(|| instruction.near_branch_target());
            return Insn { clobbers: CALLER_SAVED, callee, ..insn };
        }
        Flow::Stop => return insn,
        _ => {}
    }
    let info = factory.info(instruction);
    for used in info.used_registers() {
        if direction(used.access()).is_some_and(Direction::writes)
            && let Some(register) = general(used.register())
        {
            insn.clobber(register);
        }
    }
    for index in 0..instruction.op_count() {
        if direction(info.op_access(index)).is_some_and(|it| it.reads())
            || info.op_access(index) == OpAccess::CondWrite
        {
            insn.inputs |= general(instruction.op_register(index)).map_or(0, |read| 1 << read);
        }
    }
    insn.product = product(instruction);
    if instruction.mnemonic() == Mnemonic::And {
        insn.low_zeros =
            instruction.try_immediate(1).map_or(0, |mask| mask.trailing_zeros() % 64) as u8;
    }
    if !is_fence(instruction) {
        insn.operands.extend(info.used_memory().iter().filter_map(|m| operand(instruction, m)));
    }
    let pushed = instruction.stack_pointer_increment();
    if pushed != 0 && instruction.op0_register() != Iced::RSP {
        let moved = Sum::register(STACK_POINTER, pushed.into());
        insn.assign(STACK_POINTER, Value::Sum(moved, Extend::Whole));
    } else if let Some((register, value)) = result(instruction) {
        insn.assign(register, value);
    }
    insn
}

fn flow(instruction: &Instruction) -> Flow {
    let target = instruction.near_branch_target();
    match instruction.flow_control() {
        FlowControl::Next => Flow::Next,
        FlowControl::ConditionalBranch => Flow::Branch(target),
        FlowControl::UnconditionalBranch => Flow::Jump(target),
        FlowControl::IndirectBranch => Flow::Computed,
        FlowControl::Return | FlowControl::Exception => Flow::Stop,
        _ if instruction.mnemonic() == Mnemonic::Int3 => Flow::Stop,
        _ => Flow::Call,
    }
}

fn condition(instruction: &Instruction) -> Option<(Test, bool)> {
    use ConditionCode as C;
    let code = instruction.is_jcc_short_or_near().then(|| instruction.condition_code())?;
    let test = match code {
        C::e | C::ne => Test::Equal,
        C::b | C::ae => Test::Below,
        C::be | C::a => Test::BelowOrEqual,
        C::l | C::ge => Test::Less,
        C::le | C::g => Test::LessOrEqual,
        C::s | C::ns => Test::Negative,
        _ => return None,
    };
    Some((test, matches!(code, C::e | C::b | C::be | C::l | C::le | C::s)))
}

fn comparison(instruction: &Instruction) -> Option<Comparison> {
    let masks = match instruction.mnemonic() {
        Mnemonic::Cmp => false,
        Mnemonic::Test => true,
        _ => return None,
    };
    let low = |register| general(register).filter(|_| !(Iced::AH..=Iced::BH).contains(&register));
    let right = match low(instruction.op1_register()) {
        Some(register) => Right::Register(register),
        None => Right::Constant(instruction.try_immediate(1).ok()?),
    };
    let left = instruction.op0_register();
    Some(Comparison { left: low(left)?, right, masks, bits: left.size() as u8 * 8 })
}

fn timing(instruction: &Instruction) -> Timing {
    use Mnemonic as M;
    let repeated = instruction.has_rep_prefix() || instruction.has_repne_prefix();
    match instruction.mnemonic() {
        _ if repeated && instruction.is_string_instruction() => Timing::Repeats,
        M::Nop | M::Int3 => Timing::Padding,
        M::Pause => Timing::Pause,
        M::Div | M::Idiv | M::Divss | M::Divsd | M::Divps | M::Divpd => Timing::Slow,
        M::Vdivss | M::Vdivsd | M::Vdivps | M::Vdivpd | M::Sqrtss | M::Sqrtsd => Timing::Slow,
        M::Vsqrtss | M::Vsqrtsd | M::Rdtsc | M::Rdtscp | M::Rdrand | M::Rdseed => Timing::Slow,
        M::Sqrtps | M::Sqrtpd | M::Vsqrtps | M::Vsqrtpd | M::Cpuid | M::Xgetbv => Timing::Slow,
        M::Fdiv | M::Fdivp | M::Fdivr | M::Fdivrp | M::Fsqrt | M::Fprem | M::Fprem1 => Timing::Slow,
        M::Fsin | M::Fcos | M::Fsincos | M::Fptan | M::Fpatan | M::Fyl2x | M::F2xm1 => Timing::Slow,
        M::Mfence | M::Lfence | M::Sfence | M::Clflush => Timing::Fence,
        _ if is_fence(instruction) => Timing::Fence,
        M::Mul | M::Imul | M::Mulx | M::Crc32 | M::Pdep | M::Pext | M::Pmulld | M::Vpmulld => {
            Timing::Several
        }
        M::Addss
        | M::Addsd
        | M::Addps
        | M::Addpd
        | M::Vaddss
        | M::Vaddsd
        | M::Vaddps
        | M::Vaddpd => Timing::Several,
        M::Subss
        | M::Subsd
        | M::Subps
        | M::Subpd
        | M::Vsubss
        | M::Vsubsd
        | M::Vsubps
        | M::Vsubpd => Timing::Several,
        M::Mulss
        | M::Mulsd
        | M::Mulps
        | M::Mulpd
        | M::Vmulss
        | M::Vmulsd
        | M::Vmulps
        | M::Vmulpd => Timing::Several,
        M::Cvtsi2ss | M::Cvtsi2sd | M::Cvttss2si | M::Cvttsd2si | M::Cvtss2sd | M::Cvtsd2ss => {
            Timing::Several
        }
        // The fused multiply-adds, whose names are in one run.
        fused if (M::Vfmadd132pd..=M::Vfnmsubss).contains(&fused) => Timing::Several,
        _ => Timing::Quick,
    }
}

/// Compilers write a full fence as a locked `or` or `add` of zero to the stack.
fn is_fence(instruction: &Instruction) -> bool {
    instruction.has_lock_prefix()
        && instruction.memory_base() == Iced::RSP
        && matches!(instruction.mnemonic(), Mnemonic::Or | Mnemonic::Add)
        && instruction.try_immediate(1).is_ok_and(|value| value == 0)
}

fn general(register: Iced) -> Option<Register> {
    register.is_gpr().then(|| PERF_NUMBERS[register.full_register().number()])
}

fn direction(access: OpAccess) -> Option<Direction> {
    match access {
        OpAccess::Read | OpAccess::CondRead => Some(Direction::Read),
        OpAccess::Write | OpAccess::CondWrite => Some(Direction::Write),
        OpAccess::ReadWrite | OpAccess::ReadCondWrite => Some(Direction::Modify),
        _ => None,
    }
}

fn operand(instruction: &Instruction, memory: &UsedMemory) -> Option<Operand> {
    if memory.address_size() != CodeSize::Code64 || memory.segment() == Iced::GS {
        return None;
    }
    let mut address = if memory.base() == Iced::None && instruction.is_ip_rel_memory_operand() {
        Sum::elf_address(memory.displacement())
    } else {
        effective(memory.base(), memory.index(), memory.scale(), memory.displacement())?
    };
    if memory.segment() == Iced::FS {
        address = address.plus(Input::ThreadPointer, 1);
    }
    // A repeated string instruction has no size of its own; it moves an element at a time.
    let size = match memory.memory_size().size() {
        0 => instruction.memory_size().size(),
        size => size,
    };
    let direction = direction(memory.access())?;
    let stored = match instruction.mnemonic() {
        Mnemonic::Mov if direction == Direction::Write => general(instruction.op1_register()),
        _ => None,
    };
    let atomic = instruction.has_lock_prefix() || instruction.mnemonic() == Mnemonic::Xchg;
    let swaps = atomic
        && matches!(instruction.mnemonic(), Mnemonic::Xchg | Mnemonic::Cmpxchg | Mnemonic::Bts);
    Some(Operand { address, size: size.max(1).try_into().ok()?, direction, atomic, swaps, stored })
}

/// Nothing for a gather or a scatter, whose index is a vector.
fn effective(base: Iced, index: Iced, scale: u32, displacement: u64) -> Option<Sum> {
    let mut sum = Sum::constant(displacement as i64);
    for (register, scale) in [(base, 1), (index, scale.into())] {
        if register != Iced::None {
            sum = sum.plus_register(general(register).filter(|_| register.is_gpr64())?, scale);
        }
    }
    Some(sum)
}

fn product(instruction: &Instruction) -> Option<Product> {
    (instruction.mnemonic() == Mnemonic::Imul && instruction.op_count() == 2).then_some(())?;
    let factors = [general(instruction.op0_register())?, general(instruction.op1_register())?];
    Some(Product { factors, addend: None })
}

/// The instructions that compilers build addresses from.
fn result(instruction: &Instruction) -> Option<(Register, Value)> {
    if instruction.mnemonic() == Mnemonic::Cdqe {
        return Some((0, Value::Sum(Sum::register(0, 0), Extend::Signed)));
    }
    let destination = general(instruction.op0_register())?;
    let extend = match (instruction.mnemonic(), instruction.op0_register().size()) {
        (Mnemonic::Movsxd, 8) => Extend::Signed,
        (_, 8) => Extend::Whole,
        (_, 4) => Extend::Unsigned,
        _ => return None,
    };
    let moves = matches!(instruction.mnemonic(), Mnemonic::Mov | Mnemonic::Movsxd);
    if moves && instruction.op1_kind() == OpKind::Memory {
        // The word at fs:0 is the thread pointer itself.
        let own_address = instruction.memory_segment() == Iced::FS
            && (instruction.memory_base(), instruction.memory_index()) == (Iced::None, Iced::None)
            && instruction.memory_displacement64() == 0;
        let pointer = Value::Sum(Sum::default().plus(Input::ThreadPointer, 1), extend);
        return Some((destination, if own_address { pointer } else { Value::Loaded(extend) }));
    }
    Some((destination, Value::Sum(arithmetic(instruction, destination)?, extend)))
}

fn arithmetic(instruction: &Instruction, destination: Register) -> Option<Sum> {
    let source = general(instruction.op1_register());
    let immediate = |operand| instruction.try_immediate(operand).ok().map(|value| value as i64);
    let added = |start: Sum, sign: i64| match source {
        Some(source) => Some(start.plus_register(source, sign)),
        None => Some(Sum { constant: immediate(1)?.wrapping_mul(sign), ..start }),
    };
    let own = Sum::register(destination, 0);
    match instruction.mnemonic() {
        Mnemonic::Mov | Mnemonic::Movsxd => added(Sum::default(), 1),
        Mnemonic::Add => added(own, 1),
        Mnemonic::Sub => added(own, -1),
        Mnemonic::Inc => Some(Sum::register(destination, 1)),
        Mnemonic::Dec => Some(Sum::register(destination, -1)),
        Mnemonic::Xor if source == Some(destination) => Some(Sum::default()),
        Mnemonic::Shl => {
            let count = immediate(1).filter(|count| (0..32).contains(count))?;
            Some(Sum::default().plus_register(destination, 1 << count))
        }
        Mnemonic::Imul if instruction.op_count() == 3 => {
            Some(Sum::default().plus_register(source?, immediate(2)?))
        }
        Mnemonic::Lea if instruction.memory_base() == Iced::RIP => {
            Some(Sum::elf_address(instruction.ip_rel_memory_address()))
        }
        Mnemonic::Lea => effective(
            instruction.memory_base(),
            instruction.memory_index(),
            instruction.memory_index_scale(),
            instruction.memory_displacement64(),
        ),
        _ => None,
    }
}
