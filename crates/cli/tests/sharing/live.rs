//! Programs that are recorded now. Each assertion holds however busy the machine is.

use crate::common::{BINARY, Folder, needs, needs_program};
use crate::data;

/// Each of `argv[1]` threads adds to its own word of one line, for a fifth of a second of CPU.
const PROGRAM: &str = r"
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
_Alignas(64) _Atomic long counts[2];
static void *count(void *side) {
    struct timespec used = { 0 };
    while (!used.tv_sec && used.tv_nsec < 200000000) {
        for (int i = 0; i < 100000; i++) counts[(long)side]++;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
    return 0;
}
int main(int argc, char **argv) {
    pthread_t second;
    int two = atoi(argv[1]) > 1;
    if (two) pthread_create(&second, 0, count, (void *)1);
    count(0);
    if (two) pthread_join(second, 0);
}";

const RECORD: &str = "c2c record --source inferred";

fn built() -> Option<Folder> {
    let folder = Folder::new();
    let decodable = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));
    let can_sample = || folder.hwtally(&format!("{RECORD} -- true")).code == Some(0);
    let ready = needs("x86-64 or aarch64, and leave to sample", decodable && can_sample());
    (ready && needs_program("cc")).then_some(())?;
    std::fs::write(folder.join("program.c"), PROGRAM).ok()?;
    folder.run("cc", "-O2 -g -pthread program.c -o program").ok();
    Some(folder)
}

#[test]
fn false_sharing_never_passes() {
    let Some(folder) = built() else { return };
    folder.hwtally(&format!("{RECORD} -- ./program 2")).ok();
    let run = folder.hwtally("c2c report --fail-on-sharing --format json");
    let report = run.json();
    if report["conclusion"] == "false-sharing" {
        run.exits(3);
        let found = data(&report, &["false-sharing"]);
        assert!(found.contains(&"counts[0]") && found.contains(&"counts[1]"), "{report}");
    } else {
        run.exits(1).says("cannot tell");
    }
}

#[test]
fn on_one_cpu_it_cannot_tell() {
    let Some(folder) = built().filter(|_| needs_program("taskset")) else { return };
    let cpu = rustix::thread::sched_getcpu();
    folder.run("taskset", &format!("-c {cpu} {BINARY} {RECORD} -- ./program 2")).ok();
    let run = folder.hwtally("c2c report --fail-on-sharing").exits(1);
    run.prints("Cannot tell").prints("at the same time");
}

#[test]
fn programs_with_one_thread_pass() {
    let Some(folder) = built() else { return };
    for command in ["./program 1", "sh -c './program 1 | ./program 1'"] {
        folder.hwtally(&format!("{RECORD} -- {command}")).ok();
        folder.hwtally("c2c report --fail-on-sharing").ok().prints("No contended cache lines.");
    }
    folder.hwtally("c2c --fail-on-sharing -- sh -c 'exit 9'").exits(9);
}
