//! Files that come from our own cache, from debuginfod's, and from its server.

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use hwtally_symbols::{Artifact, BuildId, Cache, CacheError, Debuginfod, Object, Search, identity};

use crate::lines::assert_agrees_with_addr2line;
use crate::toolchain::*;

const ROOMY: u64 = 1 << 30;

fn id_of(tools: &Toolchain, name: &str) -> BuildId {
    identity(&File::open(tools.path(name)).unwrap()).unwrap()
}

#[test]
fn a_kept_binary_outlives_its_rebuild_and_is_copied_once() {
    let Some(tools) = Toolchain::new(X86_64) else { return };
    let cache = Cache::new(tools.path("cache/builds"), ROOMY);
    let search = Search { caches: vec![cache.folder().to_owned()], ..nowhere() };
    for flags in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        tools.build("names.c", flags);
        let (file, id) = (File::open(tools.path("program")).unwrap(), id_of(&tools, "program"));
        let copies = [(); 2].map(|()| cache.keep(&file, &id).unwrap().metadata().unwrap());
        assert_eq!(copies[0].ino(), copies[1].ino());
        assert_eq!(copies[0].mode() & 0o077, 0);
        tools.build("names.c", &format!("{flags} -Dlarge=renamed"));
        let object = Object::open(&search, &tools.path("program"), Some(&id)).unwrap();
        assert!(object.symbols().named("large").is_some());

        let other = BuildId::from(&[1; 20][..]);
        assert!(matches!(cache.keep(&file, &other), Err(CacheError::Changed)));
    }
    assert_eq!(tools.path("cache").metadata().unwrap().mode() & 0o077, 0);
}

#[test]
fn the_entries_that_were_used_longest_ago_make_room() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("notes")).unwrap();
    fs::write(folder.path().join("notes/mine"), [0; 999]).unwrap();
    let cache = Cache::new(folder.path().to_owned(), 300);
    let keep =
        |id: u8, size| cache.keep_bytes(&vec![0; size], &[id; 8][..].into(), Artifact::PerfMap);
    let kept = [1, 2, 3].map(|id| {
        let path = keep(id, 100).unwrap();
        let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(id.into());
        File::open(path.parent().unwrap()).unwrap().set_modified(long_ago).unwrap();
        path
    });
    keep(1, 100).unwrap();
    assert!(matches!(keep(4, 301), Err(CacheError::TooLarge { .. })));
    assert!(keep(5, 100).unwrap().exists());
    assert_eq!(kept.map(|path| path.exists()), [true, false, true]);
    assert!(folder.path().join("notes/mine").exists());
}

#[test]
fn an_objects_files_are_all_that_is_needed_to_read_it() {
    let separate = [
        "objcopy --only-keep-debug program linked",
        "objcopy --strip-all --add-gnu-debuglink=linked program",
    ];
    let builds: [(&str, &[&str]); 3] = [
        ("-Wl,--build-id=none", &separate),
        ("-gsplit-dwarf", &separate),
        ("-gsplit-dwarf -gdwarf-4", &["dwp -e program -o program.dwp"]),
    ];
    let Some(reference) = Toolchain::new(X86_64) else { return };
    reference.build("names.c", "-O2 -g");
    for (flags, steps) in builds {
        let tools = Toolchain::new(X86_64).unwrap();
        let cache = Cache::new(reference.path("cache"), ROOMY);
        tools.build("names.c", &format!("-O2 -g {flags}"));
        steps.iter().for_each(|step| drop(tools.tool(step)));
        let (path, id) = (tools.path("program"), id_of(&tools, "program"));
        for file in Object::open(&nowhere(), &path, Some(&id)).unwrap().files() {
            cache.keep_bytes(file.content(), &file.id, file.artifact).unwrap();
        }
        drop(tools);
        let search = Search { caches: vec![cache.folder().to_owned()], ..nowhere() };
        let object = Object::open(&search, &path, Some(&id)).unwrap();
        assert_agrees_with_addr2line(&reference, &object, "program", "main");
    }
}

