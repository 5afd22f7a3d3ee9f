//! Jitdumps, assembled field by field from the specification.

use hwtally_symbols::{
    ElfAddress, Object, RuntimeAddress, SourceLine, Unwinder, UserRegisters, WalkEnd,
};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::toolchain::*;

struct Dump(Vec<u8>);

fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

impl Dump {
    fn new(padding: u32) -> Self {
        let header = [0x4a69_5444, 1, 40, 62, padding, 71].map(u32::to_le_bytes).concat();
        Self([header, words(&[0, 0])].concat())
    }

    fn record(mut self, kind: u32, time: u64, body: &[&[u8]]) -> Self {
        let body = body.concat();
        let header = [kind, 16 + body.len() as u32].map(u32::to_le_bytes).concat();
        self.0.extend([header, words(&[time]), body].concat());
        self
    }

    /// Sixteen bytes of code, whose index is its time.
    fn load(self, time: u64, address: u64, name: &str) -> Self {
        let fields = words(&[0, address, address, 16, time]);
        self.record(0, time, &[&fields, name.as_bytes(), b"\0", &[0x90; 16]])
    }

    fn lines(self, address: u64, entries: &[(u64, u64, &[u8])]) -> Self {
        let entry =
            |&(from, line, file): &(u64, u64, &[u8])| [&words(&[from, line]), file, b"\0"].concat();
        let entries_bytes: Vec<u8> = entries.iter().flat_map(entry).collect();
        self.record(2, 0, &[&words(&[address, entries.len() as u64]), &entries_bytes])
    }

    fn open(self) -> Object {
        Object::from_bytes(&nowhere(), self.0).unwrap()
    }
}

fn locate(dump: &Object, address: u64, time: Option<u64>) -> Option<ElfAddress> {
    dump.elf_address(dump.jitdump().unwrap().locate(RuntimeAddress(address), time)?)
}

#[test]
fn an_address_has_the_name_of_the_code_that_was_there_at_the_time() {
    let moved = words(&[0, 0x3000, 0x2000, 0x3000, 16, 15]);
    let mut dump = Dump::new(0)
        .load(10, 0x1000, "first")
        .load(15, 0x2000, "moving")
        .load(20, 0x1008, "second")
        .record(1, 30, &[&moved])
        .load(40, 0x4000, "cut short");
    dump.0.pop();
    let dump = dump.open();
    let name = |address, time| name_at(&dump, locate(&dump, address, time)?.0);
    let expected = [
        (0x100a, Some(9), None),
        (0x100a, Some(19), Some("first")),
        (0x100a, Some(20), Some("second")),
        (0x100a, None, None),
        (0x1000, None, Some("first")),
        (0x3004, Some(29), None),
        (0x3004, Some(30), Some("moving")),
        (0x4000, Some(50), None),
    ];
    for (address, time, right) in expected {
        assert_eq!(name(address, time).as_deref(), right, "{address:#x} at {time:?}");
    }
    assert_eq!(dump.bytes_at(locate(&dump, 0x1000, None).unwrap(), 2), Some(&[0x90; 2][..]));
}

#[test]
fn lines_are_read_with_and_without_the_bias_of_v8() {
    for (padding, start) in [(0, 0x1000), (0xdead_beef, 0x1040)] {
        let dump = Dump::new(padding)
            .lines(0x1000, &[(start + 2, 7, b"a.js"), (start + 8, 9, b"\xff")])
            .load(1, 0x1000, "sound")
            .lines(
                0x2000,
                &[(start + 0x1000, 7, b"\xab\x04\0\0\0.js"), (start + 0x1008, 9, b"a.js")],
            )
            .load(2, 0x2000, "overwritten")
            .open();
        let line = |address| dump.source_line(locate(&dump, address, None).unwrap());
        let in_file = |line| Some(SourceLine { file: "a.js", line });
        assert_eq!([0x1001, 0x1007, 0x1008].map(line), [None, in_file(7), in_file(9)]);
        assert_eq!(line(0x2008), None);
    }
}

#[test]
fn unwinding_data_leads_out_of_code_with_no_frame_pointer() {
    // On entry the frame address is rsp+8; from the fourth byte on it is rsp+24.
    let cie = b"\x14\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\0\0";
    let fde = b"\x10\0\0\0\x1c\0\0\0\xd0\xff\xff\xff\x10\0\0\0\0\x44\x0e\x18";
    let sizes = words(&[(cie.len() + fde.len() + 20) as u64, 20, 0]);
    let dump = Dump::new(0).record(4, 0, &[&sizes, cie, fde, &[0; 20]]).load(1, 0x1000, "f").open();
    for (pc, caller) in [(0x1003, 0x5000), (0x1004, 0x7000)] {
        let mut frames = Vec::new();
        let end = Unwinder::new(dump.architecture()).unwrap().unwind(
            UserRegisters { mask: 1 << 7 | 1 << 8, values: &[0x9000, pc] },
            &words(&[0x5001, 0x6001, 0x7001]),
            |address| Some((&dump, dump.jitdump()?.locate(address, None)?)),
            &mut frames,
        );
        assert_eq!((frames, end), ([pc, caller].map(RuntimeAddress).into(), WalkEnd::NoUnwindInfo));
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn damage_never_causes_a_panic(damage in prop::collection::vec((40..300usize, any::<u8>()), 1..9)) {
        let mut dump = Dump::new(0)
            .lines(0x1000, &[(0x1000, 7, b"a.js")])
            .record(4, 0, &[&words(&[40, 20, 0]), &[1; 40]])
            .load(1, 0x1000, "f")
            .record(1, 2, &[&words(&[0, 0, 0x1000, u64::MAX - 3, 16, 1])]);
        for (at, byte) in damage {
            dump.0[at] = byte;
        }
        let dump = dump.open();
        let located = [0x1001, u64::MAX - 1].into_iter().filter_map(|at| locate(&dump, at, Some(9)));
        for address in located.chain(dump.symbols().iter().map(|symbol| symbol.start)) {
            dump.frames_at(address);
            dump.link_register_is_caller(address);
            prop_assert!(dump.symbol_at(address).is_some());
        }
    }
}
