//! What holds for the formats with no other program to read them.

use hwtally_format::attr::SampleType;
use serde_json::Value;

use super::planted::{INPUT, PID, Planted};
use crate::common::{BINARY, needs_program};

const FORMATS: [&str; 5] = ["folded", "pprof", "firefox", "parquet", "html"];

#[test]
fn folded_stacks_have_one_line_each_whatever_the_names_hold() {
    let folder = Planted::program().save("one");
    let run = folder.hwtally(&format!("report {INPUT} --format folded")).ok();
    let expected = [
        r#"a:b\n</script>;serve;=</script><img_src=x_onerror=alert(1)><!--"':\u{1b}[2J_7 500"#,
        r"a:b\n</script>;serve;lex 1000",
        "app;main;parse 5000",
        "app;main;parse;lex 2000",
        "app;main;walk;walk;walk 1500",
    ];
    assert_eq!(run.stdout.lines().collect::<Vec<_>>(), expected);
    folder
        .hwtally(&format!("report {INPUT} --format folded -n"))
        .ok()
        .prints("app;main;parse 25\n");
}

#[test]
fn filters_choose_the_samples_that_they_do_in_a_report() {
    let folder = Planted::program().save("one");
    for (filter, expected) in [
        ("-S lex", 3000),
        ("--tid 71", 1500),
        ("-c app -S lex,walk", 3500),
        ("--cpu 1", 1500),
        ("--time 1.020,1.029", 5 * 200 + 5 * 50),
    ] {
        let folded = folder.hwtally(&format!("report {INPUT} --format folded {filter}")).ok();
        let costs = folded.stdout.lines().map(|line| line.rsplit(' ').next().unwrap());
        assert_eq!(
            costs.map(|cost| cost.parse::<u64>().unwrap()).sum::<u64>(),
            expected,
            "{filter}"
        );
        let report = folder.hwtally(&format!("report {INPUT} --format json {filter}")).json();
        let rows = report["events"][0]["rows"].as_array().unwrap();
        assert_eq!(rows.iter().map(|row| row["period"].as_u64().unwrap()).sum::<u64>(), expected);
    }
    for format in FORMATS {
        let run = folder.hwtally(&format!("report {INPUT} --format {format} -S nowhere -o out"));
        run.ok().says("no sample passes the filters");
    }
}

#[test]
fn events_are_never_added_together() {
    let mut planted = Planted::program();
    planted.event("cache-misses:u");
    planted.run(PID, &["main", "parse"], 3, 7);
    let run = planted.save("one").hwtally(&format!("report {INPUT} --format folded")).ok();
    run.prints("cache-misses:u;app;main;parse 21\n").prints("cycles;app;main;parse 5000\n");
}

#[test]
fn a_memory_report_weighs_stacks_by_latency() {
    let run =
        Planted::sharing().save("one").hwtally(&format!("mem report {INPUT} --format folded"));
    run.ok().prints(&format!("app;main;send {}\n", 20 * (200 + 1 + 5)));
    let plain = Planted::program().save("one");
    plain.hwtally(&format!("mem report {INPUT} --format folded")).exits(1).says("mem record");
}

#[test]
fn any_number_of_threads_writes_the_same_bytes() {
    let mut planted = Planted::new(SampleType::empty());
    for turn in 0..6000u32 {
        let (outer, inner) = (format!("outer{}", turn % 7), format!("inner{}", turn * turn % 1009));
        planted.run(PID + turn % 2, &["main", &outer, &inner], 1, 10);
    }
    let folder = planted.save("one");
    for format in FORMATS {
        let [one, many] = [1, 5].map(|threads| {
            folder
                .hwtally(&format!("report {INPUT} --format {format} --threads {threads} -o out"))
                .ok();
            std::fs::read(folder.join("out")).unwrap()
        });
        assert!(one.len() > 1000 && one == many, "{format}");
    }
}

#[test]
fn the_firefox_profile_has_each_sample_on_its_thread_with_its_stack() {
    let folder = Planted::program().save("one");
    let profile = folder.hwtally(&format!("report {INPUT} --format firefox")).ok().json();
    assert_eq!(profile["meta"]["startTime"], 1_704_067_200_000.0);
    let threads = profile["threads"].as_array().unwrap();
    let samples: Vec<_> = threads.iter().map(|thread| &thread["samples"]["length"]).collect();
    assert_eq!(samples, [80, 20]);

    let main = &threads[0];
    let at = |table: &str, column: &str, row: &Value| {
        &main[table][column][row.as_u64().unwrap() as usize]
    };
    let (mut stack, mut names) = (&main["samples"]["stack"][30], Vec::new());
    while !stack.is_null() {
        let name =
            at("funcTable", "name", at("frameTable", "func", at("stackTable", "frame", stack)));
        names.push(&main["stringArray"][name.as_u64().unwrap() as usize]);
        stack = at("stackTable", "prefix", stack);
    }
    assert_eq!(names, ["lex", "parse", "main"]);
}

#[test]
fn wrong_usage_is_refused_before_the_output_is_touched() {
    let folder = Planted::program().save("one");
    let run = folder.hwtally(&format!("report {INPUT} --format pprof --sort dso -o out"));
    run.exits(2).says("--sort shapes tables");
    assert!(!folder.join("out").exists());
    folder
        .hwtally(&format!("report {INPUT} --format folded -o ./perf.data"))
        .exits(2)
        .says("overwrite");
    folder.hwtally("stat --format html -- true").exits(2).says("add -I");
}

#[test]
fn a_full_disk_is_an_error() {
    let folder = Planted::program().save("one");
    for format in FORMATS {
        let run = folder.hwtally(&format!("report {INPUT} --format {format} -o /dev/full"));
        run.exits(1).says("cannot write to /dev/full");
    }
}

#[test]
fn binary_formats_stay_off_a_terminal() {
    if !needs_program("script") {
        return;
    }
    let folder = Planted::program().save("one");
    for format in ["pprof", "parquet"] {
        let line = format!("-qec \"'{BINARY}' report {INPUT} --format {format}\" /dev/null");
        folder.run("script", &line).exits(2).prints("add -o FILE");
    }
}
