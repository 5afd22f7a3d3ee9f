//! Code whose names or rules are not in the usual places.

use std::fs;

use super::workloads::*;
use crate::common::{needs, needs_program};

#[test]
fn a_stripped_function_is_one_row_with_advice_but_perfs_layout_keeps_its_addresses() {
    let Some(folder) = with_compiler() else { return };
    build_spin(&folder, "hot_leaf", "");
    let symbols = folder.run("nm", "app").ok().stdout;
    let start = symbols.lines().find_map(|line| line.strip_suffix(" t hot_leaf")).unwrap();
    let row = format!("app+0x{}", start.trim_start_matches('0'));
    folder.run("strip", "app").ok();
    folder.hwtally(&format!("{RECORD} ./app")).ok();
    assert_mostly(&stacks(&folder, ""), &format!(";{row} "));
    let report = folder.hwtally("report -i perf.data").ok().says("app is stripped");
    assert_eq!(report.stdout.matches(&format!("  {row} ")).count(), 1, "{report:?}");
    let perf = folder.hwtally("report -i perf.data --stdio").ok().prints("[.] 0x0000");
    assert!(!perf.stdout.contains("app+"));
}

#[test]
fn unnamed_generated_code_is_summed() {
    let Some(folder) = with_jit("") else { return };
    drop(Litter(folder.hwtally(&format!("{RECORD} -N ./app")).ok().stdout.trim().to_owned()));
    assert_mostly(&stacks(&folder, ""), ";[generated code] ");
    folder.hwtally("report -i perf.data").ok().says("generated has no names");
}

#[test]
fn mini_debug_info_is_used() {
    let Some(folder) = with_compiler().filter(|_| needs_program("xz")) else { return };
    build_spin(&folder, "hot_leaf", "");
    let steps = "objcopy --only-keep-debug app mini && xz mini && strip app &&
        objcopy --add-section .gnu_debugdata=mini.xz app";
    folder.run("sh", &format!("-c '{steps}'")).ok();
    folder.hwtally(&format!("{RECORD} ./app")).ok();
    assert_mostly(&stacks(&folder, ""), ";hot_leaf ");
}

#[test]
fn split_dwarf_gives_inline_frames_and_its_absence_a_warning() {
    let Some(folder) = with_compiler() else { return };
    let source = "#include <time.h>
        volatile long sink;
        static inline __attribute__((always_inline)) void loop(void) { for (long i = 0; i < 2000000; i++) sink += i; }
        __attribute__((noinline)) void holder(void) { loop(); sink++; }
        int main(void) { while (clock() < 100000) holder(); }";
    compile(&folder, source, "-g -gsplit-dwarf");
    folder.hwtally(&format!("{RECORD} -N --call-graph dwarf ./app")).ok();
    assert_mostly(&stacks(&folder, ""), ";holder;loop ");
    fs::remove_file(folder.join("app.dwo")).unwrap();
    stacks(&folder, "").says("app.dwo is missing");
}

#[test]
fn a_signal_trampoline_with_no_rules_is_crossed() {
    let Some(folder) = with_compiler().filter(|_| needs("x86-64", cfg!(target_arch = "x86_64")))
    else {
        return;
    };
    let source = r#"#include <signal.h>
        #include <sys/syscall.h>
        #include <time.h>
        #include <unistd.h>
        volatile long sink;
        void restore(void);
        __asm__(".text; .type restore, @function; restore: movq $15, %rax; syscall; .size restore, . - restore");
        void handler(int signal) { while (clock() < 100000) for (long i = 0; i < 2000000; i++) sink += i; }
        int main(void) {
            syscall(SYS_rt_sigaction, SIGUSR1, (long[]){(long)handler, 0x04000000, (long)restore, 0}, 0, 8);
            return raise(SIGUSR1);
        }"#;
    compile(&folder, source, "-fomit-frame-pointer");
    folder.hwtally(&format!("{RECORD} --call-graph dwarf,32768 ./app")).ok();
    let stacks = stacks(&folder, "");
    assert_mostly(&stacks, ";main;");
    assert_mostly(&stacks, ";restore;handler ");
}

#[test]
fn a_stripped_go_program_has_names_and_callers() {
    let source = "package main
        var sink int
//go:noinline
        func hotLeaf() { for i := 0; i < 2000000; i++ { sink += i ^ sink } }
        func middle() { hotLeaf(); sink++ }
        func main() { for i := 0; i < 100; i++ { middle() } }";
    let Some(folder) = with_stripped_go(source) else { return };
    folder.hwtally(&format!("{RECORD} --call-graph dwarf ./app")).ok();
    assert_mostly(
        &stacks(&folder, ""),
        ";runtime.goexit;runtime.main;main.main;main.middle;main.hotLeaf ",
    );
}

#[test]
fn debuginfod_is_asked_only_with_the_flag() {
    let Some(folder) = with_compiler().filter(|_| needs_program("curl")) else { return };
    build_spin(&folder, "hot_leaf", "-s");
    folder.hwtally(&format!("{RECORD} ./app")).ok();
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.local_addr().unwrap());
    let report = |flags: &[&str]| {
        let mut command = folder.command(crate::common::BINARY);
        command.args(["report", "-i", "perf.data"]).args(flags);
        crate::common::Run::of(command.env("DEBUGINFOD_URLS", &url).env("no_proxy", "*")).ok()
    };
    report(&[]);
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());
    drop(server);
    report(&["--debuginfod"]).says(&format!("cannot fetch from {url}"));
    folder.hwtally("report -i perf.data --debuginfod").exits(2).says("needs a server");
}

#[test]
fn one_long_name_does_not_pad_every_row() {
    let Some(folder) = with_compiler() else { return };
    let source = "#include <time.h>
        volatile long sink;
        #define SPIN(name, end) __attribute__((noipa)) void name(void) { \\
            while (clock() < end) for (long i = 0; i < 2000000; i++) sink += i; }
        SPIN(first, 50000) SPIN(second, 100000) SPIN(LONG, 150000)
        int main(void) { first(); second(); LONG(); }";
    let long = "x".repeat(200);
    compile(&folder, source, &format!("-DLONG={long}"));
    folder.hwtally(&format!("{RECORD} ./app")).ok();
    let report = folder.hwtally("report -i perf.data --dsos app --sort sym,dso").ok().prints(&long);
    report.prints(" second    app\n");
}
