//! Naming globals by their address, and other data by the instructions that reach it.

use std::collections::HashMap;

use hwtally_symbols::{ElfAddress, Field, Object, Place};

use crate::toolchain::*;

/// The fixtures print where their fields are, as `KIND PATH ADDRESS SIZE`.
fn assert_names_what_the_program_shows(tools: &Toolchain, object: &Object) {
    let shown = String::from_utf8(tools.run_program().stdout).unwrap();
    assert!(!shown.is_empty());
    for line in shown.lines() {
        let [kind, path, address, size] = Vec::from_iter(line.split(' '))[..] else {
            panic!("{line}")
        };
        let size = size.parse().unwrap();
        for offset in [0, size - 1] {
            let field = match kind {
                "global" => object.data_at(ElfAddress(hex(address) + offset)),
                _ => object
                    .thread_local_at(object.tls_offset(address.parse().unwrap()).unwrap() + offset),
            };
            assert_eq!(field, Some(Field { path: path.into(), offset, size }));
        }
    }
}

/// Follows places through a function's x86-64 instructions, and names the last one stored to.
struct Tracer<'a> {
    object: &'a Object,
    registers: HashMap<String, Place>,
    stored: Option<Place>,
}

impl<'a> Tracer<'a> {
    fn last_store(tools: &Toolchain, object: &'a Object, function: &str) -> Option<String> {
        let mut tracer = Self { object, registers: HashMap::new(), stored: None };
        let listing = tools
            .tool(&format!("objdump --no-show-raw-insn -Mintel --disassemble={function} program"));
        for (pc, instruction) in listing.lines().filter_map(|line| line.split_once(":\t")) {
            tracer.step(ElfAddress(hex(pc)), instruction.trim_start_matches("lock "));
        }
        object.local_field(&tracer.stored?).map(|field| field.path)
    }

    fn step(&mut self, pc: ElfAddress, instruction: &str) {
        let (mnemonic, operands) = instruction.split_once(' ').unwrap_or_default();
        let (to, from) = operands.trim().split_once(',').unwrap_or((operands, ""));
        let result = match mnemonic {
            "mov" | "inc" if to.contains('[') => return self.stored = self.operand(pc, to),
            "mov" if from.contains('[') => {
                self.operand(pc, from).and_then(|it| self.object.follow(&it))
            }
            "mov" => self.register(pc, from),
            "lea" => self.operand(pc, from),
            "add" if from.starts_with("0x") => {
                self.register(pc, to).map(|it| it.offset(hex(from) as i64))
            }
            "add" => {
                self.register(pc, to).or_else(|| self.register(pc, from)).map(|it| it.indexed(None))
            }
            "cmp" | "test" => return,
            _ => None,
        };
        match result {
            Some(place) => self.registers.insert(to.into(), place),
            None => self.registers.remove(to),
        };
    }

    fn register(&self, pc: ElfAddress, name: &str) -> Option<Place> {
        let number = ["rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"]
            .iter()
            .position(|it| *it == name)?;
        let traced = self.registers.get(name).filter(|_| name != "rbp" && name != "rsp");
        traced.cloned().or_else(|| self.object.place_at(pc, number as u16, 0))
    }

    fn operand(&self, pc: ElfAddress, text: &str) -> Option<Place> {
        if let Some((_, global)) = text.split_once("# ") {
            return self.object.place_of_global(ElfAddress(hex(global.split(' ').next()?)));
        }
        let address = text.split(['[', ']']).nth(1)?.replace('-', "+-");
        let mut terms = address.split('+');
        let (first, second) = (terms.next()?, terms.clone().next().unwrap_or_default());
        // With a scale of 1, either register may be the pointer.
        let base =
            self.register(pc, first).or_else(|| self.register(pc, second.strip_suffix("*1")?))?;
        Some(terms.fold(base, |place, term| match term.strip_prefix('-') {
            Some(number) => place.offset(-(hex(number) as i64)),
            None if term.starts_with("0x") => place.offset(hex(term) as i64),
            None => place.indexed(None),
        }))
    }
}

fn assert_stores(tools: &Toolchain, object: &Object, expected: &[(&str, &str)]) {
    let name = |function| {
        Tracer::last_store(tools, object, &format!("touch_{function}")).unwrap_or_default()
    };
    let found: Vec<_> = expected.iter().map(|&(function, _)| (function, name(function))).collect();
    assert_eq!(
        Vec::from_iter(found.iter().map(|(function, name)| (*function, name.as_str()))),
        expected
    );
}

#[test]
fn c_globals_and_thread_locals_are_named() {
    for (target, flags) in
        [(X86_64, "-gdwarf-4"), (X86_64, "-O2 -g -flto"), (AARCH64, "-O2 -g"), (PPC64LE, "-O2 -g")]
    {
        let Some(tools) = Toolchain::new(target) else { continue };
        assert_names_what_the_program_shows(
            &tools,
            &tools.build("data.c", &format!("-static {flags}")),
        );
    }
}

