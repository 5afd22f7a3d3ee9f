//! x86, by iced's formatters, set to write as objdump does.

use iced_x86::{
    Decoder, DecoderOptions, FlowControl, Formatter, GasFormatter, IntelFormatter,
    MemorySizeOptions, Mnemonic, OpKind, Register,
};

use super::{Instruction, Reference, Syntax};
use crate::ElfAddress;

pub(super) fn disassemble(
    bits: u32,
    syntax: Syntax,
    start: ElfAddress,
    code: &[u8],
) -> Vec<Instruction> {
    let mut formatter = formatter(syntax);
    let decoded = Decoder::with_ip(bits, code, start.0, DecoderOptions::NONE).into_iter();
    let instructions = decoded.map(|decoded| {
        let (mut mnemonic, mut operands) = (String::new(), String::new());
        let reference = reference(&decoded);
        formatter.options_mut().set_always_show_scale(decoded.memory_index() != Register::None);
        formatter.format_mnemonic(&decoded, &mut mnemonic);
        match reference {
            Some(Reference::Jump(to) | Reference::Call(to)) => operands = format!("{:x}", to.0),
            _ => formatter.format_all_operands(&decoded, &mut operands),
        }
        if syntax == Syntax::Att {
            respell(&decoded, &mut mnemonic);
        }
        let (address, size) = (ElfAddress(decoded.ip()), decoded.len());
        Instruction { address, size, mnemonic, operands, reference }
    });
    instructions.collect()
}

fn formatter(syntax: Syntax) -> Box<dyn Formatter> {
    let mut formatter: Box<dyn Formatter> = match syntax {
        Syntax::Att => Box::new(GasFormatter::new()),
        Syntax::Intel => Box::new(IntelFormatter::new()),
    };
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_small_hex_numbers_in_decimal(false);
    options.set_rip_relative_addresses(true);
    options.set_show_zero_displacements(true);
    options.set_show_branch_size(false);
    if syntax == Syntax::Intel {
        options.set_memory_size_options(MemorySizeOptions::Always);
    }
    formatter
}

fn reference(decoded: &iced_x86::Instruction) -> Option<Reference> {
    let is_direct = matches!(decoded.op0_kind(), OpKind::NearBranch32 | OpKind::NearBranch64);
    let target = ElfAddress(decoded.near_branch_target());
    match decoded.flow_control() {
        FlowControl::Call if is_direct => Some(Reference::Call(target)),
        _ if is_direct => Some(Reference::Jump(target)),
        _ => decoded
            .is_ip_rel_memory_operand()
            .then(|| Reference::Data(ElfAddress(decoded.ip_rel_memory_address()))),
    }
}

/// Where iced and objdump have different names for one instruction.
fn respell(decoded: &iced_x86::Instruction, mnemonic: &mut String) {
    let has_one_size = matches!(
        decoded.mnemonic(),
        Mnemonic::Call | Mnemonic::Jmp | Mnemonic::Push | Mnemonic::Pop
    );
    if has_one_size && mnemonic.ends_with('q') {
        mnemonic.pop();
    } else if mnemonic == "rep ret" {
        "repz ret".clone_into(mnemonic);
    }
}
