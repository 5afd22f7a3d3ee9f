//! Unwinding stacks that a program sampled from itself, natively and under emulation.

use std::ops::Range;
use std::path::Path;

use hwtally_symbols::{FileOffset, Object, RuntimeAddress, Unwinder, UserRegisters, WalkEnd};

use crate::toolchain::*;

const SAMPLES: usize = 500;
const REGISTERS: usize = 40;
const STACK: usize = 32768;
/// The fixture's own functions, each called by the next.
const CHAIN: [&str; 6] = ["leaf", "realigned", "compare", "search", "work", "main"];

struct Sample {
    registers: Vec<u64>,
    stack: Vec<u8>,
}

struct Process {
    mappings: Vec<(Range<u64>, u64, Object)>,
    samples: Vec<Sample>,
    unwinder: Unwinder,
}

impl Process {
    fn run(target: Target, flags: &str) -> Option<(Toolchain, Self)> {
        let tools = Toolchain::new(target)?;
        let program = tools.build("stacks.c", flags);
        let output = tools.run_program();
        let sample = |bytes: &[u8]| {
            let (words, stack) = bytes.split_at((REGISTERS + 1) * 8);
            let mut registers: Vec<_> =
                words.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
            Sample { stack: stack[..registers.pop().unwrap() as usize].to_vec(), registers }
        };
        let samples: Vec<_> =
            output.stdout.chunks((REGISTERS + 1) * 8 + STACK).map(sample).collect();
        assert_eq!(samples.len(), SAMPLES);
        let mapping = |line: &str| {
            let words: Vec<_> = line.split_whitespace().collect();
            let (start, end) = words[0].split_once('-')?;
            let object = Object::open(&nowhere(), Path::new(words.get(5)?), None).ok()?;
            Some((hex(start)..hex(end), hex(words[2]), object))
        };
        let mappings =
            String::from_utf8(output.stderr).unwrap().lines().filter_map(mapping).collect();
        Some((
            tools,
            Self { mappings, samples, unwinder: Unwinder::new(program.architecture()).unwrap() },
        ))
    }

    fn unwind(&mut self, sample: usize, stack_limit: usize) -> (Vec<RuntimeAddress>, WalkEnd) {
        let Sample { registers, stack } = &self.samples[sample];
        let registers = UserRegisters { mask: (1 << REGISTERS) - 1, values: registers };
        let (stack, mut frames) = (&stack[..stack.len().min(stack_limit)], Vec::new());
        let end = self.unwinder.unwind(
            registers,
            stack,
            |address| locate(&self.mappings, address),
            &mut frames,
        );
        (frames, end)
    }

    fn own_functions(&self, frames: &[RuntimeAddress]) -> Vec<String> {
        let name = |&address| {
            let (object, offset) = locate(&self.mappings, address)?;
            name_at(object, object.elf_address(offset)?.0)
        };
        frames.iter().filter_map(name).filter(|name| CHAIN.contains(&name.as_str())).collect()
    }
}

fn locate(
    mappings: &[(Range<u64>, u64, Object)],
    address: RuntimeAddress,
) -> Option<(&Object, FileOffset)> {
    let (range, offset, object) = mappings.iter().find(|(range, ..)| range.contains(&address.0))?;
    Some((object, FileOffset(address.0 - range.start + offset)))
}

fn assert_every_stack_is_whole(target: Target, flags: &str) {
    let Some((_tools, mut process)) = Process::run(target, flags) else { return };
    let mut deepest = 0;
    for sample in 0..SAMPLES {
        let (frames, end) = process.unwind(sample, STACK);
        let names = process.own_functions(&frames);
        let context = format!("{target:?} {flags}: {end:?} {names:?} {frames:?}");
        assert!(names.len() >= 2 && names == CHAIN[CHAIN.len() - names.len()..], "{context}");
        assert_eq!(end, WalkEnd::Complete, "{context}");
        deepest = deepest.max(names.len());
    }
    // Lazy binding takes up all the samples.
    assert!(deepest >= CHAIN.len() - 1 || flags.contains("-DUNBOUND"));
}

#[test]
fn x86_64_stacks_are_whole() {
    for flags in ["-O2", "-O0 -no-pie", "-O2 -static", "-O2 -g -fno-asynchronous-unwind-tables"] {
        assert_every_stack_is_whole(X86_64, flags);
    }
}

/// Of the samples that are in `leaf`, the share whose own functions are all found from the stack
/// pointer and the program counter alone. None may get a caller that it does not have.
fn share_found_without_registers(target: Target, flags: &str, [sp, pc]: [usize; 2]) -> Option<f64> {
    let (_tools, mut process) = Process::run(target, flags)?;
    let (mut in_leaf, mut found) = (0, 0);
    for sample in 0..SAMPLES {
        let whole = process.unwind(sample, STACK).0;
        let Sample { registers, stack } = &process.samples[sample];
        let values = &[registers[sp], registers[pc]];
        let (registers, mut frames) = (UserRegisters { mask: 1 << sp | 1 << pc, values }, vec![]);
        let locate = |address| locate(&process.mappings, address);
        process.unwinder.unwind(registers, stack, locate, &mut frames);
        let [whole, names] = [whole, frames].map(|frames| process.own_functions(&frames));
        let mut callers = whole.iter();
        assert!(names.iter().all(|name| callers.any(|it| it == name)), "{names:?} {whole:?}");
        in_leaf += u32::from(whole == CHAIN);
        found += u32::from(whole == CHAIN && names == CHAIN);
    }
    Some(f64::from(found) / f64::from(in_leaf))
}

