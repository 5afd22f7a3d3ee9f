//! Symbol tables, stubs and demangling.

use std::collections::BTreeSet;

use hwtally_symbols::{ElfAddress, FileOffset, RuntimeAddress, SymbolKind, demangle};

use crate::workshop::*;

/// Each symbol that nm gives a size is found by name, and covers its first and last byte.
fn assert_agrees_with_nm(workshop: &Workshop) {
    let object = workshop.open("program");
    let listing = workshop.tool("nm --print-size --defined-only program");
    let sized = listing
        .lines()
        .filter_map(|line| <[&str; 4]>::try_from(Vec::from_iter(line.split(' '))).ok());
    let mut checked = 0;
    for [start, size, _, name] in sized {
        let (start, size) = (hex(start), hex(size));
        assert_eq!(object.symbols().named(name).unwrap().start.0, start, "{name}");
        for address in [start, start + size - 1] {
            let found = object.symbol(object.symbol_at(ElfAddress(address)).unwrap());
            assert_eq!((found.start.0, found.size), (start, size), "{name}");
        }
        checked += 1;
    }
    assert!(checked >= 2, "{listing}");
    assert!(object.symbols().iter().all(|symbol| !symbol.name.starts_with('$')));
}

#[test]
fn symbols_agree_with_nm() {
    for (target, flags) in [(X86_64, "-pie"), (X86_64, "-no-pie"), (AARCH64, ""), (PPC64LE, "")] {
        let Some(workshop) = Workshop::new(target) else { continue };
        workshop.build("names.c", &format!("-O1 {flags}"));
        assert_agrees_with_nm(&workshop);
    }
}

#[test]
fn both_classes_and_byte_orders_are_read() {
    for (target, flags) in
        [(X86_64, "-m32"), (AARCH64, "-mbig-endian"), (AARCH64, "-mbig-endian -mabi=ilp32")]
    {
        let Some(workshop) = Workshop::new(target) else { continue };
        let source = "struct { int a, b; } pair;\nint get(void) { return pair.b; }\n";
        std::fs::write(workshop.path("bare.c"), source).unwrap();
        workshop.tool(&format!("gcc -g -shared -fPIC -nostdlib {flags} bare.c -o program"));
        assert_agrees_with_nm(&workshop);
        let object = workshop.open("program");
        assert_eq!(object.source_line(address_of(&object, "get")).unwrap().line, 2);
        assert_eq!(
            object.data_at(ElfAddress(address_of(&object, "pair").0 + 4)).unwrap().path,
            "pair.b"
        );
    }
}

#[test]
fn stubs_are_named_as_objdump_names_them() {
    let builds = [
        (X86_64, "-Wl,-z,lazy"),
        (X86_64, "-fcf-protection -Wl,-z,ibtplt,-z,now"),
        (AARCH64, ""),
        (AARCH64, "-no-pie -Wl,-z,force-bti,-z,pac-plt"),
        (PPC64LE, ""),
        (PPC64LE, "-mcpu=power10"),
    ];
    for (target, flags) in builds {
        let Some(workshop) = Workshop::new(target) else { continue };
        workshop.build("names.c", &format!("-O1 {flags}"));
        let listing = workshop.tool("objdump -d program");
        workshop.tool("strip program");
        let object = workshop.open("program");
        for function in ["getenv", "puts", "strchr"] {
            // POWER's linker leaves a symbol on each stub, until it is stripped.
            let labels = [format!(".plt_call.{function}@"), format!("<{function}@plt>")];
            let headings = || listing.lines().filter(|line| line.ends_with(">:"));
            let heading =
                labels.iter().find_map(|label| headings().find(|line| line.contains(label)));
            let start = hex(heading.unwrap().split(' ').next().unwrap());
            for address in [start, start + 7] {
                assert_eq!(
                    name_at(&object, address),
                    Some(format!("{function}@plt")),
                    "{target:?} {flags}"
                );
            }
        }
    }
}

#[test]
fn aliases_are_chosen_as_perf_chooses_them() {
    let Some(workshop) = Workshop::new(X86_64).filter(|_| needs_program("perf")) else { return };
    let object = workshop.build("names.c", "-O1 -no-pie");
    workshop.run("perf record -q -N -o perf.data -e cpu-clock:u -c 100000 ./program");
    let mut seen = BTreeSet::new();
    for line in workshop.run("perf script -i perf.data -F ip,sym --dsos program").lines() {
        let (address, name) = line.trim().split_once(' ').unwrap();
        if ["strong", "global", "plain", "lengthier"].contains(&name) {
            assert_eq!(name_at(&object, hex(address)).unwrap(), name);
            seen.insert(name.to_owned());
        }
    }
    assert_eq!(seen.len(), 4, "{seen:?}");
}

#[test]
fn any_mapping_gives_the_load_bias_and_the_extent_covers_bss() {
    let Some(workshop) = Workshop::new(X86_64) else { return };
    let object = workshop.build("names.c", "-O1 -pie");
    let large = object.symbols().named("large").unwrap();
    assert_eq!((large.kind, large.size), (SymbolKind::Data, 8 << 20));
    assert!(object.extent().end.0 >= large.start.0 + large.size);
    assert_eq!(object.bytes_at(large.start, 8), None);
    let bias = 0x5555_0000_0000;
    for segment in object.segments().iter().filter(|segment| segment.executable) {
        let (start, offset) = (bias + (segment.address.0 & !0xfff), segment.offset.0 & !0xfff);
        assert_eq!(object.load_bias(RuntimeAddress(start), FileOffset(offset), true), Some(bias));
    }
}

#[test]
fn stripped_functions_keep_their_bounds() {
    let Some(workshop) = Workshop::new(X86_64) else { return };
    let object = workshop.build("names.c", "-O1");
    let main = object.symbols().named("main").unwrap();
    workshop.tool("strip program -o stripped");
    let stripped = workshop.open("stripped");
    let inside = ElfAddress(main.start.0 + 5);
    assert_eq!(stripped.symbol_at(inside), None);
    assert_eq!(
        stripped.function_range(inside),
        Some(main.start..ElfAddress(main.start.0 + main.size))
    );
}

#[test]
fn cpp_names_agree_with_cxxfilt() {
    let Some(workshop) = Workshop::new(X86_64).filter(|_| needs_program("g++")) else { return };
    let object = workshop.build("data.cpp", "-O0");
    let mangled: Vec<_> =
        object.symbols().iter().map(|it| it.name).filter(|it| it.starts_with("_Z")).collect();
    let expected =
        workshop.tool(&format!("c++filt --no-params --no-verbose {}", mangled.join(" ")));
    assert!(mangled.len() > 20);
    for (mangled, expected) in mangled.iter().zip(expected.lines()) {
        assert_eq!(demangle(mangled), expected);
    }
}

#[test]
fn rust_names_lose_their_hashes_in_both_schemes() {
    let Some(workshop) = Workshop::new(X86_64) else { return };
    for flags in ["", "-Csymbol-mangling-version=v0"] {
        let object = workshop.build("data.rs", flags);
        let symbol = object.symbols().named("data::main").unwrap();
        assert!(symbol.name.starts_with(if flags.is_empty() { "_" } else { "_R" }));
        assert_eq!(demangle(&symbol.name), "data::main");
    }
}
