//! `-F uregs` and `-F iregs`.

use std::io::Write;

use hwtally_format::sample::Registers;
use hwtally_symbols::Architecture;

const X86_NAMES: [&str; 16] = [
    "AX", "BX", "CX", "DX", "SI", "DI", "BP", "SP", "IP", "FLAGS", "CS", "SS", "DS", "ES", "FS",
    "GS",
];
const POWER_NAMES: [&str; 23] = [
    "nip", "msr", "orig_r3", "ctr", "link", "xer", "ccr", "softe", "trap", "dar", "dsisr", "sier",
    "mmcra", "mmcr0", "mmcr1", "mmcr2", "mmcr3", "sier2", "sier3", "pmc1", "pmc2", "pmc3", "pmc4",
];

/// perf's name for a register's number in `asm/perf_regs.h`.
fn name(architecture: Option<Architecture>, number: usize) -> String {
    use Architecture::*;
    let listed = match (architecture, number) {
        (Some(X86 | X86_64), 16..24) => return format!("R{}", number - 8),
        (Some(X86 | X86_64), _) => X86_NAMES.get(number),
        (Some(Aarch64), ..30) => return format!("x{number}"),
        (Some(Aarch64), _) => ["lr", "sp", "pc"].get(number - 30),
        (Some(Arm), 11..) => ["fp", "ip", "sp", "lr", "pc"].get(number - 11),
        (Some(Ppc64 | Ppc64le), 32..) => POWER_NAMES.get(number - 32),
        _ => None,
    };
    listed.map_or_else(|| format!("r{number}"), |name| (*name).to_owned())
}

pub(super) fn write_registers(
    line: &mut Vec<u8>,
    architecture: Option<Architecture>,
    registers: Option<Registers>,
) {
    let Some(registers) = registers else { return };
    let _ = write!(line, " ABI:{} ", registers.abi);
    let numbers = (0..64).filter(|number| registers.mask >> number & 1 != 0);
    for (number, value) in numbers.zip(registers.values.iter()) {
        let _ = write!(line, "{:>5}:{value:#x} ", name(architecture, number));
    }
}
