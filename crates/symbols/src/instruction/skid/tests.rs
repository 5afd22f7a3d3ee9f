//! Listings give each instruction's encoding, then its text; `#n` is the listing's line `n`.

use super::super::InstructionSet::{self, Aarch64, X86_64};
use super::*;

/// Each pair is the line that a sample lands on, and the line to blame.
#[track_caller]
fn check(set: InstructionSet, listing: &str, expected: &[(usize, usize)]) {
    let (mut code, mut lines) = (Vec::new(), Vec::new());
    for hex in listing.lines().filter_map(|line| line.split_whitespace().next()) {
        lines.push(ElfAddress(code.len() as u64));
        let pairs = (0..hex.len()).step_by(2);
        let bytes = pairs.map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap());
        match set {
            Aarch64 => code.extend(bytes.rev()),
            X86_64 => code.extend(bytes),
        }
    }
    let outline = Outline::new(set, 0, &code, &|_| None);
    let mut function = outline.decode();
    for &(landed, blamed) in expected {
        assert_eq!(outline.blamed(lines[landed]), lines[blamed], "a sample on line {landed}");
        let (site, insn) = (function.site(lines[landed]), outline.insn(blamed).unwrap());
        if let (Ok(access), false) = (site.blamed, insn.timing == Timing::Fence) {
            assert_eq!(site.accesses[access].instruction, lines[blamed], "line {landed}'s access");
        }
    }
}

#[test]
fn a_division_takes_the_samples_of_the_quick_instructions_after_it() {
    let listing = "
        31d2           xor %edx,%edx
        48f7f6         div %rsi
        4889d0         mov %rdx,%rax
        4883c001       add $0x1,%rax
        83048701       addl $0x1,(%rdi,%rax,4)
        4883c101       add $0x1,%rcx
        c3             ret";
    check(X86_64, listing, &[(0, 0), (1, 0), (2, 1), (3, 1), (4, 1), (5, 4), (6, 4)]);
}

#[test]
fn the_top_of_a_loop_follows_its_fused_branch() {
    let listing = "
        b909000000     mov $0x9,%ecx
        90             nop
        48f7d0         not %rax
        48f7f6         div %rsi
        83e901         sub $0x1,%ecx
        75f5           jne 0x6
        c3             ret";
    check(X86_64, listing, &[(2, 3), (6, 3)]);
}

#[test]
fn a_fused_comparison_is_blamed_for_its_load() {
    let listing = "
        4883c708       add $0x8,%rdi
        483937         cmp %rsi,(%rdi)
        75f7           jne 0x0
        c3             ret";
    check(X86_64, listing, &[(0, 1), (2, 1), (3, 1)]);
}

#[test]
fn a_return_address_blames_the_call_and_nothing_before_it() {
    let listing = "
        48f7f6         div %rsi
        ffd3           call *%rbx
        4883c001       add $0x1,%rax
        4883c001       add $0x1,%rax
        0f05           syscall
        c3             ret";
    check(X86_64, listing, &[(2, 1), (3, 2), (5, 4)]);
}

#[test]
fn of_paths_that_join_the_slow_one_is_blamed() {
    let listing = "
        85c0           test %eax,%eax
        7403           je 0x7
        48f7f6         div %rsi
        4883c001       add $0x1,%rax
        4883c001       add $0x1,%rax
        c3             ret";
    check(X86_64, listing, &[(3, 2), (4, 2)]);
}

#[test]
fn paths_that_are_equally_likely_leave_the_sample_where_it_is() {
    let listing = "
        85c0           test %eax,%eax
        7405           je 0x9
        48f7f6         div %rsi
        eb03           jmp 0xc
        48f7f7         div %rdi
        c3             ret";
    check(X86_64, listing, &[(5, 5)]);
}

#[test]
fn padding_that_never_runs_is_no_path() {
    let listing = "
        483937         cmp %rsi,(%rdi)
        7403           je 0x8
        c3             ret
        90             nop
        90             nop
        c3             ret";
    check(X86_64, listing, &[(5, 0)]);
}

#[test]
fn a_spill_does_not_hide_a_division_or_a_load() {
    let listing = "
        48f7f6         div %rsi
        4889442408     mov %rax,0x8(%rsp)
        488b07         mov (%rdi),%rax
        4889442408     mov %rax,0x8(%rsp)
        c3             ret";
    check(X86_64, listing, &[(2, 0), (4, 2)]);
}

#[test]
fn a_multiplication_is_blamed_only_for_the_sample_straight_after_it() {
    let listing = "
        488b07         mov (%rdi),%rax
        480fafd6       imul %rsi,%rdx
        4883c101       add $0x1,%rcx
        c3             ret";
    check(X86_64, listing, &[(2, 1), (3, 0)]);
}

#[test]
fn fences_and_string_instructions_are_blamed_for_their_own_waiting() {
    let listing = "
        488907         mov %rax,(%rdi)
        0faef0         mfence
        4883c101       add $0x1,%rcx
        f3a4           rep movsb %ds:(%rsi),%es:(%rdi)
        c3             ret";
    check(X86_64, listing, &[(2, 1), (3, 3), (4, 3)]);
}

#[test]
fn arm_code_is_judged_by_the_same_rules() {
    let listing = "
        f8408402       ldr x2, [x0], #8
        9b027c42       mul x2, x2, x2
        9ac10843       udiv x3, x2, x1
        f1000484       subs x4, x4, #0x1
        54ffff81       b.ne #0
        d5033bbf       dmb ish
        d65f03c0       ret";
    check(Aarch64, listing, &[(0, 2), (1, 0), (2, 1), (3, 2), (6, 5)]);
}

#[test]
fn a_walk_along_a_list_waits_for_its_link() {
    // add 0x78(%rdi),%rax; mov (%rdi),%rdi; test %rdi,%rdi; jne to the start; ret
    let mut code = [0x48, 0x03, 0x47, 0x78, 0x48, 0x8b, 0x3f, 0x48, 0x85, 0xff, 0x75, 0xf4, 0xc3];
    assert_eq!(Outline::new(X86_64, 0, &code, &|_| None).blamed(ElfAddress(4)), ElfAddress(4));
    // With mov (%rdi),%rsi there is no chain.
    code[6] = 0x37;
    assert_eq!(Outline::new(X86_64, 0, &code, &|_| None).blamed(ElfAddress(4)), ElfAddress(0));
}
