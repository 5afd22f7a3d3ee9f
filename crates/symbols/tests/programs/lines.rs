//! Source lines and inline frames.

use hwtally_symbols::{ElfAddress, Object, demangle};

use crate::toolchain::*;

/// Compares every byte of `function` with what addr2line says of the file `reference`.
pub(crate) fn assert_agrees_with_addr2line(
    tools: &Toolchain,
    object: &Object,
    reference: &str,
    function: &str,
) {
    let symbol = object.symbols().named(function).unwrap();
    let addresses = symbol.start.0..symbol.start.0 + symbol.size;
    let list: Vec<_> = addresses.clone().map(|address| format!("{address:x}")).collect();
    let answers = tools.tool(&format!("addr2line -aifse {reference} {}", list.join(" ")));
    let mut deepest = 0;
    for (address, answer) in addresses.map(ElfAddress).zip(answers.split("0x0000").skip(1)) {
        let without_discriminators =
            answer.lines().skip(1).map(|line| line.split(" (").next().unwrap());
        let frames = object.frames_at(address);
        let found = frames.iter().flat_map(|frame| {
            let source = frame.source.unwrap();
            let line = if source.line == 0 { "?".to_owned() } else { source.line.to_string() };
            [
                frame.function.as_ref().unwrap().to_string(),
                format!("{}:{line}", source.file.rsplit('/').next().unwrap()),
            ]
        });
        assert_eq!(Vec::from_iter(found), Vec::from_iter(without_discriminators), "{address:?}");
        assert_eq!(object.source_line(address), frames[0].source);
        deepest = deepest.max(frames.len());
    }
    assert!(deepest >= 2, "nothing was inlined into {function}");
}

#[test]
fn c_frames_agree_with_addr2line() {
    let builds = [
        (X86_64, "-O2 -gdwarf-5"),
        (X86_64, "-O0 -gdwarf-4 -gz"),
        (X86_64, "-O2 -gdwarf-3 -ffunction-sections -Wl,--gc-sections"),
        (AARCH64, "-O2 -g"),
        (PPC64LE, "-O2 -g"),
    ];
    for (target, flags) in builds {
        let Some(tools) = Toolchain::new(target) else { continue };
        let object = tools.build("names.c", flags);
        assert_agrees_with_addr2line(&tools, &object, "program", "main");
        let source = object.source_line(address_of(&object, "main")).unwrap();
        assert_eq!(
            std::fs::canonicalize(source.file).unwrap(),
            tools.path("names.c").canonicalize().unwrap()
        );
    }
}

#[test]
fn units_are_found_without_an_address_index() {
    let Some(tools) = Toolchain::new(X86_64) else { return };
    tools.build("names.c", "-O2 -g");
    tools.tool("objcopy --remove-section .debug_aranges program bare");
    assert_agrees_with_addr2line(&tools, &tools.open("bare"), "program", "main");
}

#[test]
fn zstd_sections_are_read() {
    let Some(tools) = Toolchain::new(X86_64) else { return };
    if needs("binutils with zstd", tools.tool("objcopy --help").contains("zstd")) {
        tools.build("names.c", "-O2 -g");
        tools.tool("objcopy --compress-debug-sections=zstd program small");
        assert_agrees_with_addr2line(&tools, &tools.open("small"), "program", "main");
    }
}

#[test]
fn split_dwarf_reads_as_whole_dwarf_does() {
    let Some(tools) = Toolchain::new(X86_64).filter(|_| needs_program("dwp")) else { return };
    tools.build("data.c", "-O2 -g");
    tools.run("mv program whole");
    let assert_is_whole = || {
        let object = tools.open("program");
        assert_agrees_with_addr2line(&tools, &object, "whole", "touch_inlined");
        assert_eq!(object.data_at(address_of(&object, "stats")).unwrap().path, "stats.rx");
        assert_eq!(object.missing_dwo_files().count(), 0);
    };
    for version in [5, 4] {
        tools.build("data.c", &format!("-O2 -gdwarf-{version} -gsplit-dwarf"));
        assert_is_whole();
    }
    // GNU dwp packs only DWARF 4. rustc's packages stand for DWARF 5.
    tools.run("dwp program-data.dwo -o program.dwp");
    tools.run("rm program-data.dwo");
    assert_is_whole();
}

#[test]
fn the_dwo_of_another_build_is_not_used_and_lines_remain() {
    let Some(tools) = Toolchain::new(X86_64) else { return };
    tools.build("names.c", "-O2 -g -gsplit-dwarf");
    tools.run("mv program old");
    tools.build("names.c", "-O2 -g -gsplit-dwarf -Dinner=other");
    let old = tools.open("old");
    let frames = old.frames_at(address_of(&old, "main"));
    assert!(matches!(&frames[..], [only] if only.function.is_none() && only.source.is_some()));
    assert!(old.missing_dwo_files().next().unwrap().ends_with("program-names.dwo"));
}

#[test]
fn rusts_split_debuginfo_has_inline_frames() {
    let Some(tools) = Toolchain::new(X86_64) else { return };
    let functions = |flags: &str| {
        let object = tools.build("data.rs", &format!("-O -g -Csplit-debuginfo={flags}"));
        let symbol = object.symbols().named("touch_rows").unwrap();
        let frames =
            (0..symbol.size).flat_map(|at| object.frames_at(ElfAddress(symbol.start.0 + at)));
        Vec::from_iter(frames.map(|frame| demangle(&frame.function.unwrap()).into_owned()))
    };
    let whole = functions("off");
    assert_eq!(
        [functions("unpacked"), functions("packed -Cdwarf-version=5")],
        [whole.clone(), whole]
    );
}

#[test]
fn rust_frames_agree_with_addr2line() {
    let Some(tools) = Toolchain::new(X86_64) else { return };
    let object = tools.build("data.rs", "-O -g");
    assert_agrees_with_addr2line(&tools, &object, "program", "touch_rows");
}
