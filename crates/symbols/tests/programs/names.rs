//! Symbol tables, stubs and demangling.

use std::collections::BTreeSet;

use hwtally_symbols::{ElfAddress, FileOffset, RuntimeAddress, SymbolKind, demangle};

use crate::toolchain::*;

/// Each symbol that nm gives a size is found by name, and covers its first and last byte.
fn assert_agrees_with_nm(tools: &Toolchain) {
    let object = tools.open("program");
    let listing = tools.tool("nm --print-size --defined-only program");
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
        let Some(tools) = Toolchain::new(target) else { continue };
        tools.build("names.c", &format!("-O1 {flags}"));
        assert_agrees_with_nm(&tools);
    }
}

#[test]
fn both_classes_and_byte_orders_are_read() {
    for (target, flags) in
        [(X86_64, "-m32"), (AARCH64, "-mbig-endian"), (AARCH64, "-mbig-endian -mabi=ilp32")]
    {
        let Some(tools) = Toolchain::new(target) else { continue };
        let source = "struct { int a, b; } pair;\nint get(void) { return pair.b; }\n";
        std::fs::write(tools.path("bare.c"), source).unwrap();
        tools.tool(&format!("gcc -g -shared -fPIC -nostdlib {flags} bare.c -o program"));
        assert_agrees_with_nm(&tools);
        let object = tools.open("program");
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
        let Some(tools) = Toolchain::new(target) else { continue };
        tools.build("names.c", &format!("-O1 {flags}"));
        let listing = tools.tool("objdump -d program");
        tools.tool("strip program");
        let object = tools.open("program");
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
fn every_linkers_stubs_have_the_name_of_what_was_called() {
    let source = "#include <unistd.h>\n\
        int first(void) { return getpid(); }\n\
        int second(void) { return getppid(); }\n\
        void *volatile address;\n\
        int main(void) { address = getppid; }\n";
    let builds = [
        (X86_64, "gold", ""),
        (X86_64, "lld", ""),
        (X86_64, "lld", "-Wl,-z,force-ibt"),
        (X86_64, "lld", "-Wl,-z,retpolineplt"),
        (X86_64, "lld", "-Wl,-z,retpolineplt,-z,now"),
        (X86_64, "mold", ""),
        (AARCH64, "gold", ""),
        (AARCH64, "lld", "-Wl,-z,force-bti"),
        (AARCH64, "mold", ""),
        (PPC64LE, "gold", ""),
        (PPC64LE, "lld", ""),
    ];
    for (target, linker, flags) in builds {
        let program = format!("ld.{linker}");
        let Some(tools) = Toolchain::new(target).filter(|_| needs_program(&program)) else {
            continue;
        };
        if linker != "gold" {
            // A cross compiler does not look for a linker on the PATH.
            std::fs::write(tools.path(&program), format!("#!/bin/sh\nexec {program} \"$@\""))
                .unwrap();
            tools.run(&format!("chmod +x {program}"));
        }
        std::fs::write(tools.path("calls.c"), source).unwrap();
        tools.tool(&format!("gcc calls.c -o program -B. -fuse-ld={linker} {flags}"));
        tools.tool("objcopy --strip-all program stripped");
        for (caller, callee) in [("first", "getpid@plt"), ("second", "getppid@plt")] {
            let listing = tools.tool(&format!("objdump --disassemble={caller} program"));
            let mut words =
                listing.split_whitespace().skip_while(|it| !["call", "bl"].contains(it));
            let stub = hex(words.nth(1).unwrap());
            let name = name_at(&tools.open("stripped"), stub);
            assert_eq!(name.as_deref(), Some(callee), "{target:?} {linker} {flags}");
        }
    }
}

#[test]
fn mini_debug_info_names_a_stripped_program() {
    let Some(tools) = Toolchain::new(X86_64).filter(|_| needs_program("xz")) else { return };
    let main = address_of(&tools.build("names.c", "-O1"), "main");
    tools.tool("objcopy --only-keep-debug program mini");
    tools.run("xz --keep mini");
    tools.tool("objcopy --strip-all --add-section .gnu_debugdata=mini.xz program packed");
    assert_eq!(name_at(&tools.open("packed"), main.0).unwrap(), "main");
    tools.tool("objcopy --strip-all --add-section .gnu_debugdata=mini program damaged");
    assert_eq!(name_at(&tools.open("damaged"), main.0), None);
}

#[test]
fn aliases_are_chosen_as_perf_chooses_them() {
    let Some(tools) = Toolchain::new(X86_64).filter(|_| needs_program("perf")) else { return };
    let object = tools.build("names.c", "-O1 -no-pie");
    tools.run("perf record -q -N -o perf.data -e cpu-clock:u -c 100000 ./program");
    let mut seen = BTreeSet::new();
    for line in tools.run("perf script -i perf.data -F ip,sym --dsos program").lines() {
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
    let Some(tools) = Toolchain::new(X86_64) else { return };
    let object = tools.build("names.c", "-O1 -pie");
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
    let Some(tools) = Toolchain::new(X86_64) else { return };
    let object = tools.build("names.c", "-O1");
    let main = object.symbols().named("main").unwrap();
    tools.tool("strip program -o stripped");
    let stripped = tools.open("stripped");
    let inside = ElfAddress(main.start.0 + 5);
    assert_eq!(stripped.symbol_at(inside), None);
    assert_eq!(
        stripped.function_range(inside),
        Some(main.start..ElfAddress(main.start.0 + main.size))
    );
}

#[test]
fn cpp_names_agree_with_cxxfilt() {
    let Some(tools) = Toolchain::new(X86_64).filter(|_| needs_program("g++")) else { return };
    let object = tools.build("data.cpp", "-O0");
    let mangled: Vec<_> =
        object.symbols().iter().map(|it| it.name).filter(|it| it.starts_with("_Z")).collect();
    let expected = tools.tool(&format!("c++filt --no-params --no-verbose {}", mangled.join(" ")));
    assert!(mangled.len() > 20);
    for (mangled, expected) in mangled.iter().zip(expected.lines()) {
        assert_eq!(demangle(mangled), expected);
    }
}

#[test]
fn rust_names_lose_their_hashes_in_both_schemes() {
    let Some(tools) = Toolchain::new(X86_64) else { return };
    for flags in ["", "-Csymbol-mangling-version=v0"] {
        let object = tools.build("data.rs", flags);
        let symbol = object.symbols().named("data::main").unwrap();
        assert!(symbol.name.starts_with(if flags.is_empty() { "_" } else { "_R" }));
        assert_eq!(demangle(&symbol.name), "data::main");
    }
}
