//! For each event string, our attr must be the one that `perf stat -vv` prints.

use std::collections::BTreeMap;
use std::path::Path;

use hwtally_events::Machine;
use hwtally_format::attr::{Attr, AttrFlags};
use hwtally_linux::attr_of;

use crate::common::{Folder, Run, is_root, needs, needs_program};

const GENERIC: &str = "
    cycles cpu-cycles instructions cache-references cache-misses branches branch-instructions
    branch-misses bus-cycles stalled-cycles-frontend idle-cycles-frontend stalled-cycles-backend
    idle-cycles-backend ref-cycles
    cpu-clock task-clock page-faults faults minor-faults major-faults context-switches cs
    cpu-migrations migrations alignment-faults emulation-faults dummy bpf-output cgroup-switches
    L1-dcache-loads L1-dcache-load-misses L1-dcache-stores L1-dcache-store-misses
    L1-dcache-prefetches L1-dcache-prefetch-misses L1-icache-loads L1-icache-load-misses
    LLC-loads LLC-load-misses LLC-stores LLC-store-misses dTLB-loads dTLB-load-misses dTLB-stores
    iTLB-loads iTLB-load-misses branch-loads branch-load-misses node-loads node-store-misses
    l1d-read-miss L2-write-access Data-TLB-misses btb-refs l1i-speculative-read LLC-misses-store
    r1a8 r0 rffffffffffffffff r00c0:u 1:2 1:0x5:k
    cycles:u cycles:k cycles:h cycles:uk cycles:kh cycles:ukh cycles:I cycles:G cycles:H cycles:GH
    cycles:uG cycles:uH cycles:kG cycles:p cycles:pp cycles:ppp cycles:upp cycles:pG cycles:kp
    cycles:D cycles:e cycles:S cycles:uDI LLC-load-misses:k faults:u
    cycles/period=1000/ cycles/name=mine/u cs/config1=7/ faults/config1=0x10,config2=2/k
    software/config=2/ software/config=0x3,config1=4,config2=5/uk software/r5/
    software/config=1,name='a:b,c=d'/
    mem:0x1000 mem:4096:r mem:0x1000:w mem:0x1000:rw mem:0x1000:x mem:0x1000/1 mem:0x1000/8:w
    mem:0x1000/2:rw:u mem:0x1000:u mem:0x1000:x:kp";

/// perf shows a group's later members only if the earlier ones open, so these all do.
const FOR_ROOT: &str = "
    {cs,faults} {cs,faults}:u {cs:k,faults}:u {cs:u,faults:k}:h {cs,faults}:D {cs,faults}:e
    {cs,faults}:G {cs:H,faults}:G {cs,faults:I}:k {cs,faults}:W mine{cs,faults}:uk
    {cs,faults},{dummy,migrations}:u cs:u,faults:k
    sched:sched_switch sched:sched_switch:k sched:sched_process_for? {cs,sched:sched_switch}:u";

const SKYLAKE: &str = "
    cpu/event=0x3c/ cpu/event=0xd1,umask=0x20/u cpu/event=14,umask=1,cmask=1,inv,edge/k
    cpu/event=0xb7,umask=1,offcore_rsp=0x10001/ cpu/config=0x1234,config1=5/ cpu/r1a8/
    cpu/event=0x3c,any=1,in_tx/pp cpu/mem-loads/ cpu/mem-loads,cmask=1/pp cpu/instructions/
    mem-stores inst_retired.any INST_RETIRED.PREC_DIST cpu_clk_unhalted.thread
    cpu_clk_unhalted.ref_tsc cpu_clk_unhalted.thread_any mem_load_retired.l3_miss:u
    cycle_activity.stalls_total uops_issued.stall_cycles machine_clears.count
    frontend_retired.dsb_miss mem_trans_retired.load_latency_gt_32
    offcore_response.demand_data_rd.l3_miss.any_snoop cpu/uops_issued.any,cmask=2/
    uops_issued.any/cmask=3,inv/";

const ZEN3: &str = "
    ex_ret_instr ex_ret_brn_misp:u ls_dispatch.ld_dispatch ex_ret_fused_instr
    ic_tag_hit_miss.instruction_cache_miss cpu/event=0x28f,umask=3/";

type Fields = BTreeMap<String, u64>;

