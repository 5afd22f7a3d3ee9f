//! The PMUs of the built-in models, as Linux 6.12 shows them in sysfs.

use hwtally_imx9_ddr::{Event, Soc};

use super::{IntelCore, NamedEvent, Pmu};

/// POWER's events, with their codes on POWER8, POWER9 and POWER10. 0 stands for none.
const POWER_EVENTS: &[(&str, [u64; 3])] = &[
    ("branch-instructions", [0x10068, 0x4d05e, 0x2f04a]),
    ("branch-load-misses", [0x400f6, 0x400f6, 0x400f6]),
    ("branch-loads", [0x10068, 0x4d05e, 0x4d05e]),
    ("branch-misses", [0x400f6, 0x400f6, 0x3e098]),
    ("cache-misses", [0x3e054, 0x2c04e, 0x400f0]),
    ("cache-references", [0x100ee, 0x100fc, 0x100fc]),
    ("cpu-cycles", [0x1e, 0x1e, 0x600f4]),
    ("dTLB-load-misses", [0x300fc, 0x300fc, 0x300fc]),
    ("instructions", [0x02, 0x02, 0x500fa]),
    ("iTLB-load-misses", [0x400fc, 0x400fc, 0x400fc]),
    ("L1-dcache-load-misses", [0x3e054, 0x2c04e, 0x3e054]),
    ("L1-dcache-loads", [0x100ee, 0x100fc, 0x100fc]),
    ("L1-dcache-prefetches", [0xd8b8, 0x20054, 0x1002c]),
    ("L1-dcache-store-misses", [0x300f0, 0x300f0, 0x300f0]),
    ("L1-icache-load-misses", [0x200fd, 0x200fd, 0x200fc]),
    ("L1-icache-loads", [0x4080, 0x4080, 0x4080]),
    ("L1-icache-prefetches", [0x408e, 0x488c, 0x40a0]),
    ("LLC-load-misses", [0x300fe, 0x300fe, 0x300fe]),
    ("LLC-loads", [0x4c042, 0x4c042, 0x1340000001c040]),
    ("LLC-prefetches", [0x4e052, 0x4e052, 0x100000016080]),
    ("LLC-store-misses", [0x17082, 0, 0x26880]),
    ("LLC-stores", [0x17080, 0, 0x10000046080]),
    ("mem-loads", [0, 0x34340401e0, 0x35340401e0]),
    ("mem-stores", [0, 0x343c0401e0, 0x353c0401e0]),
    ("mem_access", [0x10401e0, 0, 0]),
    ("stalled-cycles-backend", [0x4000a, 0x1e054, 0]),
    ("stalled-cycles-frontend", [0x100f8, 0x100f8, 0]),
];

pub(super) fn power(generation: u8) -> Pmu {
    let mut formats = vec![
        ("pmcxsel", "config:0-7"),
        ("mark", "config:8"),
        ("unit", "config:12-15"),
        ("pmc", "config:16-19"),
        ("sample_mode", "config:24-28"),
        ("thresh_sel", "config:29-31"),
        ("thresh_stop", "config:32-35"),
        ("thresh_start", "config:36-39"),
    ];
    formats.extend::<&[_]>(match generation {
        8 => &[
            ("event", "config:0-49"),
            ("combine", "config:11"),
            ("cache_sel", "config:20-23"),
            ("thresh_cmp", "config:40-49"),
        ],
        9 => &[
            ("event", "config:0-51"),
            ("combine", "config:10-11"),
            ("cache_sel", "config:20-23"),
            ("thresh_cmp", "config:40-49"),
            ("sdar_mode", "config:50-51"),
        ],
        _ => &[
            ("event", "config:0-59"),
            ("radix_scope", "config:9"),
            ("combine", "config:10-11"),
            ("cache_sel", "config:20-21"),
            ("sdar_mode", "config:22-23"),
            ("l2l3_sel", "config:40-44"),
            ("src_sel", "config:45-46"),
            ("invert_bit", "config:47"),
            ("src_mask", "config:48-53"),
            ("src_match", "config:54-59"),
            ("thresh_cmp", "config1:0-17"),
        ],
    });
    let column = usize::from(generation.clamp(8, 10) - 8);
    let codes = POWER_EVENTS.iter().map(|(name, codes)| (*name, codes[column]));
    let events = codes.filter(|(_, code)| *code != 0).map(|(name, code)| coded(name, code));
    Pmu::new("cpu", 4).with_formats(&formats).with_events(events.collect())
}

pub(super) fn arm(slots: u8) -> Pmu {
    Pmu::new("armv8_pmuv3_0", 10).with_caps(&[("slots", &format!("{slots:#010x}"))]).with_formats(
        &[
            ("event", "config:0-15"),
            ("long", "config1:0"),
            ("rdpmc", "config1:1"),
            ("threshold_count", "config1:2"),
            ("threshold_compare", "config1:3-4"),
            ("threshold", "config1:5-16"),
        ],
    )
}

pub(super) fn spe() -> Pmu {
    Pmu::new("arm_spe_0", 12).with_formats(&[
        ("ts_enable", "config:0"),
        ("pa_enable", "config:1"),
        ("pct_enable", "config:2"),
        ("jitter", "config:16"),
        ("branch_filter", "config:32"),
        ("load_filter", "config:33"),
        ("store_filter", "config:34"),
        ("event_filter", "config1:0-63"),
        ("min_latency", "config2:0-11"),
    ])
}

