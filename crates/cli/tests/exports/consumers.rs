//! DuckDB, Google's pprof and flamegraph.pl find the totals that were planted, or that `report` has.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::planted::{INPUT, LINE, ODD_FUNCTION, ODD_THREAD, PID, Planted};
use crate::common::{Folder, Run, needs, needs_program, shared};

/// Where Debian's libdevel-nytprof-perl has it.
const FLAMEGRAPH: &str = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl";

fn sql(folder: &Folder, query: &str) -> Value {
    Run::of(folder.command("duckdb").args(["-json", "-c", query])).ok().json()
}

fn needs_pprof() -> bool {
    let go = Command::new("go").arg("version").output();
    needs("Go, for `go tool pprof`", go.is_ok_and(|output| output.status.success()))
}

/// Each function's name, own value and total.
fn pprof_top(folder: &Folder, flags: &str) -> Vec<(String, u64, u64)> {
    let line = format!("tool pprof -top -nodefraction=0 -symbolize=none {flags} out.pb.gz");
    let top = folder.run("go", &line).ok().stdout;
    let rows = top.lines().skip_while(|line| !line.contains("flat%")).skip(1).map(|line| {
        let words: Vec<&str> = line.split_whitespace().collect();
        let number = |word: &str| word.trim_end_matches(char::is_alphabetic).parse().unwrap();
        (words[5..].join(" "), number(words[0]), number(words[3]))
    });
    rows.collect()
}

#[test]
fn duckdb_queries_several_hosts_at_once() {
    if !needs_program("duckdb") {
        return;
    }
    let fleet = Folder::new();
    for (host, planted, command) in
        [("web", Planted::program(), "report"), ("db", Planted::sharing(), "mem report")]
    {
        let file = fleet.join(format!("{host}.parquet"));
        let line = format!("{command} {INPUT} --format parquet -o '{}'", file.display());
        planted.save(host).hwtally(&line).ok();
    }
    let query =
        "SELECT host, count(*) AS n, sum(period)::INT AS period, sum(latency)::INT AS latency,
                 count(data_address) AS addresses FROM '*.parquet' GROUP BY ALL ORDER BY host";
    let expected = json!([
        { "host": "db", "n": 120, "period": 120, "latency": 8200, "addresses": 120 },
        { "host": "web", "n": 100, "period": 10_000, "latency": null, "addresses": 0 },
    ]);
    assert_eq!(sql(&fleet, query), expected);

    let query = "SELECT epoch_ms(time) AS ms, cpu::INT AS cpu, tid::INT AS tid, comm, mode, symbol, stack, level
                 FROM 'web.parquet' ORDER BY clock_ns DESC LIMIT 1";
    let expected = json!([{
        "ms": 1_704_067_200_099u64, "cpu": 1, "tid": PID + 1, "comm": ODD_THREAD, "mode": "user",
        "symbol": ODD_FUNCTION, "stack": [ODD_FUNCTION, "serve"], "level": null,
    }]);
    assert_eq!(sql(&fleet, query), expected);

    let query = "SELECT data_address::BIGINT AS address, data_dso, operation, level, address_source
                 FROM 'db.parquet' WHERE snoop = 'HitM' LIMIT 1";
    let expected = json!([{
        "address": LINE, "data_dso": "[heap]", "operation": "LOAD", "level": "L3", "address_source": "recorded",
    }]);
    assert_eq!(sql(&fleet, query), expected);

    let manual = include_str!("../../../../docs/exports.md");
    let queries = manual.split("```sql").skip(1).map(|rest| rest.split("```").next().unwrap());
    assert!(queries.map(|query| sql(&fleet, query)[0].is_object()).eq([true; 2]));
}

#[test]
fn rows_stay_in_time_order_across_row_groups() {
    if !needs_program("duckdb") {
        return;
    }
    let mut planted = Planted::program();
    planted.run(PID, &["main"], 66_000, 1);
    let folder = planted.save("one");
    folder.hwtally(&format!("report {INPUT} --format parquet -o out.parquet")).ok();
    let query = "SELECT count(*) AS in_place, sum(len(stack))::INT AS frames,
                     (SELECT num_row_groups FROM parquet_file_metadata('out.parquet')) AS groups
                 FROM read_parquet('out.parquet', file_row_number = true)
                 WHERE clock_ns = 1000000000 + 1000000 * file_row_number";
    assert_eq!(sql(&folder, query), json!([{ "in_place": 66_100, "frames": 66_270, "groups": 2 }]));
}

#[test]
fn pprof_finds_each_events_functions() {
    if !needs_pprof() {
        return;
    }
    let mut planted = Planted::program();
    planted.event("cache-misses:u");
    planted.run(PID, &["main", "parse"], 3, 7);
    let folder = planted.save("one");
    folder.hwtally(&format!("report {INPUT} --format pprof -o out.pb.gz")).ok();
    let has = |flags: &str, (name, own, total): (&str, u64, u64)| {
        let top = pprof_top(&folder, flags);
        assert!(top.contains(&(name.to_owned(), own, total)), "{name} in {top:?}");
    };
    for function in
        [("parse", 5000, 7000), ("lex", 3000, 3000), ("walk", 1500, 1500), ("main", 0, 8500)]
    {
        has("", function);
    }
    has("-sample_index=cycles_samples", ("lex", 50, 50));
    has("-sample_index=cache_misses_u", ("parse", 21, 21));
    has("-tagfocus=comm=app", ("lex", 2000, 2000));
}

#[test]
fn flamegraph_pl_draws_every_stack() {
    if !needs("flamegraph.pl", Path::new(FLAMEGRAPH).exists()) {
        return;
    }
    let folder = Planted::program().save("one");
    folder.hwtally(&format!("report {INPUT} --format folded -o out")).ok();
    let run = folder.run("perl", &format!("{FLAMEGRAPH} out")).ok();
    assert_eq!(run.stderr, "");
    run.prints("all (10,000 samples").prints("parse (7,000 samples").prints("serve (1,500 samples");
}

#[test]
fn real_recordings_have_the_totals_of_their_reports() {
    let Some(recordings) =
        shared("recordings").filter(|_| needs_program("duckdb") && needs_pprof())
    else {
        return;
    };
    for name in [
        "arm64-graviton-callchain-6-1",
        "armv7-multi-event-3-4",
        "group-sample-read-format-lost-dwarf-6-6",
        "mem-whiskeylake-loads-stores-hitm-5-15",
        "qemu-s390x-big-endian-callgraph-6-12",
    ] {
        let (folder, input) = (Folder::new(), recordings.join(format!("{name}.data")));
        let export =
            |flags: &str| folder.hwtally(&format!("report -i '{}' {flags}", input.display())).ok();
        let report = export("--format json").json();
        let events = report["events"].as_array().unwrap();
        let total =
            |key: &str| events.iter().map(|event| event[key].as_u64().unwrap()).sum::<u64>();

        export("--format parquet -o out.parquet");
        let query = "SELECT count(*) AS samples, sum(period)::BIGINT AS period FROM 'out.parquet'";
        let expected = json!([{ "samples": total("samples"), "period": total("period") }]);
        assert_eq!(sql(&folder, query), expected, "{name}");

        export("--format pprof -o out.pb.gz");
        let own = pprof_top(&folder, "-sample_index=0").into_iter().map(|(_, own, _)| own);
        assert_eq!(own.sum::<u64>(), events[0]["samples"], "{name}");

        let folded = export("--format folded").stdout;
        let costs =
            folded.lines().map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap());
        assert_eq!(costs.sum::<u64>(), total("period"), "{name}");
    }
}
