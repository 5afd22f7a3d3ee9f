//! Reports a guest's recordings on this machine, which must give the guest's own rows.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::cmd;

use crate::toolchains::Tools;

pub(super) fn compare(tools: &Tools, root: &Path, out: &Path) -> Result<String> {
    let shell = &tools.shell;
    let hwtally = tools.build_for_host()?;
    let mut total = 0;
    for name in ["frame-pointers", "dwarf"] {
        let report = cmd!(shell, "{hwtally} report -i {out}/{name}.data --format json")
            .args(["--children", "--sort", "dso,symbol"])
            .args([Path::new("--symfs"), root, Path::new("--kallsyms"), &out.join("kallsyms")]);
        let here = rows(&report.read()?)?;
        let there = rows(&shell.read_file(out.join(name).with_extension("json"))?)?;
        let only = |these: &[Value], those: &[Value]| {
            Value::from_iter(these.iter().filter(|row| !those.contains(row)).take(5).cloned())
        };
        ensure!(
            here == there,
            "--symfs changes the rows of {name}.data: {} here, but {} in the guest",
            only(&here, &there),
            only(&there, &here)
        );
        total += here.len();
    }
    Ok(format!("the host's report with --symfs: the same {total} rows"))
}

fn rows(report: &str) -> Result<Vec<Value>> {
    let report: Value = serde_json::from_str(report)?;
    let rows = report["events"][0]["rows"].as_array().filter(|rows| !rows.is_empty());
    rows.cloned().context("the report has no rows")
}
