//! The memory summary as JSON.

use hwtally_analysis::memory::{Cost, Named, Summary};
use hwtally_view::memory::singular;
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
        "levels": levels.collect::<Vec<_>>(),
        "functions": named(&summary.functions),
        "data": named(&summary.data),
    })
}
