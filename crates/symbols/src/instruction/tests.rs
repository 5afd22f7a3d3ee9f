//! Listings give each instruction's encoding, then its text; `#n` is the listing's line `n`.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Direction::{Modify, Read, Write};
use super::*;

const START: u64 = 0x1000;
const BIAS: u64 = 0x5500_0000_0000;
const RAX: u8 = 0;
const RCX: u8 = 2;
const RDX: u8 = 3;
const RSI: u8 = 4;
const RDI: u8 = 5;
const RSP: u8 = 7;
const FLAGS: u8 = 9;
const ZERO_AND_PARITY: u64 = 0x44;

struct Listing {
    function: Function,
    lines: Vec<u64>,
}

/// A thread in which each register holds a different value, unless it is given one.
struct Thread {
    registers: Vec<(u8, u64)>,
    stack: Vec<u8>,
}

impl Snapshot for Thread {
    fn register(&self, number: u8) -> Option<u64> {
        let given = self.registers.iter().find(|(own, _)| *own == number);
        Some(given.map_or(0xbad_0000 << 8 | u64::from(number) << 16, |(_, value)| *value))
    }

    fn stack(&self) -> &[u8] {
        &self.stack
    }
}

type Found = (Option<u64>, u16, Direction);

impl Listing {
    fn new(architecture: Architecture, listing: &str) -> Self {
        let (mut code, mut lines) = (Vec::new(), Vec::new());
        for hex in listing.lines().filter_map(|line| line.split_whitespace().next()) {
            lines.push(START + code.len() as u64);
            let pairs = (0..hex.len()).step_by(2);
            let bytes = pairs.map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap());
            match architecture {
                Architecture::Aarch64 => code.extend(bytes.rev()),
                _ => code.extend(bytes),
            }
        }
        Self { function: Function::decode(architecture, ElfAddress(START), &code).unwrap(), lines }
    }

    fn site(&mut self, line: usize) -> Site {
        self.function.site(ElfAddress(self.lines[line]))
    }

    fn thread(&self, line: usize, registers: &[(u8, u64)]) -> Thread {
        let pc = (self.function.set.program_counter(), BIAS + self.lines[line]);
        Thread { registers: [registers, &[pc]].concat(), stack: Vec::new() }
    }

    /// The access blamed for a sample at `line`.
    fn blamed(&mut self, line: usize, registers: &[(u8, u64)]) -> Result<Found, NoBlame> {
        let site = self.site(line);
        let (access, thread) = (&site.accesses[site.blamed?], self.thread(line, registers));
        site.confirms(access, &thread).then(|| found(access, &thread)).ok_or(NoBlame::UnknownPath)
    }

    fn outside_the_frame(&mut self, line: usize, registers: &[(u8, u64)]) -> Vec<Found> {
        let thread = self.thread(line, registers);
        let site = self.site(line);
        let accesses = site
            .accesses
            .iter()
            .filter(|access| !access.in_frame && site.confirms(access, &thread));
        accesses.map(|access| found(access, &thread)).collect()
    }
}

fn found(access: &Access, thread: &Thread) -> Found {
    let address = access.address.as_ref().and_then(|address| address.evaluate(thread));
    (address, access.size, access.direction)
}

fn x86(listing: &str) -> Listing {
    Listing::new(Architecture::X86_64, listing)
}

fn arm(listing: &str) -> Listing {
    Listing::new(Architecture::Aarch64, listing)
}

