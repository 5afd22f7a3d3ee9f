//! `record -p`: what it finds of a running process, and that it leaves that running.

use crate::*;

#[test]
fn ctrl_c_finishes_the_file_and_leaves_an_attached_process_running() {
    let Some(folder) = folder() else { return };
    let mut shell = spawn(&folder, "sh", &SPIN_FOR_EVER["sh".len()..]);
    let pid = first_line(shell.stdout.as_mut().unwrap());
    let recorder = spawn(&folder, BINARY, &format!("record -p {pid}"));
    await_samples(&folder);
    signal(&recorder.id().to_string(), Signal::INT);
    let run = finish(recorder);
    let survived = shell.try_wait().unwrap().is_none();
    shell.kill().unwrap();
    shell.wait().unwrap();
    assert_eq!(written(&run.ok()), samples(&folder));
    assert!(survived);
    let report = folder.hwtally("report --sort comm").ok().prints("sh");
    assert!(!report.stderr.contains("unfinished"));
    folder.hwtally(&format!("record -p {pid}")).exits(1).says("no process");
}

#[test]
fn attaching_names_what_was_mapped_before_and_outlasts_the_main_thread() {
    let Some(folder) = with_program("-O1").filter(|_| needs_program("perf")) else { return };
    let mut app = spawn(&folder, "./app", "200 wait");
    first_line(app.stdout.as_mut().unwrap());
    let mut recorder = spawn(&folder, BINARY, &format!("record -e cpu-clock:u -p {}", app.id()));
    assert!(first_line(recorder.stderr.as_mut().unwrap()).contains("Ctrl-C"));
    finish(app).ok();
    finish(recorder).ok();
    assert_eq!(inner_by_thread(&folder).len(), 2);
    folder.run("perf", "buildid-list").ok().prints("/app");
}

/// Starts a thread every 200 µs, says so when 200 of its 1,000 are there, and once its input closes
/// lets each write to `hits` ten times.
const SPAWNER: &str = r"
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
volatile long hits;
static pthread_barrier_t go;
static pthread_t threads[1000];
void *work(void *unused) { pthread_barrier_wait(&go); for (int i = 0; i < 10; i++) hits = i; return 0; }
int main(void) {
    pthread_barrier_init(&go, 0, 1001);
    for (int i = 0; i < 1000; i++) {
        pthread_create(&threads[i], 0, work, 0);
        if (i == 200) { putchar(10); fflush(stdout); }
        usleep(200);
    }
    getchar();
    pthread_barrier_wait(&go);
    for (int i = 0; i < 1000; i++) pthread_join(threads[i], 0);
}";

#[test]
fn threads_that_start_during_the_attach_are_measured_exactly_once() {
    let watch =
        Attr { kind: kind::BREAKPOINT, bp_type: 2, config1: 4096, config2: 8, ..Attr::default() };
    let files = rustix::process::getrlimit(rustix::process::Resource::Nofile).maximum;
    let cpus = hwtally_linux::target::online_cpus().unwrap().len() as u64;
    let can_attach = opens(&watch) && files.is_none_or(|files| files > 1100 * cpus);
    let Some(folder) = folder() else { return };
    if !needs_program("cc") || !needs("watchpoints for 1,000 threads", can_attach) {
        return;
    }
    fs::write(folder.join("app.c"), SPAWNER).unwrap();
    folder.run("cc", "-O1 -pthread app.c -o app").ok();
    for (command, noun) in [("record -m 1M", " sample"), ("stat -x ' '", " mem:hits")] {
        let mut app = spawn(&folder, "./app", "");
        first_line(app.stdout.as_mut().unwrap());
        let line = format!("{command} -e mem:hits/8:w:u -p {} sh -c 'echo; cat'", app.id());
        let mut tool = spawn(&folder, BINARY, &line);
        first_line(tool.stdout.as_mut().unwrap());
        finish(app).ok();
        let run = finish(tool).ok();
        assert_eq!(number_before(noun, &run.stderr), 10_000, "{run:?}");
    }
}

#[test]
fn attaching_to_an_idle_parent_names_the_children_that_work() {
    let Some(folder) = folder() else { return };
    let mut parent =
        spawn(&folder, "sh", &format!("-c \"{} & cat\"", SPIN_FOR_EVER.replace('$', "\\$")));
    let (pid, worker) = (parent.id(), first_line(parent.stdout.as_mut().unwrap()));
    // The recording lasts until the worker has used another tick.
    let ticks = format!("cut -d\\  -f14 /proc/{worker}/stat");
    let script = format!("t=$({ticks}); while [ $({ticks}) = $t ]; do sleep 0.02; done");
    let run = folder.hwtally(&format!("record -p {pid} sh -c '{script}'"));
    signal(&worker, Signal::KILL);
    finish(parent);
    let advice = format!("-p {pid},{worker}");
    run.ok().says(&advice);
    let report = folder.hwtally("report").says(&advice);
    assert!(!report.stderr.contains("for longer"), "{report:?}");
}
