//! Which file is used for a binary, and what happens when it is the wrong one or damaged.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use hwtally_symbols::{
    ElfAddress, Object, OpenError, RecordedFile, RecordedHost, Search, build_id, identity,
    vdso_build_id,
};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::lines::assert_agrees_with_addr2line;
use crate::toolchain::*;

const ID: [u8; 8] = [0xab, 0xcd, 1, 2, 3, 4, 5, 6];
const WITH_ID: &str = "-O2 -g -Wl,--build-id=0xabcd010203040506";

fn put(tools: &Toolchain, from: &str, to: &str) {
    fs::create_dir_all(tools.path(to).parent().unwrap()).unwrap();
    fs::rename(tools.path(from), tools.path(to)).unwrap();
}

#[test]
fn a_rebuilt_binary_is_refused_unless_the_original_is_cached() {
    let Some(tools) = Toolchain::new(X86_64) else { return };
    tools.build("names.c", WITH_ID);
    assert_eq!(*build_id(&tools.path("program")).unwrap(), ID);
    put(&tools, "program", "cache/.build-id/ab/cd010203040506/elf");
    tools.build("names.c", "-Wl,--build-id=0x1111111111111111");

    let padded = [&ID[..], &[0; 12]].concat();
    let error =
        Object::open(&nowhere(), &tools.path("program"), Some(&padded)).unwrap_err().to_string();
    assert!(error.contains("abcd010203040506") && error.contains("1111111111111111"), "{error}");

    let search = Search { build_id_cache: Some(tools.path("cache")), ..nowhere() };
    let object = Object::open(&search, &tools.path("program"), Some(&padded)).unwrap();
    assert_eq!(**object.build_id().unwrap(), ID);
}

#[test]
fn a_binary_with_no_build_id_is_known_by_its_content() {
    let Some(tools) = Toolchain::new(X86_64) else { return };
    let path = tools.path("program");
    tools.build("names.c", "-Wl,--build-id=none");
    let id = identity(&fs::File::open(&path).unwrap()).unwrap();
    assert!(id.is_content_hash());
    assert!(Object::open(&nowhere(), &path, Some(&id)).is_ok());
    // The new build differs in one name only, and not in its length.
    tools.build("names.c", "-Wl,--build-id=none -Dlarge=ample");
    assert!(matches!(Object::open(&nowhere(), &path, Some(&id)), Err(OpenError::Changed { .. })));
}

#[test]
fn with_no_id_recorded_a_file_must_be_the_same_inode_and_older_than_the_recording() {
    let Some(tools) = Toolchain::new(X86_64) else { return };
    let path = tools.path("program");
    tools.build("names.c", "");
    let inode = path.metadata().unwrap().ino();
    let opens = |search: &Search, inode, host| {
        let file = RecordedFile { inode, ..RecordedFile::at(&path) };
        Object::open_recorded(search, &file, &host).is_ok()
    };
    let now = RecordedHost { ended: Some(SystemTime::now()), ..Default::default() };
    let earlier =
        RecordedHost { ended: now.ended.map(|now| now - Duration::from_secs(999)), ..now };
    let elsewhere = RecordedHost { release: Some("2.6.32"), ..now };
    assert!(opens(&nowhere(), Some(inode), now));
    for (inode, host) in [(Some(inode + 1), now), (Some(inode), earlier), (None, elsewhere)] {
        assert!(!opens(&nowhere(), inode, host), "{inode:?} {host:?}");
        assert!(opens(&Search { symfs: Some("/".into()), ..nowhere() }, inode, host));
    }
}

#[test]
fn another_machines_file_with_no_id_is_presumed_only_if_large_code_has_the_same_pages() {
    let Some(tools) = Toolchain::new(X86_64) else { return };
    let path = tools.path("program");
    let elsewhere = RecordedHost { release: Some("2.6.32"), ..Default::default() };
    for (flags, extra_bytes, host, is_used) in [
        ("-static", 0, elsewhere, true),
        ("-static", 4096, elsewhere, false),
        ("-static", 0, RecordedHost::default(), false),
        ("", 0, elsewhere, false),
    ] {
        let built = tools.build("names.c", flags);
        let text = built.segments().iter().find(|segment| segment.executable).unwrap();
        let code = Some((text.offset.0, text.file_size + extra_bytes));
        let file = RecordedFile { inode: Some(1), code, ..RecordedFile::at(&path) };
        let opened = Object::open_recorded(&nowhere(), &file, &host);
        assert_eq!(opened.ok().map(|object| object.is_presumed()), is_used.then_some(true));
    }
}

#[test]
fn a_symfs_does_not_hide_the_right_build_elsewhere() {
    let Some(tools) = Toolchain::new(X86_64) else { return };
    tools.build("names.c", WITH_ID);
    let search = Search { symfs: Some(tools.path("empty")), ..nowhere() };
    assert!(Object::open(&search, &tools.path("program"), Some(&ID)).is_ok());
    assert!(Object::open(&search, &tools.path("program"), None).is_err());
}

#[test]
fn debug_files_are_found_under_a_symfs() {
    let places = [
        "root/usr/lib/debug/.build-id/ab/cd010203040506.debug",
        "root/usr/lib/debug/bin/linked.debug",
        "root/bin/.debug/linked.debug",
        "root/bin/linked.debug",
    ];
    let Some(tools) = Toolchain::new(X86_64) else { return };
    tools.build("names.c", WITH_ID);
    tools.tool("objcopy --only-keep-debug --compress-debug-sections=zlib program linked.debug");
    tools.tool("objcopy --strip-all --add-gnu-debuglink=linked.debug program stripped");
    put(&tools, "stripped", "root/bin/app");
    let search =
        Search { symfs: Some(tools.path("root")), build_id_cache: None, ..Search::default() };
    for place in places {
        put(&tools, "linked.debug", place);
        let object = Object::open(&search, Path::new("/bin/app"), Some(&ID)).unwrap();
        assert_agrees_with_addr2line(&tools, &object, "program", "main");
        put(&tools, place, "linked.debug");
    }
}