#[test]
fn the_previous_instruction_is_blamed() {
    let mut code = x86("
        f00fc144b708           lock xadd dword [rdi + 4*rsi + 8], eax
        c6050001000001         mov byte [rip + 0x100], 1
        c3                     ret");
    assert_eq!(code.blamed(1, &[(RDI, 0x4000), (RSI, 3)]), Ok((Some(0x4014), 4, Modify)));
    assert!(code.site(1).accesses[0].atomic);
    assert_eq!(code.blamed(2, &[]), Ok((Some(BIAS + code.lines[2] + 0x100), 1, Write)));
    assert_eq!(code.blamed(0, &[]), Err(NoBlame::UnknownPath));
    assert_eq!(code.function.site(ElfAddress(START + 1)).blamed, Err(NoBlame::NoInstruction));
}

#[test]
fn an_overwritten_base_is_recovered_only_from_a_copy() {
    let mut code = x86("
        488d4710               lea rax, [rdi + 16]
        488b4008               mov rax, [rax + 8]
        488b00                 mov rax, [rax]
        c3                     ret");
    assert_eq!(code.blamed(2, &[(RDI, 0x4000)]), Ok((Some(0x4018), 8, Read)));
    assert_eq!(code.blamed(3, &[(RDI, 0x4000)]), Ok((None, 8, Read)));
}

#[test]
fn a_pointer_that_has_moved_on_is_wound_back() {
    let mut code = x86("
        488907                 mov [rdi], rax
        4883c720               add rdi, 32
        53                     push rbx
        5b                     pop rbx
        c3                     ret");
    assert_eq!(code.blamed(2, &[(RDI, 0x4020)]), Ok((Some(0x4000), 8, Write)));
    let mut code = x86("
        53                     push rbx
        5b                     pop rbx
        c3                     ret");
    assert_eq!(code.blamed(1, &[(RSP, 0x7000)]), Ok((Some(0x7000), 8, Write)));
    assert_eq!(code.blamed(2, &[(RSP, 0x7008)]), Ok((Some(0x7000), 8, Read)));
}

#[test]
fn unoptimised_code_is_followed_through_its_frame() {
    let mut leaf = x86("
        55                     push rbp
        4889e5                 mov rbp, rsp
        48897de8               mov [rbp - 24], rdi
        488b45e8               mov rax, [rbp - 24]
        488b4008               mov rax, [rax + 8]
        480145f8               add [rbp - 8], rax
        ebf2                   jmp #3");
    assert_eq!(leaf.blamed(5, &[(RDI, 0x4000)]), Ok((Some(0x4008), 8, Read)));

    let mut caller = x86("
        55                     push rbp
        4889e5                 mov rbp, rsp
        4883ec20               sub rsp, 32
        ffd0                   call rax
        488b45e8               mov rax, [rbp - 24]
        488b4008               mov rax, [rax + 8]
        ebf4                   jmp #3");
    let stack = [0u64, 0x4000].map(u64::to_le_bytes).concat();
    let thread = Thread { stack, ..caller.thread(6, &[]) };
    assert_eq!(found(&caller.site(6).accesses[0], &thread), (Some(0x4008), 8, Read));
    assert_eq!(caller.blamed(6, &[]), Ok((None, 8, Read)), "no stack was copied");
    assert_eq!(caller.blamed(4, &[]), Err(NoBlame::UnknownPath), "just back from a call");
}

#[test]
fn a_slot_that_changes_in_a_loop_is_not_taken_for_its_first_value() {
    let mut code = x86("
        55                     push rbp
        4889e5                 mov rbp, rsp
        48897df8               mov [rbp - 8], rdi
        488b45f8               mov rax, [rbp - 8]
        488b00                 mov rax, [rax]
        488945f8               mov [rbp - 8], rax
        ebf3                   jmp #3");
    assert_eq!(code.blamed(5, &[(RDI, 0x4000), (RAX, 0x5000)]), Ok((Some(0x5000), 8, Read)));
}

#[test]
fn the_test_of_a_loop_that_is_entered_by_a_jump_follows_its_body() {
    let mut code = x86("
        eb03                   jmp #2
        48ff07                 inc qword [rdi]
        833e00                 cmp dword [rsi], 0
        74f8                   je #1
        c3                     ret");
    assert_eq!(code.blamed(2, &[(RDI, 0x4000)]), Ok((Some(0x4000), 8, Modify)));
}

#[test]
fn a_pointer_chase_gives_the_next_link() {
    let mut list = x86("
        90                     nop
        488b7f08               mov rdi, [rdi + 8]
        48ffc0                 inc rax
        4885ff                 test rdi, rdi
        75f4                   jne #1
        c3                     ret");
    for line in 1..=4 {
        assert_eq!(list.blamed(line, &[(RDI, 0x4000)]), Ok((Some(0x4008), 8, Read)), "{line}");
    }
    assert_eq!(list.blamed(2, &[(RDI, 0)]), Ok((None, 8, Read)), "the end of the list");
    let mut by_index = x86("
        90                     nop
        8b0487                 mov eax, [rdi + 4*rax]
        ebfb                   jmp #1");
    assert_eq!(by_index.blamed(2, &[(RDI, 0x4000), (RAX, 3)]), Ok((Some(0x400c), 4, Read)));
    let mut on_arm = arm("
        d503201f               nop
        f9400400               ldr x0, [x0, #8]
        b5ffffe0               cbnz x0, #1
        d65f03c0               ret");
    assert_eq!(on_arm.blamed(2, &[(0, 0x4000)]), Ok((Some(0x4008), 8, Read)));
    let mut through_a_table = x86("
        90                     nop
        488b04cf               mov rax, [rdi + 8*rcx]
        488b00                 mov rax, [rax]
        ebf7                   jmp #1");
    assert_eq!(through_a_table.blamed(3, &[(RAX, 0x4000)]), Ok((None, 8, Read)));
}

#[test]
fn generated_code_is_decoded_from_wherever_its_copy_starts() {
    // mov rax, [rdi + 8], ten times; lock inc qword [rdi]; ret
    let code = [&[0x48, 0x8b, 0x47, 0x08].repeat(10)[..], &[0xf0, 0x48, 0xff, 0x07, 0xc3]].concat();
    let pc = START + 44;
    for skip in 0..20 {
        let start = START + skip as u64;
        let outline = Outline::of_generated(Architecture::X86_64, start, &code[skip..], pc);
        let site = outline.unwrap().decode_near(ElfAddress(pc)).site(ElfAddress(pc));
        let thread = Thread { registers: vec![(RDI, 0x4000)], stack: Vec::new() };
        let access = &site.accesses[site.blamed.unwrap()];
        assert_eq!((found(access, &thread).0, access.direction), (Some(0x4000), Modify), "{skip}");
    }
}

#[test]
fn data_before_a_generated_function_is_never_taken_for_its_accesses() {
    // After an odd number of zeros, these read as add [rax - 0x7f], cl and add [rbx + ...], cl.
    let sub_rsp = b"\x48\x81\xec\x18\0\0\0";
    let load_and_move = b"\x8b\x46\x08\x66\x90\x89\xc1";
    // mov rcx, rax, three times; lock inc qword [rdi]; ret
    let rest = b"\x48\x89\xc1\x48\x89\xc1\x48\x89\xc1\xf0\x48\xff\x07\xc3";
    for (first, zeros) in
        [sub_rsp, load_and_move].into_iter().flat_map(|it| (1..9).map(move |n| (it, n)))
    {
        let (code, pc) = ([&vec![0; zeros][..], first, rest].concat(), ElfAddress(START + 20));
        let start = START - zeros as u64;
        let outline = Outline::of_generated(Architecture::X86_64, start, &code, pc.0).unwrap();
        let site = outline.decode_near(pc).site(pc);
        assert_eq!(site.accesses[site.blamed.unwrap()].instruction.0, START + 16, "{zeros}");
        let is_real = |access: &Access| access.instruction.0 >= START && access.size > 1;
        assert!(site.accesses.iter().all(is_real), "{zeros}: {:?}", site.accesses);
    }
}

#[test]
fn an_index_is_rebuilt_from_its_low_half() {
    let mut code = x86("
        4863c6                 movsxd rax, esi
        48c1e004               shl rax, 4
        4801f8                 add rax, rdi
        488b00                 mov rax, [rax]
        c3                     ret");
    let registers = [(RDI, 0x4000), (RSI, 0x1234_ffff_fffe)];
    assert_eq!(code.blamed(4, &registers), Ok((Some(0x3fe0), 8, Read)));
}

#[test]
fn what_a_branch_may_have_skipped_is_not_blamed() {
    let mut code = x86("
        85c0                   test eax, eax
        7403                   je #3
        48ff07                 inc qword [rdi]
        8b0e                   mov ecx, [rsi]
        c3                     ret");
    let registers = [(RDI, 0x4000), (RSI, 0x5000), (RAX, 0), (FLAGS, ZERO_AND_PARITY)];
    assert_eq!(code.blamed(3, &registers), Err(NoBlame::UnknownPath));
    assert_eq!(code.outside_the_frame(3, &registers), [(Some(0x5000), 4, Read)]);
    assert_eq!(code.outside_the_frame(1, &registers), []);
}

#[test]
fn a_sample_that_contradicts_the_branch_came_the_other_way() {
    let added = Ok((Some(0x4000), 8, Modify));
    let mut by_flags = x86("
        833e00                 cmp dword [rsi], 0
        7404                   je #3
        f048ff07               lock inc qword [rdi]
        c3                     ret");
    assert_eq!(by_flags.blamed(3, &[(RDI, 0x4000), (FLAGS, 0)]), added);
    assert_eq!(by_flags.blamed(3, &[(FLAGS, ZERO_AND_PARITY)]), Err(NoBlame::UnknownPath));

    let mut by_registers = x86("
        80f9fd                 cmp cl, -3
        7f04                   jg #3
        f048ff07               lock inc qword [rdi]
        c3                     ret");
    assert_eq!(by_registers.blamed(3, &[(RDI, 0x4000), (RCX, 0x1f0), (FLAGS, 0)]), added);
    // 5 - (-3) borrows, and leaves 8.
    assert_eq!(by_registers.blamed(3, &[(RCX, 5), (FLAGS, 1)]), Err(NoBlame::UnknownPath));

    let mut code = arm("
        37180082               tbnz w2, #3, #4
        f100287f               cmp x3, #10
        54000048               b.hi #4
        f821001f               stadd x1, [x0]
        d65f03c0               ret");
    assert_eq!(code.blamed(4, &[(0, 0x4000), (2, 7), (3, 10)]), added);
    assert_eq!(code.blamed(4, &[(2, 8), (3, 10)]), Err(NoBlame::UnknownPath));
    assert_eq!(code.blamed(4, &[(2, 7), (3, 11)]), Err(NoBlame::UnknownPath));
}

#[test]
fn a_jump_table_makes_its_targets_unknown() {
    let listing = x86("
        ff24c500200000         jmp [8*rax + 0x2000]
        48ff07                 inc qword [rdi]
        c3                     ret");
    let code = [0xff, 0x24, 0xc5, 0, 0x20, 0, 0, 0x48, 0xff, 0x07, 0xc3];
    let table = [listing.lines[1], listing.lines[2]].map(u64::to_le_bytes).concat();
    let data_at = |address| (address == 0x2000).then_some(&table[..]);
    let (outline, pc) = (
        Outline::new(InstructionSet::X86_64, START, &code, &data_at),
        ElfAddress(listing.lines[2]),
    );
    for mut function in [outline.decode(), outline.decode_near(pc)] {
        assert_eq!(function.site(pc).blamed, Err(NoBlame::UnknownPath));
    }
}

#[test]
fn decoding_near_a_sample_knows_of_distant_jumps_to_it() {
    // nop × 100; inc qword [rdi]; nop × 100; jmp back to the instruction after the inc, or ret.
    let (pc, inc) = (ElfAddress(START + 103), [0x48, 0xff, 0x07]);
    let blamed = |last: &[u8]| {
        let code = [&[0x90; 100][..], &inc, &[0x90; 100], last].concat();
        let outline = Outline::new(InstructionSet::X86_64, START, &code, &|_| None);
        let site = outline.decode_near(pc).site(pc);
        let thread = Thread { registers: vec![(RDI, 0x4000)], stack: Vec::new() };
        site.blamed.map(|index| site.accesses[index].address.as_ref().unwrap().evaluate(&thread))
    };
    assert_eq!(blamed(&[0xc3]), Ok(Some(0x4000)));
    assert_eq!(blamed(&[0xeb, -102i8 as u8]), Err(NoBlame::UnknownPath));
}

#[test]
fn the_head_of_a_tight_loop_blames_only_a_fixed_address() {
    let mut fixed = x86("
        90                     nop
        488b4f08               mov rcx, [rdi + 8]
        48ffc8                 dec rax
        75f7                   jne #1
        c3                     ret");
    assert_eq!(fixed.blamed(1, &[(RDI, 0x4000)]), Ok((Some(0x4008), 8, Read)));
    let mut moving = x86("
        90                     nop
        488b0cc7               mov rcx, [rdi + 8*rax]
        48ffc8                 dec rax
        75f7                   jne #1
        c3                     ret");
    assert_eq!(moving.blamed(1, &[(RDI, 0x4000), (RAX, 2)]), Ok((None, 8, Read)));
}

#[test]
fn a_store_is_blamed_past_a_fence_but_not_past_a_division() {
    let mut code = x86("
        890f                   mov [rdi], ecx
        f048830c2400           lock or qword [rsp], 0
        48f7f1                 div rcx
        c3                     ret");
    assert_eq!(code.blamed(2, &[(RDI, 0x4000)]), Ok((Some(0x4000), 4, Write)));
    assert_eq!(code.blamed(3, &[(RDI, 0x4000)]), Err(NoBlame::NoAccess));
}

#[test]
fn a_string_instruction_answers_for_itself_alone() {
    let mut code = x86("
        48ff02                 inc qword [rdx]
        f348ab                 rep stosq
        c3                     ret");
    let registers = [(RDI, 0x4000), (RDX, 0x5000), (RCX, 9)];
    assert_eq!(code.outside_the_frame(1, &registers), [(Some(0x4000), 8, Write)]);
    assert_eq!(code.outside_the_frame(2, &registers), []);
}

#[test]
fn thread_locals_are_offsets_from_the_thread_pointer() {
    let mut code = x86("
        64ff0425f0ffffff       inc dword fs:[-16]
        c3                     ret");
    let access = &code.site(1).accesses[0];
    assert_eq!((access.thread_local, access.offset, &access.address), (true, -16, &None));
}

#[test]
fn polling_is_told_from_working() {
    let mut waiting = x86("
        8b07                   mov eax, [rdi]
        39f0                   cmp eax, esi
        75fa                   jne #0
        c3                     ret");
    assert!(waiting.site(1).spins && !waiting.site(3).spins);
    let mut summing = x86("
        480307                 add rax, [rdi]
        48ffce                 dec rsi
        75f8                   jne #0
        c3                     ret");
    assert!(!summing.site(1).spins);
    let mut walking = x86("
        90                     nop
        488b3f                 mov rdi, [rdi]
        4885ff                 test rdi, rdi
        75f8                   jne #1
        c3                     ret");
    assert!(!walking.site(2).spins);
    let mut bounded = x86("
        3937                   cmp [rdi], esi
        7404                   je #4
        ffc9                   dec ecx
        75f8                   jne #0
        c3                     ret");
    assert!(bounded.site(1).spins);
}

#[test]
fn aarch64_addressing_modes() {
    let mut code = arm("
        f9400c02               ldr x2, [x0, #24]
        3821c802               strb w2, [x0, w1, sxtw]
        3ce37800               ldr q0, [x0, x3, lsl #4]
        b85fc002               ldur w2, [x0, #-4]
        f8410402               ldr x2, [x0], #16
        b8008c02               str w2, [x0, #8]!
        a93e1002               stp x2, x4, [x0, #-32]
        4cdfa800               ld1 {v0.4s, v1.4s}, [x0], #32
        9940c002               ldapur w2, [x0, #12]
        f9400000               ldr x0, [x0]
        d65f03c0               ret");
    let registers = [(0, 0x4000), (1, 0xffff_ffff), (3, 2)];
    let expected = [
        (Some(0x4018), 8, Read),
        (Some(0x3fff), 1, Write),
        (Some(0x4020), 16, Read),
        (Some(0x3ffc), 4, Read),
        (Some(0x3ff0), 8, Read),
        (Some(0x4000), 4, Write),
        (Some(0x3fe0), 16, Write),
        (Some(0x3fe0), 32, Read),
        (Some(0x400c), 4, Read),
        (None, 8, Read),
    ];
    for (line, expected) in expected.into_iter().enumerate() {
        assert_eq!(code.blamed(line + 1, &registers), Ok(expected), "line {line}");
    }
}

#[test]
fn aarch64_addresses_are_rebuilt_from_their_parts() {
    let mut code = arm("
        10000800               adr x0, #0x100
        91010000               add x0, x0, #0x40
        937c7c41               sbfiz x1, x2, #4, #32
        8b010000               add x0, x0, x1
        f9400400               ldr x0, [x0, #8]
        d65f03c0               ret");
    assert_eq!(code.blamed(5, &[(1, 0x30), (2, 3)]), Ok((Some(BIAS + START + 0x178), 8, Read)));
    // adrp x0, one page on; ldr x0, [x0, #8]; ret
    let mut code = arm("b0000000 \n f9400400 \n d65f03c0");
    assert_eq!(code.blamed(2, &[]), Ok((Some(BIAS + 0x2008), 8, Read)));
}

#[test]
fn taking_a_lock_is_told_from_counting() {
    let mut on_x86 = x86("
        8607                   xchg byte [rdi], al
        f00fb10f               lock cmpxchg dword [rdi], ecx
        f00fc107               lock xadd dword [rdi], eax
        c3                     ret");
    let mut on_arm = arm("
        b8a08020               swpa w0, w0, [x1]
        88e0fc22               casal w0, w2, [x1]
        f8e00020               ldaddal x0, x0, [x1]
        d65f03c0               ret");
    for code in [&mut on_x86, &mut on_arm] {
        let sites = [1, 2, 3].map(|line| code.site(line));
        assert_eq!(
            sites.map(|site| site.accesses[site.blamed.unwrap()].swaps),
            [true, true, false]
        );
    }
}

#[test]
fn aarch64_outlined_atomics_answer_on_both_paths() {
    let mut code = arm("
        34000070               cbz w16, #3
        f8e00020               ldaddal x0, x0, [x1]
        d65f03c0               ret
        aa0003f0               mov x16, x0
        c85ffc20               ldaxr x0, [x1]
        8b100011               add x17, x0, x16
        c80ffc31               stlxr w15, x17, [x1]
        35ffffaf               cbnz w15, #4
        d65f03c0               ret");
    let registers = [(1, 0x4000)];
    assert_eq!(code.blamed(2, &registers), Ok((Some(0x4000), 8, Modify)));
    let both = [(Some(0x4000), 8, Read), (Some(0x4000), 8, Write)];
    assert_eq!(code.outside_the_frame(5, &registers), both);
    assert_eq!(code.blamed(8, &registers), Ok((Some(0x4000), 8, Write)));

    let mut code = arm("
        88e1fc22               casal w1, w2, [x1]
        4864fc06               caspal x4, x5, x6, x7, [x0]
        489ffc02               stlrh w2, [x0]
        d65f03c0               ret");
    assert_eq!(code.blamed(1, &[]), Ok((None, 4, Modify)));
    assert_eq!(code.blamed(2, &[(0, 0x4000)]), Ok((Some(0x4000), 16, Modify)));
    assert_eq!(code.blamed(3, &[(0, 0x4000)]), Ok((Some(0x4000), 2, Write)));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_bytes_decode_without_a_panic(
        code in prop::collection::vec(any::<u8>(), 0..96),
        start in prop_oneof![Just(START), Just(u64::MAX - 40)],
    ) {
        for architecture in [Architecture::X86_64, Architecture::Aarch64] {
            let outline = Outline::new(InstructionSet::of(architecture).unwrap(), start, &code, &|_| None);
            let mut function = outline.decode();
            for offset in 0..code.len() as u64 {
                let pc = ElfAddress(start.wrapping_add(offset));
                for site in [function.site(pc), outline.decode_near(pc).site(pc)] {
                    prop_assert!(site.blamed.map_or(true, |index| index < site.accesses.len()));
                }
            }
        }
    }
}
