//! Compiles one access to each register, disassembles it, and compares it with the manual.
//!
//! For AArch64 the disassembler knows the registers by name, so it vouches for the encodings. For
//! AArch32 it prints operands, which are compared with the table below.

#![allow(clippy::unwrap_used, reason = "these helpers are part of the tests")]

use std::collections::HashMap;
use std::fmt::Write;
use std::path::Path;
use std::process::{Command, Stdio};

/// This build of binutils reads 32-bit Arm code too.
const OBJDUMP: &str = "aarch64-linux-gnu-objdump";

struct Row {
    /// The register as the driver spells it.
    register: String,
    a64_name: String,
    /// The operands of MRC and MCR, or of MRRC and MCRR, without the general registers.
    a32: Option<(&'static str, String)>,
    writable: bool,
}

fn manual() -> Vec<Row> {
    let word = |crm: u8, opc2: u8| Some(("mrc", format!("15, 0, cr13, cr{crm}, {{{opc2}}}")));
    let doubleword = |opc1: u8, crm: u8| Some(("mrrc", format!("15, {opc1}, cr{crm}")));
    let mut rows = Vec::new();
    let mut row = |register: &str, name: &str, a32, writable| {
        rows.push(Row { register: register.into(), a64_name: name.into(), a32, writable });
    };
    row("Amcr", "amcr_el0", word(2, 0), true);
    row("Amcfgr", "amcfgr_el0", word(2, 1), false);
    row("Amcgcr", "amcgcr_el0", word(2, 2), false);
    row("Amuserenr", "amuserenr_el0", word(2, 3), true);
    row("Amcntenclr(Group::Architected)", "amcntenclr0_el0", word(2, 4), true);
    row("Amcntenset(Group::Architected)", "amcntenset0_el0", word(2, 5), true);
    row("Amcg1idr", "amcg1idr_el0", None, false);
    row("Amcntenclr(Group::Auxiliary)", "amcntenclr1_el0", word(3, 0), true);
    row("Amcntenset(Group::Auxiliary)", "amcntenset1_el0", word(3, 1), true);
    for n in 0..4 {
        let of = |kind| format!("{kind}(Counter::new(Group::Architected, {n}).unwrap())");
        row(&of("Amevcntr"), &format!("amevcntr0{n}_el0"), doubleword(n, 0), true);
        row(&of("Amevtyper"), &format!("amevtyper0{n}_el0"), word(6, n), false);
        if n != 1 {
            row(&of("Amevcntvoff"), &format!("amevcntvoff0{n}_el2"), None, true);
        }
    }
    for n in 0..16 {
        let of = |kind| format!("{kind}(Counter::new(Group::Auxiliary, {n}).unwrap())");
        row(&of("Amevcntr"), &format!("amevcntr1{n}_el0"), doubleword(n % 8, 4 + n / 8), true);
        row(&of("Amevtyper"), &format!("amevtyper1{n}_el0"), word(14 + n / 8, n % 8), true);
        row(&of("Amevcntvoff"), &format!("amevcntvoff1{n}_el2"), None, true);
    }
    rows
}

/// The driver's own source for the registers, with one exported function for each access.
fn probe_source() -> String {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut source = String::from("#![no_std]\n");
    for file in ["counter.rs", "register.rs", "hardware/mod.rs"] {
        let name = file.split(['.', '/']).next().unwrap();
        writeln!(source, "#[path = {:?}] mod {name}; pub use {name}::*;", src.join(file)).unwrap();
    }
    let mut export = |name: &str, body: &str| {
        let head = format!("pub fn {name}(core: &mut Hardware, value: u64) -> u64");
        writeln!(source, "#[unsafe(no_mangle)] {head} {{ {body} }}").unwrap();
    };
    for name in ["pfr0", "midr", "cntfrq", "cntpct"] {
        export(name, &format!("core.{name}().into()"));
    }
    // The distinct results keep the compiler from merging functions that access nothing.
    for (index, Row { register, a64_name, .. }) in manual().iter().enumerate() {
        let register = format!("const {{ Register::{register} }}");
        export(&format!("read_{a64_name}"), &format!("core.read({register}) ^ {index}"));
        export(&format!("write_{a64_name}"), &format!("core.write({register}, value); !{index}"));
    }
    source
}

/// Each function's system register accesses, or `None` if the tools are missing.
fn disassemble(target: &str) -> Option<HashMap<String, Vec<String>>> {
    let library =
        Command::new("rustc").args(["--print=target-libdir", "--target", target]).output();
    let library = library.map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned());
    let objdump = Command::new(OBJDUMP).arg("--version").stdout(Stdio::null()).status();
    if !(library.is_ok_and(|path| Path::new(&path).exists()) && objdump.is_ok()) {
        assert!(std::env::var_os("CI").is_none(), "CI must provide {OBJDUMP} and {target}");
        eprintln!("skipped: needs {OBJDUMP} and the Rust target {target}");
        return None;
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("amu-{target}"));
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join("probe.rs"), probe_source()).unwrap();
    let run = |program: &str, args: &str| {
        let output = Command::new(program).args(args.split(' ')).current_dir(&folder).output();
        let output = output.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let flags = "--edition=2024 --crate-type=lib --emit=obj -O -Awarnings";
    // Inlining leaves each function with just the instruction that its register selects.
    let inline = "-Cllvm-args=-inlinehint-threshold=100000";
    run("rustc", &format!("probe.rs {flags} {inline} --target={target}"));
    Some(accesses(&run(OBJDUMP, "--disassemble --no-show-raw-insn probe.o")))
}

