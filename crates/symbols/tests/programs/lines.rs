//! Source lines and inline frames.

use hwtally_symbols::{ElfAddress, Object};

use crate::workshop::*;

/// Compares every byte of `function` with what addr2line says of the file `reference`.
pub(crate) fn assert_agrees_with_addr2line(
    workshop: &Workshop,
    object: &Object,
    reference: &str,
    function: &str,
) {
    let symbol = object.symbols().named(function).unwrap();
    let addresses = symbol.start.0..symbol.start.0 + symbol.size;
    let list: Vec<_> = addresses.clone().map(|address| format!("{address:x}")).collect();
    let answers = workshop.tool(&format!("addr2line -aifse {reference} {}", list.join(" ")));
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
        let Some(workshop) = Workshop::new(target) else { continue };
        let object = workshop.build("names.c", flags);
        assert_agrees_with_addr2line(&workshop, &object, "program", "main");
        let source = object.source_line(address_of(&object, "main")).unwrap();
        assert_eq!(
            std::fs::canonicalize(source.file).unwrap(),
            workshop.path("names.c").canonicalize().unwrap()
        );
    }
}

#[test]
fn units_are_found_without_an_address_index() {
    let Some(workshop) = Workshop::new(X86_64) else { return };
    workshop.build("names.c", "-O2 -g");
    workshop.tool("objcopy --remove-section .debug_aranges program bare");
    assert_agrees_with_addr2line(&workshop, &workshop.open("bare"), "program", "main");
}

#[test]
fn zstd_sections_are_read() {
    let Some(workshop) = Workshop::new(X86_64) else { return };
    if needs("binutils with zstd", workshop.tool("objcopy --help").contains("zstd")) {
        workshop.build("names.c", "-O2 -g");
        workshop.tool("objcopy --compress-debug-sections=zstd program small");
        assert_agrees_with_addr2line(&workshop, &workshop.open("small"), "program", "main");
    }
}

#[test]
fn split_dwarf_still_gives_lines() {
    let Some(workshop) = Workshop::new(X86_64) else { return };
    let object = workshop.build("names.c", "-O2 -g -gsplit-dwarf");
    let main = address_of(&object, "main");
    workshop.tool("gcc -O2 -g names.c -o whole");
    let expected = workshop.tool(&format!("addr2line -se whole {:x}", main.0));
    assert_eq!(format!("names.c:{}\n", object.source_line(main).unwrap().line), expected);
}

#[test]
fn rust_frames_agree_with_addr2line() {
    let Some(workshop) = Workshop::new(X86_64) else { return };
    let object = workshop.build("data.rs", "-O -g");
    assert_agrees_with_addr2line(&workshop, &object, "program", "touch_rows");
}