#[test]
fn a_blocked_threads_frame_pointer_is_found_on_its_stack() {
    for (target, flags, registers) in [
        (X86_64, "-O0", [7, 8]),
        (X86_64, "-O2", [7, 8]),
        (X86_64, "-O2 -fno-omit-frame-pointer", [7, 8]),
        (AARCH64, "-O2 -static -mbranch-protection=standard", [31, 32]),
    ] {
        let share = share_found_without_registers(target, flags, registers);
        assert!(share.is_none_or(|share| share > 0.9), "{target:?} {flags}: {share:?}");
    }
}

#[test]
fn signal_frames_are_crossed() {
    assert_every_stack_is_whole(X86_64, "-O2 -DIN_HANDLER");
}

#[test]
fn signal_trampolines_with_no_rules_are_crossed() {
    assert_every_stack_is_whole(X86_64, "-O2 -DIN_HANDLER -DBARE_TRAMPOLINE");
    assert_every_stack_is_whole(AARCH64, "-O2 -static -DIN_HANDLER -DBARE_TRAMPOLINE");
}

#[test]
fn a_handler_on_its_own_stack_is_not_taken_for_a_short_copy() {
    let Some((_tools, mut process)) = Process::run(X86_64, "-O2 -DIN_HANDLER -DOWN_STACK") else {
        return;
    };
    let (frames, end) = process.unwind(0, STACK);
    assert_eq!(
        (process.own_functions(&frames).last().unwrap().as_str(), end),
        ("work", WalkEnd::OtherStack)
    );
}

#[test]
fn every_instruction_of_every_linkers_stubs_has_its_caller() {
    for linker in ["bfd -Wl,--no-ld-generated-unwind-info", "gold", "lld", "mold"] {
        if needs_program(&format!("ld.{}", linker.split(' ').next().unwrap())) {
            assert_every_stack_is_whole(
                X86_64,
                &format!("-O2 -DUNBOUND -Wl,-z,lazy -fuse-ld={linker}"),
            );
        }
    }
}

#[test]
fn aarch64_stacks_are_whole() {
    for flags in ["-O2 -static -fomit-frame-pointer", "-O0 -static -mbranch-protection=standard"] {
        assert_every_stack_is_whole(AARCH64, flags);
    }
}

#[test]
fn ppc64le_stacks_are_whole() {
    for flags in ["-O2 -static", "-O0 -static"] {
        assert_every_stack_is_whole(PPC64LE, flags);
    }
}

#[test]
fn a_short_copy_gives_the_start_of_the_stack_and_says_so() {
    let Some((_tools, mut process)) = Process::run(X86_64, "-O2") else { return };
    for sample in 0..SAMPLES {
        let (whole, (part, end)) = (process.unwind(sample, STACK).0, process.unwind(sample, 16));
        assert!(!part.is_empty() && part.len() < whole.len() && whole.starts_with(&part));
        assert_eq!(end, WalkEnd::StackTruncated);
    }
}

#[test]
fn frame_pointers_bridge_code_without_rules_but_are_not_trusted_alone() {
    let flags = "-O0 -fno-asynchronous-unwind-tables -fno-unwind-tables";
    for (target, linking) in [(X86_64, ""), (AARCH64, "-static"), (PPC64LE, "-static")] {
        let Some((_tools, mut process)) = Process::run(target, &format!("{flags} {linking}"))
        else {
            continue;
        };
        let reaches_main = |&sample: &usize| {
            let frames = process.unwind(sample, STACK).0;
            process.own_functions(&frames).ends_with(&["work".into(), "main".into()])
        };
        // A function that is sampled before it has set up its frame hides its caller.
        assert!((0..SAMPLES).filter(reaches_main).count() > SAMPLES / 4, "{target:?}");
        process.mappings.clear();
        let (frames, end) = process.unwind(0, STACK);
        assert_eq!((frames.len(), end), (1, WalkEnd::NoUnwindInfo));
    }
}

#[test]
fn the_right_entry_of_a_power_callchain_is_kept() {
    let Some((_tools, mut process)) = Process::run(PPC64LE, "-O2 -static") else { return };
    let mut decided = 0;
    for sample in 0..SAMPLES {
        let frames = process.unwind(sample, STACK).0;
        let Sample { registers, stack } = &process.samples[sample];
        let read = |address: u64| {
            u64::from_le_bytes(*stack[(address - registers[1]) as usize..].first_chunk().unwrap())
        };
        let (link, slot) = (registers[36], read(read(registers[1]) + 16));
        let (object, offset) = locate(&process.mappings, frames[0]).unwrap();
        match object.link_register_is_caller(object.elf_address(offset).unwrap()) {
            Some(is_link) => {
                assert_eq!(frames[1].0 + 1, if is_link { link } else { slot });
                decided += 1;
            }
            None => assert_eq!(frames[2].0 + 1, slot),
        }
    }
    assert!(decided > 0);
}

#[test]
fn the_link_register_is_the_caller_of_an_arm_leaf_only() {
    let Some(tools) = Toolchain::new(AARCH64) else { return };
    let object = tools.build("stacks.c", "-O2");
    let in_middle_of = |name| {
        let symbol = object.symbols().named(name).unwrap();
        object.link_register_is_caller((symbol.start.0 + symbol.size / 8 * 4).into())
    };
    assert_eq!(
        ["leaf", "qsort@plt", "search"].map(in_middle_of),
        [Some(true), Some(true), Some(false)]
    );
}
