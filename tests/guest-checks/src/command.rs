//! Runs command lines as a user would, and picks their JSON apart.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// The standard output of a shell command that must succeed.
pub(crate) fn shell(line: &str) -> Result<String> {
    let output = Command::new("sh").args(["-c", line]).output()?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{line}` ended with {}:\n{stderr}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

pub(crate) fn json(line: &str) -> Result<Value> {
    let text = shell(line)?;
    serde_json::from_str(&text).with_context(|| format!("`{line}` printed:\n{text}"))
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The events of `hwtally stat FLAGS -- COMMAND`.
pub(crate) fn stat(flags: &str, command: &str) -> Result<Vec<Value>> {
    let document = json(&format!("hwtally stat --format json {flags} -- {command}"))?;
    Ok(list(&document["events"]).to_vec())
}

pub(crate) fn value(event: &Value) -> Result<u64> {
    event["value"].as_u64().with_context(|| format!("there is no count in {event}"))
}

pub(crate) fn values(events: &[Value]) -> Result<Vec<u64>> {
    events.iter().map(value).collect()
}
