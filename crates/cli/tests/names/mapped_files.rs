//! Names come from the file that was mapped, wherever it was and whatever has become of it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use super::workloads::*;
use crate::common::{Folder, Run, needs};

/// Says that it is running, and then spins until it is killed.
const SERVER: &str = r#"
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
volatile long sink;
__attribute__((noinline, section("hot"), aligned(4096))) static void HOT(void) { for (long i = 0; i < 2000000; i++) sink += i; }
__attribute__((section("hot"), aligned(4096))) void next_page(void) {}
int main(int argc, char **argv) {
#ifdef COPY_TEXT
    static char copy[4096];
    memcpy(copy, HOT, 4096);
    memcpy(mmap(HOT, 4096, PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), copy, 4096);
    mprotect(HOT, 4096, PROT_READ | PROT_EXEC);
    __builtin___clear_cache((char *)HOT, (char *)HOT + 4096);
#endif
#ifdef FROM_MEMFD
    if (argc > 1) {
        static char image[1 << 20];
        int fd = memfd_create("image", 0);
        write(fd, image, fread(image, 1, sizeof image, fopen("app", "r")));
        fexecve(fd, (char *[]){"app", NULL}, environ);
    }
#endif
    puts("up");
    fflush(stdout);
    while (clock() < SECONDS * CLOCKS_PER_SEC) HOT();
}
"#;

struct Server(Child);

impl Server {
    fn start(command: &mut Command) -> Self {
        let mut server = Self(command.stdout(Stdio::piped()).spawn().unwrap());
        let mut line = String::new();
        BufReader::new(server.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "up\n");
        server
    }

    /// Records it for 0.1 s of its CPU time, however busy the machine is, and ends it.
    fn record(self, folder: &Folder) {
        let pid = self.0.id();
        let ticks = format!("$(cut -d' ' -f14 /proc/{pid}/stat)");
        let wait =
            format!("end=$(({ticks} + 10)); while [ {ticks} -lt $end ]; do sleep 0.05; done");
        fs::write(folder.join("wait"), wait).unwrap();
        folder.hwtally(&format!("{RECORD} -p {pid} -- sh wait")).ok();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

fn with_namespaces() -> Option<Folder> {
    let works =
        Command::new("unshare").args(["-Urmpf", "true"]).status().is_ok_and(|it| it.success());
    with_compiler().filter(|_| needs("user namespaces", works))
}

fn assert_is_hot_leaf(folder: &Folder, flags: &str) -> Run {
    let stacks = stacks(folder, flags);
    assert_mostly(&stacks, ";hot_leaf ");
    assert_eq!(share(&stacks, "decoy"), 0);
    stacks
}

#[test]
fn a_file_in_another_mount_namespace_is_not_mistaken_for_its_namesake() {
    for id in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        let Some(folder) = with_namespaces() else { return };
        fs::create_dir(folder.join("box")).unwrap();
        compile(&folder, SERVER, &format!("-DHOT=decoy -DSECONDS=60 {id} -o box/app"));
        compile(&folder, SERVER, &format!("-DHOT=hot_leaf -DSECONDS=60 {id}"));
        let script = "mount -t tmpfs none box && mv app box && exec box/app";
        Server::start(folder.command("unshare").args(["-Urm", "sh", "-c", script])).record(&folder);
        assert_is_hot_leaf(&folder, "");
    }
}

#[test]
fn a_container_keeps_its_names_and_debug_files_after_it_has_exited() {
    let Some(folder) = with_namespaces() else { return };
    compile(&folder, SERVER, "-DHOT=hot_leaf -DSECONDS=0.4 -g -static");
    let script = "
        mkdir box && mount -t tmpfs none box && objcopy --only-keep-debug app box/app.debug &&
        objcopy --strip-all --add-gnu-debuglink=box/app.debug app box/app && rm app &&
        cd box && mkdir old && PATH=$PATH:/usr/sbin:/sbin pivot_root . old && exec /app";
    fs::write(folder.join("container"), script).unwrap();
    folder.hwtally(&format!("{RECORD} -- unshare -Urmpf sh container")).ok();
    assert_is_hot_leaf(&folder, "");
    folder.hwtally("report -i perf.data --sort srcline").ok().prints("app.c:");
}

#[test]
fn a_containers_perf_map_is_found_by_its_own_pid_and_root() {
    let Some(folder) = with_namespaces().and_then(|_| with_jit("-DSECONDS=0.4")) else { return };
    // The program's own folder may be beneath /tmp.
    let script = "exec 3<app && mount -t tmpfs none /tmp && exec /proc/self/fd/3";
    fs::write(folder.join("container"), script).unwrap();
    folder.hwtally(&format!("{RECORD} -- unshare -Urmpf sh container")).ok().prints("perf-1.map");
    assert_mostly(&stacks(&folder, ""), "jitted_countdown");
}

#[test]
fn a_binary_that_was_replaced_before_the_recording_is_read_from_the_process() {
    let Some(folder) = with_compiler() else { return };
    compile(&folder, SERVER, "-DHOT=hot_leaf -DSECONDS=60");
    fs::create_dir(folder.join("root")).unwrap();
    folder.run("cp", "app root").ok();
    let server = Server::start(&mut folder.command(folder.join("app")));
    compile(&folder, SERVER, "-DHOT=decoy -DSECONDS=60");
    server.record(&folder);
    assert_is_hot_leaf(&folder, "");
    fs::remove_dir_all(folder.join(".cache")).unwrap();
    assert_is_hot_leaf(&folder, "--symfs root");
}

#[test]
fn a_rebuild_leaves_a_recording_readable_unless_nothing_was_to_be_kept() {
    for (flag, id) in [("", "--build-id"), ("", "--build-id=none"), ("-N", "--build-id")] {
        let Some(folder) = with_compiler() else { return };
        build_spin(&folder, "hot_leaf", &format!("-Wl,{id}"));
        folder.hwtally(&format!("{RECORD} {flag} ./app")).ok();
        build_spin(&folder, "decoy", &format!("-Wl,{id}"));
        if flag.is_empty() {
            assert_eq!(assert_is_hot_leaf(&folder, "").stderr, "");
        } else {
            stacks(&folder, "").says("has changed since the recording");
            assert!(!folder.join(".cache").exists());
        }
    }
}

#[test]
fn a_program_in_a_memfd_and_text_in_anonymous_memory_keep_their_names() {
    let Some(folder) = with_compiler() else { return };
    let page_is_small = rustix::param::page_size() == 4096;
    for flags in ["-DFROM_MEMFD -Wl,--build-id=none", "-DCOPY_TEXT"]
        .iter()
        .take(1 + usize::from(page_is_small))
    {
        compile(&folder, SERVER, &format!("-DHOT=hot_leaf -DSECONDS=0.4 {flags}"));
        folder.hwtally(&format!("{RECORD} ./app first")).ok();
        assert_is_hot_leaf(&folder, "");
        compile(&folder, SERVER, &format!("-DHOT=hot_leaf -DSECONDS=60 {flags}"));
        Server::start(folder.command(folder.join("app")).arg("first")).record(&folder);
        assert_is_hot_leaf(&folder, "");
    }
}

#[test]
fn generated_code_in_a_memfd_keeps_its_names_after_its_map_is_gone() {
    let Some(folder) = with_jit("-DMEMFD") else { return };
    let map = Litter(folder.hwtally(&format!("{RECORD} ./app")).ok().stdout.trim().to_owned());
    // It is the program's own, so the recorder must have left it.
    fs::remove_file(&map.0).unwrap();
    assert_mostly(&stacks(&folder, ""), "jitted_countdown");
}
