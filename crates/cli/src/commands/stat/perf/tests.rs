//! The layouts that need a PMU or a whole machine, against the simulated kernel.

use std::time::Duration;

use hwtally_counting::stat::{AggregationMode, Attached, Options, Report};
use hwtally_events::{CpuPlace, Machine};
use hwtally_linux::AttachPoints;
use hwtally_linux::simulation::{CorePmu, Running, Simulated};

use super::*;

const CHILD: u32 = 7;

/// Counts for 3 ms on one core of two threads, each of which runs 1,000 cycles and 2,000
/// instructions a millisecond. Without rows by place, only a command on the first is counted.
fn count(options: &Options) -> Report {
    let mut machine = Machine::from_model("zen3").unwrap();
    machine.set_topology([0, 1].map(|cpu| CpuPlace { cpu, package: 0, die: 0, core: 0 }).into());
    let kernel = Simulated::new(2).with_pmu(CorePmu::new(6));
    let places = match options.aggregation {
        AggregationMode::None => AttachPoints::of_child(CHILD),
        _ => AttachPoints::of_cpus(vec![0, 1]),
    };
    let counters = Attached::open(kernel.clone(), &machine, options, &places).unwrap();
    kernel.exec(CHILD);
    kernel.run(Duration::from_millis(3), &[Running { tid: CHILD, ..Running::default() }]);
    counters.finish(None)
}

fn events(list: &str, aggregation: AggregationMode) -> Options {
    Options { aggregation, events: vec![(list.into(), None)], ..Options::default() }
}

fn columns(separator: &str) -> Style {
    Style { form: Form::Columns(separator.into()), ..Style::default() }
}

fn printed(options: &Options, style: Style) -> String {
    let (mut layout, mut text) =
        (Layout::new(Style { mode: options.aggregation, ..style }), Vec::new());
    layout.write(&mut text, Time::None, &count(options)).unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn places_lead_the_line_as_in_perf() {
    let json = Style { form: Form::Json, ..Style::default() };
    let by_cpu = events("cycles", AggregationMode::Cpu);
    assert!(printed(&by_cpu, columns(",")).starts_with("CPU0,3000,,cycles,3000000,100.00,,\n"));
    assert!(
        printed(&by_cpu, json.clone())
            .starts_with(r#"{"cpu" : "0", "counter-value" : "3000.000000", "#)
    );
    let by_core = events("cycles", AggregationMode::Core);
    assert_eq!(printed(&by_core, columns(",")), "S0-D0-C0,2,6000,,cycles,6000000,100.00,,\n");
    assert!(
        printed(&by_core, json).starts_with(r#"{"core" : "S0-D0-C0", "aggregate-number" : 2, "#)
    );
}

#[test]
fn a_percore_event_is_summed_over_the_threads_of_its_core() {
    let options = events("cpu/event=0x76,percore,name=core/,cycles", AggregationMode::Cpu);
    let counts = |options: &Options| -> Vec<String> {
        let text = printed(options, columns(";"));
        text.lines().map(|line| Vec::from_iter(line.split(';').take(4)).join(";")).collect()
    };
    let own = counts(&events("cpu/event=0x76,name=core/", AggregationMode::Core));
    let sum = own[0].split(';').nth(2).unwrap();
    assert_eq!(
        counts(&options),
        [&format!("S0-D0-C0;{sum};;core"), "CPU0;3000;;cycles", "CPU1;3000;;cycles"]
    );
    let shown = counts(&Options { percore_show_thread: true, ..options.clone() });
    assert_eq!(shown[..2], [format!("CPU0;{sum};;core"), format!("CPU1;{sum};;core")]);
}

/// JMH's `perf` profiler reads what stands before a `#`, and divides cycles by instructions.
#[test]
fn jmh_finds_cycles_and_instructions_in_the_table() {
    let text = printed(&Options { detailed: 3, ..Options::default() }, Style::default());
    let (_, table) = text.split_once("Performance counter stats").unwrap();
    let value = |event: &str| {
        let counts = table.lines().filter_map(|line| Some(line.split_once('#')?.0));
        Vec::from_iter(
            counts.filter_map(|count| count.trim().strip_suffix(event)?.trim().parse::<u64>().ok()),
        )
    };
    assert_eq!((value(" cycles"), value(" instructions")), (vec![3000], vec![6000]));
    let ipc = "              6000      instructions                     #    2.00  insn per cycle";
    assert!(table.contains(ipc), "{table}");
}

/// toplev matches lines to the events that it asked for by their order, and names some twice.
#[test]
fn toplev_gets_a_line_for_each_event_in_its_order() {
    let asked = ["cpu/event=0xc0,umask=0x0/", "cycles", "cpu/event=0xc2,umask=0x0/", "cycles"];
    let list = format!("{{{}}},{{{}}}", asked[..2].join(","), asked[2..].join(","));
    let text = printed(&events(&list, AggregationMode::None), columns(";"));
    let lines: Vec<Vec<_>> = text.lines().map(|line| line.split(';').collect()).collect();
    assert_eq!(Vec::from_iter(lines.iter().map(|line| line[2])), asked);
    assert!(
        lines.iter().all(|line| line[0].parse::<u64>().is_ok() && line[4] == "100.00"),
        "{text}"
    );
}

/// Arm's topdown-tool counts ever larger groups on one core, until a count is missing.
#[test]
fn topdown_tool_can_tell_how_many_counters_there_are() {
    let fits = |count: usize| {
        let group = format!(
            "{{{}}}",
            Vec::from_iter((0..count).map(|code| format!("r{code:x}"))).join(",")
        );
        let text = printed(&events(&group, AggregationMode::Cpu), columns("\t"));
        text.lines().all(|line| line.split('\t').nth(1).unwrap().parse::<u64>().is_ok())
    };
    assert_eq!((fits(4), fits(7)), (true, false));
}

/// rustc-perf and JMH's perfnorm read the count, the name and the share of the time.
#[test]
fn hardware_counts_keep_their_columns() {
    let text = printed(&events("instructions:u,cycles:u", AggregationMode::None), columns(";"));
    let expected = "6000;;instructions:u;3000000;100.00;2.00;insn per cycle\n3000;;cycles:u;3000000;100.00;;\n";
    assert_eq!(text, expected);
}

#[test]
fn metrics_alone_have_a_line_for_each_place() {
    let options = events("cycles,instructions", AggregationMode::Cpu);
    let only = |style| printed(&options, Style { metrics_only: true, ..style });
    assert_eq!(only(columns(",")), "cpu,insn per cycle,\nCPU0,2.00,\nCPU1,2.00,\n");
    let json = only(Style { form: Form::Json, ..Style::default() });
    assert!(json.starts_with("{\"cpu\" : \"0\", \"insn per cycle\" : \"2.00\"}\n"), "{json}");
    let table = "\n              insn per cycle\nCPU0                    2.00\n";
    assert!(only(Style::default()).contains(table));
}
