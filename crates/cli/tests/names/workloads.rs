//! Programs whose time goes to one known function, and the share that a report gives it.

use std::fs;
use std::process::Command;

use crate::common::{Folder, Run, needs, needs_program};

/// Spends its time in `HOT`.
const SPIN: &str = r"
#include <time.h>
volatile long sink;
__attribute__((noinline)) static void HOT(void) { for (long i = 0; i < 2000000; i++) sink += i; }
int main(void) { while (clock() < 100000) HOT(); }
";

/// Runs generated code, names it in a perf map, and prints the map's path.
const JIT: &str = r#"
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#ifndef SECONDS
#define SECONDS 0.1
#endif
static const unsigned char countdown[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3}; /* dec rdi; jnz; ret */
int main(void) {
    char path[64];
#ifdef MEMFD
    int fd = memfd_create("codeheap", 0);
    if (fd < 0 || ftruncate(fd, 8192)) return 1;
    memcpy(mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 4096), countdown, sizeof countdown);
    void *code = mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 4096);
#else
    void *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, countdown, sizeof countdown);
#endif
    sprintf(path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    if (!map) return 1;
    fprintf(map, "1000 1 other\r%lx 6 jitted_countdown\r", (long)code);
    fclose(map);
    puts(path);
    while (clock() < SECONDS * CLOCKS_PER_SEC) ((void (*)(long))code)(3000000);
}
"#;

pub(super) const RECORD: &str = "record -q -e cpu-clock:u -F 999 -o perf.data";

pub(super) fn with_compiler() -> Option<Folder> {
    needs_program("gcc").then(Folder::new)
}

pub(super) fn compile(folder: &Folder, source: &str, flags: &str) {
    fs::write(folder.join("app.c"), source).unwrap();
    folder.run("gcc", &format!("-O1 app.c -o app {flags}")).ok();
}

pub(super) fn build_spin(folder: &Folder, hot: &str, flags: &str) {
    compile(folder, SPIN, &format!("-DHOT={hot} {flags}"));
}

pub(super) fn with_jit(flags: &str) -> Option<Folder> {
    let folder = with_compiler().filter(|_| needs("x86-64", cfg!(target_arch = "x86_64")))?;
    compile(&folder, JIT, flags);
    Some(folder)
}

/// Removes a file outside the scratch folder when the test ends.
pub(super) struct Litter(pub(super) String);

impl Drop for Litter {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

pub(super) fn stacks(folder: &Folder, flags: &str) -> Run {
    folder.hwtally(&format!("report -i perf.data --format folded -n {flags}")).ok()
}

/// The percentage of samples whose stack holds `frames`.
#[track_caller]
pub(super) fn share(stacks: &Run, frames: &str) -> u64 {
    let count = |part: &str| -> u64 {
        let lines = stacks.stdout.lines().filter(|line| line.contains(part));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
    };
    assert!(count("") >= 10, "too few samples: {stacks:?}");
    100 * count(frames) / count("")
}

#[track_caller]
pub(super) fn assert_mostly(stacks: &Run, frames: &str) {
    assert!(share(stacks, frames) >= 60, "no {frames} in {stacks:?}");
}

/// A folder in which `source` has been built into the stripped program `app`.
pub(super) fn with_stripped_go(source: &str) -> Option<Folder> {
    needs("go", Command::new("go").arg("version").output().is_ok()).then_some(())?;
    let folder = Folder::new();
    fs::write(folder.join("m.go"), source).unwrap();
    // The user's own HOME has Go's build cache.
    let mut go = Command::new("go");
    go.args(["build", "-ldflags=-s -w", "-o", "app", "m.go"]).current_dir(folder.path());
    Run::of(go.env("GOTOOLCHAIN", "local").env("GOPROXY", "off")).ok();
    Some(folder)
}
