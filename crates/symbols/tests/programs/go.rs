//! Stripped Go programs, against their own runtime's tracebacks.

use std::fs;

use hwtally_symbols::{
    ElfAddress, FileOffset, Object, RuntimeAddress, Unwinder, UserRegisters, WalkEnd,
};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::toolchain::*;

struct Architecture {
    name: &'static str,
    target: Target,
    /// The body of `registers`.
    assembly: &'static str,
    /// The bits of `sample_regs_user` for the stack pointer and the instruction pointer.
    mask: u64,
}

const ARCHITECTURES: [Architecture; 3] = [
    Architecture {
        name: "amd64",
        target: X86_64,
        assembly: "LEAQ 8(SP), AX; MOVQ AX, sp+0(FP); MOVQ 0(SP), AX; MOVQ AX, pc+8(FP)",
        mask: 1 << 7 | 1 << 8,
    },
    Architecture {
        name: "arm64",
        target: AARCH64,
        assembly: "MOVD RSP, R0; MOVD R0, sp+0(FP); MOVD R30, pc+8(FP)",
        mask: 1 << 31 | 1 << 32,
    },
    Architecture {
        name: "ppc64le",
        target: PPC64LE,
        assembly: "MOVD R1, sp+0(FP); MOVD LR, R3; MOVD R3, pc+8(FP)",
        mask: 1 << 1 | 1 << 32,
    },
];

fn build(architecture: &Architecture, flags: &str) -> Option<Toolchain> {
    let tools = Toolchain::new(architecture.target)?;
    if !needs("go", std::process::Command::new("go").arg("version").output().is_ok()) {
        return None;
    }
    let assembly = format!(
        "#include \"textflag.h\"\nTEXT ·registers(SB), NOSPLIT|NOFRAME, $0-16\n{}\nRET\n",
        architecture.assembly
    );
    fs::write(tools.path("registers.s"), assembly).unwrap();
    fs::write(tools.path("stack.go"), include_str!("../fixtures/stack.go")).unwrap();
    fs::write(tools.path("go.mod"), "module stack\ngo 1.18\n").unwrap();
    let name = architecture.name;
    tools.run(&format!(
        "env GOTOOLCHAIN=local GOPROXY=off GOARCH={name} go build -o program {flags}"
    ));
    Some(tools)
}

fn offset_of(object: &Object, address: u64) -> Option<FileOffset> {
    let code = object.segments().iter().find(|segment| segment.executable)?;
    Some(FileOffset(address.checked_sub(code.address.0)? + code.offset.0))
}

#[test]
fn stripped_stacks_have_the_runtimes_own_frames_and_lines() {
    for architecture in &ARCHITECTURES {
        let Some(tools) = build(architecture, "") else { continue };
        tools.tool("strip program");
        let object = tools.open("program");
        let output = String::from_utf8(tools.run_program().stderr).unwrap();
        let mut lines = output.lines();
        let mut numbers = || -> Vec<u64> {
            lines.next().unwrap().split_whitespace().map(|word| word.parse().unwrap()).collect()
        };
        let (values, words) = (numbers(), numbers());
        let stack: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();

        let mut addresses = Vec::new();
        let end = Unwinder::new(object.architecture()).unwrap().unwind(
            UserRegisters { mask: architecture.mask, values: &values },
            &stack,
            |RuntimeAddress(address)| Some((&object, offset_of(&object, address)?)),
            &mut addresses,
        );
        assert_eq!(end, WalkEnd::Complete, "{}", architecture.name);
        assert_eq!(name_at(&object, addresses[0].0).unwrap(), "main.capture");
        let frames =
            addresses[1..].iter().flat_map(|address| object.frames_at(ElfAddress(address.0)));
        let found = frames.map(|frame| {
            let source = frame.source.unwrap();
            format!("{} {} {}", frame.function.unwrap(), source.file, source.line)
        });
        let expected: Vec<_> = lines.collect();
        assert_eq!(Vec::from_iter(found), expected, "{}", architecture.name);
        assert!(expected.len() > addresses.len(), "nothing was inlined: {expected:?}");
    }
}

#[test]
fn every_way_of_linking_gives_the_names_and_inlining_of_the_unstripped_program() {
    let external = "-buildmode=pie -ldflags=-linkmode=external";
    for flags in ["", "-buildmode=pie", external] {
        let Some(tools) = build(&ARCHITECTURES[0], flags) else { return };
        tools.tool("strip program -o stripped");
        let (whole, stripped) = (tools.open("program"), tools.open("stripped"));
        let holder = whole.symbols().named("main.holder").unwrap();
        assert_eq!(address_of(&stripped, "main.holder"), holder.start, "{flags}");
        let depths =
            (holder.start.0..holder.start.0 + holder.size).map(ElfAddress).map(|address| {
                assert_eq!(stripped.frames_at(address), whole.frames_at(address), "{flags}");
                stripped.frames_at(address).len()
            });
        assert_eq!(depths.max(), Some(3));
    }
}

#[test]
fn damage_to_the_table_never_causes_a_panic() {
    let Some(tools) = build(&ARCHITECTURES[0], "") else { return };
    tools.tool("strip program");
    let bytes = fs::read(tools.path("program")).unwrap();
    let listing = tools.tool("objdump -h -j .gopclntab program");
    let fields: Vec<_> =
        listing.lines().find(|it| it.contains("pclntab")).unwrap().split_whitespace().collect();
    let (size, start) = (hex(fields[2]) as usize, hex(fields[5]) as usize);
    let intact = tools.open("program");
    let addresses =
        Vec::from_iter(intact.symbols().iter().step_by(16).map(|it| it.start.0 + it.size / 2));
    let config = Config {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let in_header = prop::collection::vec((0..72usize, any::<u8>()), 0..2);
    let damage = (in_header, 72..size, 3..99usize, prop_oneof![Just(0xffu8), any::<u8>()]);
    let outcome = TestRunner::new(config).run(&damage, |(in_header, from, step, byte)| {
        let mut bytes = bytes.clone();
        for (at, byte) in (from..size).step_by(step).map(|at| (at, byte)).chain(in_header) {
            bytes[start + at] = byte;
        }
        let object = Object::from_bytes(&nowhere(), bytes).unwrap();
        for &address in &addresses {
            name_at(&object, address);
            object.frames_at(ElfAddress(address));
            object.link_register_is_caller(ElfAddress(address));
        }
        Ok(())
    });
    outcome.unwrap();
}