struct Server {
    process: Child,
    url: String,
}

impl Server {
    /// Serves the folder `served`, and returns once `id` is to be had.
    fn start(tools: &Toolchain, id: &BuildId) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let process = Command::new("debuginfod")
            .args(["-F", "-d", ":memory:", "-p", &port.to_string()])
            .arg(tools.path("served"))
            .env("DEBUGINFOD_URLS", "")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let server = Self { process, url: format!("http://127.0.0.1:{port}") };
        let has = |file: &str| {
            let url = format!("{}/buildid/{id}/{file}", server.url);
            Command::new("curl")
                .args(["-sf", "--noproxy", "*", &url])
                .output()
                .unwrap()
                .status
                .success()
        };
        for _ in 0..600 {
            if TcpStream::connect(("127.0.0.1", port)).is_ok()
                && has("executable")
                && has("debuginfo")
            {
                return server;
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        panic!("debuginfod did not start");
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

#[test]
fn a_debuginfod_server_supplies_the_binary_and_its_debug_file() {
    const NAME: &str = "caches::a_debuginfod_server_supplies_the_binary_and_its_debug_file";
    let programs = ["debuginfod", "debuginfod-find", "curl"];
    let Some(tools) = Toolchain::new(X86_64).filter(|_| programs.into_iter().all(needs_program))
    else {
        return;
    };
    // Debian 12's server listens on every interface, so the test runs again where there is only
    // a loopback.
    if std::env::var_os("ONLY_LOOPBACK").is_none() {
        let isolated = || {
            let mut command = Command::new("unshare");
            command.args(["-Urn", "sh", "-c", "ip link set lo up && exec \"$@\"", "-"]);
            command
        };
        if needs("network namespaces", isolated().arg("true").status().is_ok_and(|it| it.success()))
        {
            let mut again = isolated();
            again.arg(std::env::current_exe().unwrap()).args(["--exact", NAME]);
            let output = again.env("ONLY_LOOPBACK", "1").env("no_proxy", "*").output().unwrap();
            let said = String::from_utf8_lossy(&output.stdout);
            assert!(said.contains("1 passed"), "{said}");
        }
        return;
    }
    let main = address_of(&tools.build("names.c", "-O2 -g"), "main");
    fs::create_dir(tools.path("served")).unwrap();
    tools.tool("objcopy --only-keep-debug program served/debug");
    tools.tool("strip program -o served/stripped");
    let (id, gone) = (id_of(&tools, "program"), tools.path("gone"));
    let server = Server::start(&tools, &id);
    let assert_is_whole = |search: &Search| {
        let object = Object::open(search, &gone, Some(&id)).unwrap();
        assert_agrees_with_addr2line(&tools, &object, "program", "main");
        assert!(object.bytes_at(main, 1).is_some());
    };

    // Nothing listens at the first address.
    let urls = format!("http://127.0.0.1:1 {}/", server.url);
    let client = Arc::new(Debuginfod::new(&urls, Cache::new(tools.path("ours"), ROOMY)));
    let search = Search { debuginfod: Some(client.clone()), ..nowhere() };
    assert_is_whole(&search);
    assert!(Object::open(&search, &gone, Some(&[1; 20])).is_err());
    let failures = client.failures();
    assert!(matches!(&failures[..], [only] if only.contains("127.0.0.1:1,")), "{failures:?}");

    for file in ["executable", "debuginfo"] {
        let theirs = format!("DEBUGINFOD_CACHE_PATH=theirs DEBUGINFOD_URLS={}", server.url);
        tools.run(&format!("env {theirs} debuginfod-find {file} {id}"));
    }
    drop(server);
    for cache in ["ours", "theirs"] {
        assert_is_whole(&Search { caches: vec![tools.path(cache)], ..nowhere() });
    }
}
