//! A plan as one JSON document.

use std::io;

use serde_json::{Map, Value, json};

use super::view::{GroupView, Row, View};
use crate::output::json::Hex;
use crate::output::{self, Output};

pub(super) fn write(out: &mut Output, view: &View) -> io::Result<()> {
    let pmus =
        view.pmus.iter().map(|pmu| json!({"name": pmu.name, "description": pmu.description}));
    let body = json!({
        "ok": view.problems.is_empty(),
        "reason": view.problems.first().map(|problem| &problem.reason),
        "cpu": view.cpu,
        "pmus": pmus.collect::<Value>(),
        "groups": view.groups.iter().map(group).collect::<Value>(),
        "turns": view.turns,
        "timers": view.timers,
        "metrics": view.metrics,
        "refusals": view.problems,
    });
    output::json::write(out, &body, &view.warnings)
}

fn group(GroupView { group, rows }: &GroupView) -> Value {
    let registers = group.registers.iter().map(|(name, value)| (name.clone(), json!(Hex(*value))));
    json!({
        "pmu": group.pmu,
        "events": rows.iter().map(event).collect::<Value>(),
        "registers": registers.collect::<Map<_, _>>(),
        "share": group.share,
        "turn": group.turn,
    })
}

fn event(row: &Row) -> Value {
    json!({
        "name": row.member.event.name,
        "config": row.config().map(Hex),
        "counter": row.member.counter.map(|counter| counter.number()),
        "counter_name": row.member.counter.map(|counter| counter.to_string()),
        "replaces": row.replaces.map(Hex),
        "added": row.member.added,
        "metrics": row.metrics,
        "position": row.position,
        "open": row.member.event.encoding().map(output::json::encoding),
    })
}
