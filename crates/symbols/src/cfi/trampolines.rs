//! Rules for code that often has none: the linker's stubs, and the return from a signal handler.

use iced_x86::{Decoder, DecoderOptions, Mnemonic, OpKind};

use super::abi::{Abi, Slot};
use super::rule::{Kind, Rule};
use crate::elf::Elf;

/// The rule at `address` if it is in a stub. `symbol` is the name of what covers it.
pub(crate) fn stub_rule(file: &Elf, address: u64, symbol: Option<&str>) -> Option<Rule> {
    let abi = Abi::of(file.architecture)?;
    let mut sections = file.sections.iter();
    let section = sections.find(|it| it.holds_stubs() && it.addresses().contains(&address));
    match (section, abi) {
        (Some(section), Abi::X86_64) => {
            let pushed = pushed_in_x86_stub(file.contents(section)?, address - section.address)?;
            Some(Rule::with_stack_used(abi, 8 * pushed))
        }
        (Some(_), _) => Some(Rule::on_entry(abi)),
        (None, _) => symbol.is_some_and(is_stub_name).then(|| Rule::on_entry(abi)),
    }
}

/// POWER's stubs, and the thunks that extend a branch's range, lie among the functions.
fn is_stub_name(name: &str) -> bool {
    ["@plt", "_veneer", "$thunk"].iter().any(|suffix| name.ends_with(suffix))
        || ["__AArch64", "__long_branch_"].iter().any(|prefix| name.starts_with(prefix))
}

/// How many words lazy binding has pushed by the time it reaches `offset` in a section of stubs.
fn pushed_in_x86_stub(section: &[u8], offset: u64) -> Option<i32> {
    const STUB_SIZE: u64 = 16;
    let start = offset - offset % STUB_SIZE;
    let code = section.get(usize::try_from(start).ok()?..)?;
    let decoder = Decoder::with_ip(64, code, start, DecoderOptions::NONE);
    let pushes = decoder
        .into_iter()
        .take_while(|instruction| instruction.ip() < start + STUB_SIZE)
        .filter(|instruction| instruction.mnemonic() == Mnemonic::Push);
    let pushes: Vec<_> = pushes.collect();
    // The first stub calls the dynamic linker. It pushes a word from memory on top of the
    // function's index, which the stub that jumped here has pushed, unless this one does.
    let inherited = pushes.first().is_some_and(|push| push.op0_kind() == OpKind::Memory);
    let done = pushes.iter().filter(|push| push.next_ip() <= offset).count();
    Some(done as i32 + i32::from(inherited))
}

/// The rule at `address` if it is one of the two instructions that call `rt_sigreturn`. The stack
/// pointer is then at the kernel's signal frame, which holds the interrupted registers.
pub(crate) fn signal_trampoline_rule(file: &Elf, address: u64) -> Option<Rule> {
    let abi = Abi::of(file.architecture)?;
    let (sequences, system_call_size): (&[&[u8]], u64) = match abi {
        // mov $15, %rax or %eax; syscall
        Abi::X86_64 => (&[b"\x48\xc7\xc0\x0f\0\0\0\x0f\x05", b"\xb8\x0f\0\0\0\x0f\x05"], 2),
        // mov x8, #139; svc #0
        Abi::Aarch64 => (&[b"\x68\x11\x80\xd2\x01\0\0\xd4"], 4),
        // The trampoline is always the vdso's, which has rules.
        Abi::Ppc64le => return None,
    };
    let is_here = |sequence: &&[u8]| {
        let size = sequence.len() as u64;
        let starts = [address, address.wrapping_sub(size - system_call_size)];
        starts.iter().any(|&start| file.loaded(start, size) == Some(sequence))
    };
    sequences.iter().any(is_here).then(|| signal_frame(abi))
}

/// The layouts are `struct ucontext` and `struct sigcontext` of the kernel's ABI.
fn signal_frame(abi: Abi) -> Rule {
    /// r8 to r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp and rip.
    const X86_64: [Slot; 17] = [8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16];
    let (first, slots, pc): (i32, Vec<Slot>, Slot) = match abi {
        Abi::X86_64 => (40, X86_64.into(), abi.return_address()),
        // x0 to x30, sp and pc follow a siginfo, the head of a ucontext and the fault address.
        _ => (128 + 176 + 8, (0..=31).chain([Abi::INTERRUPTED_PC]).collect(), Abi::INTERRUPTED_PC),
    };
    Rule {
        saved: slots.into_iter().zip((first..).step_by(8)).collect(),
        return_address: pc,
        kind: Kind::Signal,
        is_bare_trampoline: true,
        ..Rule::leaf(abi)
    }
}
