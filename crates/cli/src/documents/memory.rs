//! The memory summary as JSON.

use hwtally_analysis::memory::{Cost, HotAccess, Named, Pattern, Stall, Summary};
use hwtally_view::memory::{remedy, singular};
use serde_json::{Value, json};

use crate::output::json::Hex;

pub(crate) fn summary(summary: &Summary) -> Value {
    let latency = |cost: &Cost| (cost.timed > 0).then_some(cost.latency);
    let levels = summary.levels.iter().map(|level| {
        let [p50, p90, p99] = [50, 90, 99].map(|percent| level.latencies.percentile(percent));
        json!({
            "access": singular(level.kind), "level": level.level.name(), "samples": level.cost.samples,
            "hitm": level.hitm, "latency": latency(&level.cost), "p50": p50, "p90": p90, "p99": p99,
        })
    });
    let named = |all: &[Named]| -> Vec<Value> {
        let rows = all.iter().map(|Named { name, object, offset, cost }| {
            json!({
                "name": name, "object": object, "address": offset.map(Hex), "samples": cost.samples,
                "loads": cost.loads, "stores": cost.stores, "latency": latency(cost),
                "without_address": cost.unaddressed,
            })
        });
        rows.collect()
    };
    json!({
        "samples": summary.samples,
        "accesses": summary.total.samples,
        "caches": Vec::from_iter(summary.caches.levels.iter().map(|(level, bytes)| json!({"level": level, "bytes": bytes}))),
        "hot_accesses": Vec::from_iter(summary.accesses.iter().map(hot_access)),
        "levels": levels.collect::<Vec<_>>(),
        "functions": named(&summary.functions),
        "data": named(&summary.data),
    })
}

fn hot_access(access: &HotAccess) -> Value {
    let stride = if let Pattern::Stride(bytes) = access.pattern { bytes } else { None };
    json!({
        "function": access.function, "srcline": access.line.as_ref().map(ToString::to_string),
        "address": Hex(access.instruction.offset), "data": access.data, "beside": access.beside,
        "access": if access.writes { "store" } else { "load" },
        "samples": access.samples, "percent": (access.percent * 100.0).round() / 100.0,
        "pattern": access.pattern.key(), "stride": stride, "footprint": access.footprint,
        "shared": access.is_shared, "stall": access.stall.map(Stall::key), "advice": remedy(access),
    })
}
