//! What is timed. Both tools get the same command line.

use anyhow::Result;

use super::agreement;
use super::inputs::Input;

pub(super) struct Case {
    pub(super) name: &'static str,
    /// The input is named by `-i`, unless the word `INPUT` stands for it.
    pub(super) line: &'static str,
    pub(super) input: Option<Input>,
    /// The target: so many times faster.
    pub(super) faster: f64,
    /// The target: so many times less memory.
    pub(super) smaller: Option<u64>,
    /// Compares our output with perf's, where two runs can be expected to agree.
    pub(super) check: Option<fn(&str, &str) -> Result<()>>,
}

const SYNTHETIC: Case = Case {
    name: "report",
    line: "report --stdio",
    input: Some(Input::Synthetic),
    faster: 50.0,
    smaller: Some(1),
    check: Some(agreement::shares_by_symbol),
};

pub(super) const CASES: [Case; 12] = [
    SYNTHETIC,
    Case {
        name: "script",
        line: "script",
        faster: 15.0,
        check: Some(agreement::samples),
        ..SYNTHETIC
    },
    Case {
        name: "mem-levels",
        line: "mem report --stdio --sort mem",
        faster: 12.0,
        check: Some(agreement::samples_by_row),
        ..SYNTHETIC
    },
    Case {
        name: "mem",
        line: "mem report --stdio",
        faster: 25.0,
        smaller: Some(4),
        check: Some(agreement::samples_by_latency),
        ..SYNTHETIC
    },
    Case {
        name: "c2c",
        line: "c2c report --stdio",
        faster: 80.0,
        smaller: Some(10),
        check: Some(agreement::c2c_totals),
        ..SYNTHETIC
    },
    Case {
        name: "children",
        line: "report --stdio --children",
        input: Some(Input::Compiler),
        faster: 40.0,
        smaller: Some(10),
        ..SYNTHETIC
    },
    Case {
        name: "dwarf",
        line: "report --stdio --children",
        input: Some(Input::Interpreter),
        faster: 35.0,
        smaller: None,
        ..SYNTHETIC
    },
    Case {
        name: "srcline",
        line: "report --stdio --sort srcline",
        input: Some(Input::Compiler),
        faster: 12.0,
        smaller: None,
        check: Some(agreement::totals),
    },
    Case {
        name: "annotate",
        line: "annotate --stdio -n --percent-limit 0.1",
        // perf disassembles the wrong addresses in rustc's libraries, which BOLT has rearranged.
        input: Some(Input::Interpreter),
        faster: 10.0,
        smaller: None,
        check: Some(agreement::samples_by_instruction),
    },
    Case {
        name: "diff",
        line: "diff INPUT INPUT",
        input: Some(Input::Compiler),
        faster: 10.0,
        smaller: None,
        check: None,
    },
    Case {
        name: "record",
        line: "record -q -e cpu-clock true",
        input: None,
        faster: 30.0,
        smaller: None,
        check: None,
    },
    Case {
        name: "stat",
        line: "stat -e task-clock true",
        input: None,
        faster: 1.0,
        smaller: None,
        check: None,
    },
];