#[test]
fn what_has_no_member_goes_by_symbol_and_offset() {
    let Some(tools) = Toolchain::new(X86_64) else { return };
    let path = |object: &Object, symbol, offset| {
        object.data_at(ElfAddress(address_of(object, symbol).0 + offset)).unwrap().path
    };
    let object = tools.build("data.c", "-g");
    assert_eq!(path(&object, "slots", 4), "slots+0x4");
    assert_eq!(path(&object, "odd", 68), "odd.low");
    assert_eq!(path(&object, "odd", 69), "odd+0x45");
    tools.tool("strip --strip-debug program -o bare");
    assert_eq!(path(&tools.open("bare"), "slots", 200), "slots+0xc8");
    assert_eq!(path(&tools.open("bare"), "current", 0), "current");
}

#[test]
fn c_operands_are_named() {
    let Some(tools) = Toolchain::new(X86_64) else { return };
    for flags in ["-O0 -g", "-O2 -g", "-O2 -gdwarf-4 -fno-omit-frame-pointer"] {
        let expected = [
            ("member", "Queue.tail"),
            ("cast", "Queue.head"),
            ("chain", "Stats.rx"),
            ("numbers", "Queue.counts[2]"),
            ("global", "Queue.tail"),
            ("element", "Slot.count"),
            ("ring", "Ring.cells[3].item"),
            ("flexible", "Packet.body[5]"),
            ("plain", "*total"),
            ("stack", "Queue.tail"),
            // The index may hide which array it is, and what follows a structure is not another.
            ("twin", ""),
            ("payload", ""),
        ];
        assert_stores(&tools, &tools.build("data.c", flags), &expected);
    }
    assert_stores(&tools, &tools.open("program"), &[("inlined", "Queue.tail")]);
}

#[test]
fn a_known_index_names_the_element() {
    let Some(tools) = Toolchain::new(X86_64) else { return };
    let object = tools.build("data.c", "-O2 -g");
    let name = |function, displacement, index| {
        let place = object.place_at(address_of(&object, function), 5, displacement).unwrap();
        object.field(&place.indexed(index)).map(|field| field.path)
    };
    assert_eq!(name("touch_twin", 0, Some(80)).unwrap(), "Twin.right[2]");
    assert_eq!(name("touch_element", 8, Some(3 * 64)).unwrap(), "Slot.count");
    assert_eq!(name("touch_ring", 24, None).unwrap(), "Ring.cells[].item");
    assert_eq!(name("touch_ring", 8, None), None);
    assert_eq!(name("touch_plain", 0, Some(8)), None);
}

#[test]
fn cpp_data_is_named_through_the_standard_library() {
    let Some(tools) = Toolchain::new(X86_64).filter(|_| needs_program("g++")) else { return };
    for flags in ["-g", "-gdwarf-4 -fdebug-types-section"] {
        let object = tools.build("data.cpp", &format!("-O2 -no-pie {flags}"));
        assert_names_what_the_program_shows(&tools, &object);
        let expected = [
            ("method", "Worker.count"),
            ("base", "Worker.id"),
            ("atomic", "Worker.done"),
            ("vector", "Worker.count"),
            ("unique", "Worker.count"),
            ("shared", "Worker.count"),
            ("numbers", "Pool.all[3]"),
        ];
        assert_stores(&tools, &object, &expected);
    }
}

#[test]
fn a_class_is_found_in_the_unit_that_describes_it() {
    let Some(tools) = Toolchain::new(X86_64).filter(|_| needs_program("g++")) else { return };
    let classes = "namespace a { struct Job { virtual void run(); long left; }; }
                   namespace b { struct Job { virtual void run(); long right; }; }";
    let sources = [
        ("uses.cpp", "extern \"C\" void touch_job(b::Job *job) { job->right = 1; }"),
        ("defines.cpp", "void a::Job::run() {} void b::Job::run() {} int main() {}"),
    ];
    for (name, source) in sources {
        std::fs::write(tools.path(name), format!("{classes}\n{source}")).unwrap();
    }
    tools.tool("g++ -O2 -g uses.cpp defines.cpp -o program");
    assert_stores(&tools, &tools.open("program"), &[("job", "Job.right")]);
}

#[test]
fn rust_data_is_named_through_the_standard_library() {
    let Some(tools) = Toolchain::new(X86_64) else { return };
    let object = tools.build("data.rs", "-O -g -Cdwarf-version=5 -Crelocation-model=static");
    assert_names_what_the_program_shows(&tools, &object);
    let expected = [
        ("reference", "Counter.misses"),
        ("arc", "Counter.hits"),
        ("clone", "Arc<Counter>.strong"),
        ("slice", "Counter.misses"),
        ("numbers", "Table.counts[3]"),
        ("rows", "Counter.hits"),
        ("option", "Counter.misses"),
        ("boxed", "Table.boxed[5]"),
        ("shared", "Table.shared[4]"),
        ("queue", ""),
        ("locked", "Totals.sum"),
    ];
    assert_stores(&tools, &object, &expected);
    let depth = object.thread_locals().iter().find(|symbol| symbol.name.contains("DEPTH")).unwrap();
    assert_eq!(object.thread_local_at(depth.start).unwrap().path, "DEPTH");
}
