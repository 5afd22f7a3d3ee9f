//! What a function's code says about its frame and its calls, for a sample that lacks registers.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};

use crate::address::ElfAddress;
use crate::cfi::Abi;
use crate::object::Object;

/// A prologue is sought this many bytes into a function.
const PROLOGUE_SIZE: u64 = 256;

/// The call that a return address follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Call {
    To(ElfAddress),
    Indirect,
}

/// The call that ends at `address`, if one does.
pub(super) fn call_before(abi: Abi, object: &Object, address: ElfAddress) -> Option<Call> {
    let before = |size: u64| object.bytes_at(ElfAddress(address.0.checked_sub(size)?), size);
    match abi {
        Abi::X86_64 => [5, 2, 3, 6, 4, 7].into_iter().find_map(|size| {
            let start = address.0.wrapping_sub(size);
            let found = Decoder::with_ip(64, before(size)?, start, DecoderOptions::NONE).decode();
            (found.mnemonic() == Mnemonic::Call && found.len() as u64 == size).then(|| match found
                .op0_kind()
            {
                OpKind::NearBranch64 => Call::To(ElfAddress(found.near_branch64())),
                _ => Call::Indirect,
            })
        }),
        Abi::Aarch64 => {
            let word = u32::from_le_bytes(*before(4)?.first_chunk()?);
            let is_bl = word >> 26 == 0b10_0101;
            // BLR, and its forms that authenticate the target.
            let is_blr = word & 0xfeff_f000 == 0xd63f_0000;
            let distance = i64::from((word << 6) as i32 >> 4) - 4;
            let target = ElfAddress(address.0.wrapping_add_signed(distance));
            is_bl.then_some(Call::To(target)).or(is_blr.then_some(Call::Indirect))
        }
        Abi::Ppc64le => None,
    }
}

/// How far below its frame pointer an x86-64 function's prologue puts the stack pointer. The
/// function may move it further later on.
pub(super) fn x86_frame_size(object: &Object, start: ElfAddress, end: ElfAddress) -> Option<u64> {
    let code = object.bytes_at(start, end.0.checked_sub(start.0)?.min(PROLOGUE_SIZE))?;
    let sets_frame_pointer = |it: &Instruction| {
        it.mnemonic() == Mnemonic::Mov
            && (it.op0_register(), it.op1_register()) == (Register::RBP, Register::RSP)
    };
    let mut instructions = Decoder::with_ip(64, code, start.0, DecoderOptions::NONE).into_iter();
    instructions.find(sets_frame_pointer)?;
    let mut size = 0u64;
    for instruction in instructions.take_while(|it| it.flow_control() == FlowControl::Next) {
        match instruction.mnemonic() {
            Mnemonic::Push => size += 8,
            Mnemonic::Sub if instruction.op0_register() == Register::RSP => {
                return size.checked_add(instruction.try_immediate(1).ok()?);
            }
            _ => {}
        }
    }
    Some(size)
}
