//! Each line of a listing is an instruction's encoding, then its text.

use super::Motion::{AcrossRows, Chain, Fixed, Irregular, Steps, Strides};
use super::*;
use crate::Architecture::{self, Aarch64, X86_64};

/// The motion of each access, in order. The code starts at address 0.
fn motions(architecture: Architecture, listing: &str) -> Vec<Motion> {
    let (mut code, mut starts) = (Vec::new(), Vec::new());
    for hex in listing.lines().filter_map(|line| line.split_whitespace().next()) {
        starts.push(ElfAddress(code.len() as u64));
        let bytes =
            (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap());
        if architecture == Aarch64 { code.extend(bytes.rev()) } else { code.extend(bytes) }
    }
    let mut function = Function::decode(architecture, ElfAddress(0), &code).unwrap();
    starts.into_iter().filter_map(|pc| Some(function.movement(pc, 64)?.motion)).collect()
}

fn link(at: u64) -> Motion {
    Chain { link: Some(ElfAddress(at)) }
}

fn dense(bytes: u64) -> Motion {
    Steps { stride: bytes, used: bytes }
}

#[test]
fn every_access_to_a_list_node_leads_to_the_load_of_the_link() {
    let x86 = "48034778 add rax, [rdi + 120]
               488b3f   mov rdi, [rdi]
               4885ff   test rdi, rdi
               75f4     jne 0";
    let arm = "f9403c02 ldr x2, [x0, #120]
               8b020021 add x1, x1, x2
               f9400000 ldr x0, [x0]
               b5ffffa0 cbnz x0, 0";
    assert_eq!(motions(X86_64, x86), [link(4); 2]);
    assert_eq!(motions(Aarch64, arm), [link(8); 2]);
}

#[test]
fn a_row_is_sequential_and_a_column_has_a_stride_in_a_register() {
    let x86 = "f20f1000 movsd xmm0, [rax]
               f20f5902 mulsd xmm0, [rdx]
               4883c008 add rax, 8
               4801ca   add rdx, rcx
               4839f0   cmp rax, rsi
               75ec     jne 0";
    let arm = "fc408401 ldr d1, [x0], #8
               fd400022 ldr d2, [x1]
               8b030021 add x1, x1, x3
               1f420020 fmadd d0, d1, d2, d0
               eb04001f cmp x0, x4
               54ffff61 b.ne 0";
    assert_eq!(motions(X86_64, x86), [dense(8), Strides]);
    assert_eq!(motions(Aarch64, arm), [dense(8), Strides]);
}

#[test]
fn unrolled_indexed_and_fixed_accesses_are_told_apart() {
    let x86 = "480307         add rax, [rdi]
               480387c0000000 add rax, [rdi + 192]
               8b0c96         mov ecx, [rsi + rdx * 4]
               490304c8       add rax, [r8 + rcx * 8]
               4d8b0cd2       mov r9, [r10 + rdx * 8]
               4b030419       add rax, [r9 + r11]
               480303         add rax, [rbx]
               4881c780010000 add rdi, 384
               48ffc2         inc rdx
               75d8           jne 0";
    let arm = "1b031045 madd w5, w2, w3, w4
               fc65d801 ldr d1, [x0, w5, sxtw #3]
               b8677826 ldr w6, [x1, x7, lsl #2]
               f8667928 ldr x8, [x9, x6, lsl #3]
               f867796a ldr x10, [x11, x7, lsl #3]
               fc6c6942 ldr d2, [x10, x12]
               f94001cd ldr x13, [x14]
               11000442 add w2, w2, #1
               910004e7 add x7, x7, #1
               b5fffee8 cbnz x8, 0";
    let (field, rest) =
        (Steps { stride: 192, used: 8 }, [dense(4), Irregular, dense(8), AcrossRows, Fixed]);
    assert_eq!(motions(X86_64, x86), [&[field; 2], &rest[..]].concat());
    assert_eq!(motions(Aarch64, arm), [&[Strides], &rest[..]].concat());
}

#[test]
fn a_chain_is_followed_through_arithmetic_and_pairs() {
    let arm = "38401423 ldrb w3, [x1], #1
               4a000063 eor w3, w3, w0
               92401c63 and x3, x3, #0xff
               b8637843 ldr w3, [x2, x3, lsl #2]
               4a402060 eor w0, w3, w0, lsr #8
               a94018c5 ldp x5, x6, [x6]
               b5ffff46 cbnz x6, 0";
    assert_eq!(motions(Aarch64, arm), [dense(1), link(12), link(20)]);
}