#[test]
fn a_debug_file_alone_names_code_by_its_file_offset() {
    let Some(tools) = Toolchain::new(X86_64) else { return };
    let original = tools.build("names.c", WITH_ID);
    tools.tool("objcopy --only-keep-debug program only");
    put(&tools, "only", "debug/.build-id/ab/cd010203040506.debug");
    let search = Search { debug_dirs: vec![tools.path("debug")], ..nowhere() };
    let object = Object::open(&search, &tools.path("gone"), Some(&ID)).unwrap();
    let (main, code) = (
        address_of(&original, "main"),
        original.segments().iter().find(|it| it.executable).unwrap(),
    );
    let offset = (main.0 - code.address.0 + code.offset.0).into();
    assert_eq!(object.elf_address(offset), Some(main));
    assert_eq!(name_at(&object, main.0).unwrap(), "main");
    assert_eq!(object.bytes_at(main, 1), None);
}

#[test]
fn without_a_build_id_the_debug_link_must_have_the_right_checksum() {
    let Some(tools) = Toolchain::new(X86_64) else { return };
    tools.build("names.c", "-g -Wl,--build-id=none");
    tools.tool("objcopy --only-keep-debug program linked.debug");
    tools.tool("objcopy --strip-all --add-gnu-debuglink=linked.debug program stripped");
    assert!(tools.open("stripped").symbols().named("main").is_some());
    tools.build("names.c", "-O1 -g -Wl,--build-id=none");
    tools.tool("objcopy --only-keep-debug program linked.debug");
    assert!(tools.open("stripped").symbols().named("main").is_none());
}

#[test]
fn dwarf_that_dwz_moved_to_a_common_file_is_followed() {
    let Some(tools) = Toolchain::new(X86_64).filter(|_| needs_program("dwz")) else { return };
    tools.build("data.c", "-O2 -g");
    tools.run("cp program one");
    tools.run("cp program two");
    tools.run("dwz -m common -M common one two");
    let object = tools.open("one");
    assert_agrees_with_addr2line(&tools, &object, "program", "touch_inlined");
    assert_eq!(object.data_at(address_of(&object, "stats")).unwrap().path, "stats.rx");
}

#[test]
fn what_is_no_binary_is_refused_at_once() {
    let folder = tempfile::tempdir().unwrap();
    let open = |path: &Path| Object::open(&nowhere(), path, None).unwrap_err();
    let (fifo, huge) = (folder.path().join("fifo"), folder.path().join("huge"));
    rustix::fs::mkfifoat(rustix::fs::CWD, &fifo, rustix::fs::Mode::RWXU).unwrap();
    for path in [&fifo, folder.path(), Path::new("/dev/zero")] {
        assert!(open(path).to_string().contains("not a regular file"));
        assert_eq!(build_id(path), None);
    }
    for size in [0, 16 << 30] {
        fs::File::create(&huge).unwrap().set_len(size).unwrap();
        assert!(matches!(open(&huge), OpenError::NotElf { .. }));
    }
    assert!(matches!(open(&folder.path().join("absent")), OpenError::NotFound { .. }));
}

#[test]
fn the_vdso_is_this_kernels_or_none() {
    // User-mode emulators provide none.
    let id = vdso_build_id();
    assert!(id.is_some() || !cfg!(target_arch = "x86_64"));
    let Some(id) = id else { return };
    let vdso = Object::open(&nowhere(), Path::new("[vdso]"), Some(&id)).unwrap();
    assert!(vdso.symbols().iter().any(|symbol| symbol.name.ends_with("clock_gettime")));
    assert!(Object::open(&nowhere(), Path::new("[vdso]"), Some(&ID)).is_err());
}

#[test]
fn damage_never_causes_a_panic() {
    let Some(tools) = Toolchain::new(X86_64) else { return };
    let intact = tools.build("data.c", "-O2 -g -Wl,-z,noseparate-code");
    let addresses: Vec<ElfAddress> = intact.symbols().iter().map(|symbol| symbol.start).collect();
    let bytes = fs::read(tools.path("program")).unwrap();
    let config =
        Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let byte = prop_oneof![Just(0u8), Just(0xff), any::<u8>()];
    let damage = prop::collection::vec((0..bytes.len(), 1..9usize, byte), 1..20);
    let outcome = TestRunner::new(config).run(&damage, |damage| {
        let mut bytes = bytes.clone();
        for (at, length, value) in damage {
            bytes.iter_mut().skip(at).take(length).for_each(|byte| *byte = value);
        }
        fs::write(tools.path("damaged"), bytes).unwrap();
        let Ok(object) = Object::open(&nowhere(), &tools.path("damaged"), None) else {
            return Ok(());
        };
        for &address in &addresses {
            object.symbol_at(address).map(|id| object.bytes_at(address, object.symbol(id).size));
            object.function_range(address);
            object.frames_at(address);
            object.data_at(address);
            object.tls_offset(-8).map(|offset| object.thread_local_at(offset));
            let place = object.place_at(address, 5, 16);
            place.map(|place| (object.follow(&place), object.local_field(&place.indexed(None))));
        }
        Ok(())
    });
    outcome.unwrap();
}