/// The fields that an event string decides, by perf's names for them.
fn fields(attr: &Attr) -> Fields {
    let flag = |flag| u64::from(attr.flags.contains(flag));
    let all = [
        ("type", attr.kind.into()),
        ("config", attr.config),
        ("{ bp_addr, config1 }", attr.config1),
        ("{ bp_len, config2 }", attr.config2),
        ("bp_type", attr.bp_type.into()),
        ("precise_ip", attr.precise_ip().into()),
        ("pinned", flag(AttrFlags::PINNED)),
        ("exclusive", flag(AttrFlags::EXCLUSIVE)),
        ("exclude_user", flag(AttrFlags::EXCLUDE_USER)),
        ("exclude_kernel", flag(AttrFlags::EXCLUDE_KERNEL)),
        ("exclude_hv", flag(AttrFlags::EXCLUDE_HV)),
        ("exclude_idle", flag(AttrFlags::EXCLUDE_IDLE)),
        ("exclude_host", flag(AttrFlags::EXCLUDE_HOST)),
        ("exclude_guest", flag(AttrFlags::EXCLUDE_GUEST)),
    ];
    all.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

/// The attrs in perf's log, which leaves out fields that are 0.
fn logged(log: &str) -> Vec<Fields> {
    let attr = |block: &str| {
        let mut attr = fields(&Attr::default());
        for line in block.lines().take_while(|line| !line.starts_with('-')) {
            let Some((name, value)) = line.trim().split_once("  ") else { continue };
            if let Some(field) = attr.get_mut(name) {
                let value = value.split_whitespace().next().unwrap();
                let hex = value.strip_prefix("0x").map(|digits| u64::from_str_radix(digits, 16));
                *field = hex.unwrap_or_else(|| value.parse()).unwrap();
            }
        }
        attr
    };
    log.split("perf_event_attr:\n").skip(1).map(attr).collect()
}

/// Later versions changed the default for guests and the meaning of generic names.
fn needs_perf() -> bool {
    let comparable =
        |version: &str| (1..=12).any(|minor| version.contains(&format!(" 6.{minor}.")));
    needs_program("perf")
        && needs("perf 6.1 to 6.12", comparable(&Folder::new().run("perf", "--version").stdout))
}

/// `perf` gives the log for one string. Retries follow the attr as written, so they are cut off.
fn compare(machine: &Machine, strings: &str, perf: impl Fn(&str) -> Run) {
    let mut wrong = Vec::new();
    for text in strings.split_whitespace() {
        let groups = machine.resolve(&[text]).unwrap_or_else(|error| panic!("{error}"));
        let events = groups.iter().flat_map(|group| &group.events);
        let ours: Vec<_> = events.map(|event| fields(&attr_of(event).unwrap())).collect();
        let log = perf(text).stderr;
        let theirs = logged(&log);
        if theirs.get(..ours.len()) != Some(&ours) {
            wrong.push(format!(
                "{text}\nours: {ours:?}\nperf: {theirs:?}\n{}",
                log.lines().next().unwrap_or("")
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

/// Has perf take a built-in model for the machine, through a made-up sysfs.
fn compare_on_model(model: &str, strings: &str) {
    let folder = Folder::new();
    let machine = Machine::from_model(model).unwrap();
    machine.save(&folder.join("bus/event_source")).unwrap();
    std::fs::create_dir_all(folder.join("devices/system")).unwrap();
    std::os::unix::fs::symlink(
        Path::new("/sys/devices/system/cpu"),
        folder.join("devices/system/cpu"),
    )
    .unwrap();
    compare(&machine, strings, |text| {
        let mut perf = folder.command("perf");
        perf.env("SYSFS_PATH", folder.path()).env("PERF_CPUID", machine.cpu.to_string());
        Run::of(perf.args(["stat", "-vv", "-e", text, "true"]))
    });
}

#[test]
fn generic_raw_and_breakpoint_events_and_modifiers() {
    if needs_perf() && needs("x86-64", cfg!(target_arch = "x86_64")) {
        assert!(GENERIC.split_whitespace().count() > 100);
        compare_on_model("skylake", GENERIC);
    }
}

#[test]
fn terms_and_table_events() {
    if needs_perf() && needs("x86-64", cfg!(target_arch = "x86_64")) {
        compare_on_model("skylake", SKYLAKE);
        compare_on_model("zen3", ZEN3);
    }
}

#[test]
fn groups_and_tracepoints() {
    let machine = Machine::live().unwrap();
    if needs_perf() && needs("root", is_root()) && needs("tracefs", machine.tracefs().is_ok()) {
        let folder = Folder::new();
        // perf mounts tracefs if it is not there, so it gets a mount namespace of its own.
        compare(&machine, FOR_ROOT, |text| {
            Run::of(
                folder.command("unshare").args(["-m", "perf", "stat", "-vv", "-e", text, "true"]),
            )
        });
    }
}