fn accesses(listing: &str) -> HashMap<String, Vec<String>> {
    let is_general = |operand: &str| {
        let number = operand.strip_prefix(['r', 'x']).and_then(|rest| rest.parse::<u8>().ok());
        number.is_some() || ["ip", "lr"].contains(&operand)
    };
    let access = |line: &str| {
        let [_, mnemonic, operands, ..] = line.split('\t').collect::<Vec<_>>()[..] else {
            return None;
        };
        let operands: Vec<_> = operands.split(", ").filter(|text| !is_general(text)).collect();
        let is_access = ["mrs", "msr", "mrc", "mcr", "mrrc", "mcrr"].contains(&mnemonic);
        is_access.then(|| format!("{mnemonic} {}", operands.join(", ")))
    };
    let function = |text: &str| {
        let (name, body) = text.split_once('<')?.1.split_once(">:")?;
        Some((name.to_owned(), body.lines().filter_map(access).collect()))
    };
    listing.split("\n\n").filter_map(function).collect()
}

#[test]
fn the_table_covers_every_register() {
    assert_eq!(manual().len(), hwtally_amu::Register::all().count());
}

#[test]
fn aarch64_instructions_name_the_right_registers() {
    let Some(code) = disassemble("aarch64-unknown-none-softfloat") else { return };
    assert_eq!(code["pfr0"], ["mrs id_aa64pfr0_el1"]);
    assert_eq!(code["midr"], ["mrs midr_el1"]);
    assert_eq!(code["cntfrq"], ["mrs cntfrq_el0"]);
    assert_eq!(code["cntpct"], ["mrs cntpct_el0"]);
    for Row { a64_name: name, writable, .. } in manual() {
        assert_eq!(code[&format!("read_{name}")], [format!("mrs {name}")]);
        let write = Vec::from_iter(writable.then(|| format!("msr {name}")));
        assert_eq!(code[&format!("write_{name}")], write);
    }
}

#[test]
fn aarch32_instructions_have_the_right_operands() {
    let Some(code) = disassemble("armv7a-none-eabi") else { return };
    assert_eq!(code["pfr0"], ["mrc 15, 0, cr0, cr1, {0}"]);
    assert_eq!(code["midr"], ["mrc 15, 0, cr0, cr0, {0}"]);
    assert_eq!(code["cntfrq"], ["mrc 15, 0, cr14, cr0, {0}"]);
    assert_eq!(code["cntpct"], ["mrrc 15, 0, cr14"]);
    for Row { a64_name: name, a32, writable, .. } in manual() {
        let read = a32.as_ref().map(|(mnemonic, operands)| format!("{mnemonic} {operands}"));
        let write = a32.filter(|_| writable).map(|(mnemonic, operands)| {
            format!("{} {operands}", if mnemonic == "mrc" { "mcr" } else { "mcrr" })
        });
        assert_eq!(code[&format!("read_{name}")], Vec::from_iter(read), "{name}");
        assert_eq!(code[&format!("write_{name}")], Vec::from_iter(write), "{name}");
    }
}