pub(super) fn ibs_op(generation: u8) -> Pmu {
    let formats = [("cnt_ctl", "config:19"), ("l3missonly", "config:16")];
    Pmu::new("ibs_op", 11).with_formats(&formats[..if generation < 4 { 1 } else { 2 }])
}

pub(super) fn zen() -> Pmu {
    let events = [
        ("cpu-cycles", "event=0x76"),
        ("instructions", "event=0xc0"),
        ("branch-instructions", "event=0xc2"),
        ("branch-misses", "event=0xc3"),
        ("cache-references", "event=0x60,umask=0xff"),
        ("cache-misses", "event=0x64,umask=0x09"),
    ];
    Pmu::new("cpu", 4)
        .with_events(events.map(|(name, terms)| NamedEvent::new(name, terms)).into())
        .with_formats(&[
            ("event", "config:0-7,32-35"),
            ("umask", "config:8-15"),
            ("edge", "config:18"),
            ("inv", "config:23"),
            ("cmask", "config:24-31"),
        ])
}

pub(super) fn intel(name: &str, kind: u32, core: IntelCore) -> Pmu {
    use IntelCore::{Crestmont, Gracemont, LionCove, Skylake, Skymont};
    let extended = matches!(core, LionCove | Skymont);
    let mut formats = vec![
        ("event", "config:0-7"),
        ("umask", if extended { "config:8-15,40-47" } else { "config:8-15" }),
        ("edge", "config:18"),
        ("pc", "config:19"),
        ("inv", "config:23"),
        ("cmask", "config:24-31"),
        ("offcore_rsp", "config1:0-63"),
    ];
    let big = core == Skylake || core.has_slots();
    formats.extend(
        (big || matches!(core, Gracemont | Crestmont | Skymont))
            .then_some(("ldlat", "config1:0-15")),
    );
    formats.extend(big.then_some(("frontend", "config1:0-23")));
    formats.extend((core == Skylake).then_some(("any", "config:21")));
    formats.extend(extended.then_some(("eq", "config:36")));
    if big && name == "cpu" {
        formats.extend([("in_tx", "config:32"), ("in_tx_cp", "config:33")]);
    }
    let events = intel_events(core).into_iter().map(|(name, terms)| NamedEvent::new(name, terms));
    Pmu::new(name, kind)
        .with_formats(&formats)
        .with_events(events.collect())
        .with_caps(&[("max_precise", "3")])
}

fn intel_events(core: IntelCore) -> Vec<(&'static str, &'static str)> {
    use IntelCore::{Crestmont, GoldenCove, Gracemont, LionCove, Skylake, Skymont, SunnyCove};
    let mut events = vec![
        ("cpu-cycles", "event=0x3c"),
        ("instructions", "event=0xc0"),
        ("branch-instructions", "event=0xc4"),
        ("branch-misses", "event=0xc5"),
        ("cache-references", "event=0x2e,umask=0x4f"),
        ("cache-misses", "event=0x2e,umask=0x41"),
    ];
    events.extend::<&[_]>(match core {
        Skylake | SunnyCove => &[
            ("mem-loads", "event=0xcd,umask=0x1,ldlat=3"),
            ("mem-stores", "event=0xd0,umask=0x82"),
        ],
        GoldenCove | LionCove => &[
            ("mem-loads", "event=0xcd,umask=0x1,ldlat=3"),
            ("mem-loads-aux", "event=0x03,umask=0x82"),
            ("mem-stores", "event=0xcd,umask=0x2"),
            ("topdown-heavy-ops", "event=0x00,umask=0x84"),
            ("topdown-br-mispredict", "event=0x00,umask=0x85"),
            ("topdown-fetch-lat", "event=0x00,umask=0x86"),
            ("topdown-mem-bound", "event=0x00,umask=0x87"),
        ],
        Gracemont | Crestmont | Skymont => {
            &[("mem-loads", "event=0xd0,umask=0x5,ldlat=3"), ("mem-stores", "event=0xd0,umask=0x6")]
        }
        _ => &[],
    });
    if core.has_slots() {
        events.extend([
            ("slots", "event=0x00,umask=0x4"),
            ("topdown-retiring", "event=0x00,umask=0x80"),
            ("topdown-bad-spec", "event=0x00,umask=0x81"),
            ("topdown-fe-bound", "event=0x00,umask=0x82"),
            ("topdown-be-bound", "event=0x00,umask=0x83"),
        ]);
    }
    events
}

pub(super) fn imx9_ddr(soc: &str) -> Pmu {
    let formats = [
        ("event", "config:0-7,16-23"),
        ("counter", "config:8-15"),
        ("axi_id", "config1:0-17"),
        ("axi_mask", "config2:0-17"),
    ];
    let event = |(name, event): (&str, Event)| {
        let counter = event.counter().map_or(0, |counter| counter.number());
        coded(name, u64::from(counter) << 8 | u64::from(event.code()))
    };
    let events = Soc::from_identifier(soc).into_iter().flat_map(Event::all).map(event);
    let pmu = Pmu::new("imx9_ddr0", 11).with_identifier(soc).with_cpumask(vec![0]);
    pmu.with_formats(&formats).with_events(events.collect())
}

fn coded(name: &str, code: u64) -> NamedEvent {
    NamedEvent::new(name, &format!("event={code:#x}"))
}
