//! The registers that a sample can carry, numbered as in each architecture's `asm/perf_regs.h`.

use hwtally_events::Arch;

/// An empty name is a number that a 64-bit kernel refuses.
const X86: &[&str] = &[
    "ax", "bx", "cx", "dx", "si", "di", "bp", "sp", "ip", "flags", "cs", "ss", "", "", "", "",
    "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
];
/// After x0 to x29.
const ARM: &[&str] = &["lr", "sp", "pc"];
/// After r0 to r31.
const POWER: &[&str] = &[
    "nip", "msr", "orig_r3", "ctr", "link", "xer", "ccr", "softe", "trap", "dar", "dsisr", "sier",
    "mmcra",
];
/// After those, and only from the core PMU at an interrupt.
const POWER_EXTENDED: &[&str] = &[
    "mmcr0", "mmcr1", "mmcr2", "mmcr3", "sier2", "sier3", "pmc1", "pmc2", "pmc3", "pmc4", "pmc5",
    "pmc6", "sdar", "siar",
];

/// Arm's link register, which holds the caller of a function that has made no frame.
pub(super) const ARM_LINK: u64 = 1 << 30;

/// A name that is no register here.
#[derive(Debug, thiserror::Error)]
#[error("'{name}' is not a register that can be sampled; there are: {known}")]
pub struct UnknownRegister {
    name: String,
    known: String,
}

fn ordinary(arch: Arch) -> Vec<String> {
    let (prefix, numbered, named) = match arch {
        Arch::X86 => ("", 0, X86),
        Arch::Arm => ("x", 30, ARM),
        Arch::Power => ("r", 32, POWER),
        Arch::Other => ("", 0, &[][..]),
    };
    let numbered = (0..numbered).map(|number| format!("{prefix}{number}"));
    numbered.chain(named.iter().map(|name| (*name).to_owned())).collect()
}

/// The mask of every register that any event can sample.
pub fn all_registers(arch: Arch) -> u64 {
    let names = ordinary(arch).into_iter().enumerate();
    names.filter(|(_, name)| !name.is_empty()).map(|(number, _)| 1 << number).sum()
}

/// The mask of the registers in a list such as `ax,sp`, in either case.
pub fn named_registers(arch: Arch, list: &str) -> Result<u64, UnknownRegister> {
    let mut names = ordinary(arch);
    if arch == Arch::Power {
        names.extend(POWER_EXTENDED.iter().map(|name| (*name).to_owned()));
    }
    list.split(',').map(str::trim).try_fold(0, |mask, name| {
        match names.iter().position(|known| !known.is_empty() && known.eq_ignore_ascii_case(name)) {
            Some(number) => Ok(mask | 1 << number),
            None => {
                let known: Vec<_> = names.iter().filter(|name| !name.is_empty()).cloned().collect();
                Err(UnknownRegister { name: name.to_owned(), known: known.join(" ") })
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_masks_are_those_in_perfs_recordings() {
        assert_eq!(all_registers(Arch::X86), 0xff_0fff);
        assert_eq!(all_registers(Arch::Arm), 0x1_ffff_ffff);
        assert_eq!(all_registers(Arch::Power), 0x1fff_ffff_ffff);
    }

    #[test]
    fn names_give_the_kernels_numbers() {
        assert_eq!(named_registers(Arch::X86, "AX, sp,r8").unwrap(), 1 | 1 << 7 | 1 << 16);
        assert_eq!(named_registers(Arch::Arm, "lr").unwrap(), ARM_LINK);
        assert_eq!(named_registers(Arch::Power, "nip,mmcr3").unwrap(), 1 << 32 | 1 << 48);
        assert!(named_registers(Arch::X86, "ax,").is_err());
    }
}
