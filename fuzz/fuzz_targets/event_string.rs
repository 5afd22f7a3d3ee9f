//! What follows `-e`, on one machine of each vendor.

#![no_main]

use hwtally_events::{Machine, Source};

thread_local! {
    static MACHINES: [Machine; 5] = ["alderlake", "zen4", "neoverse-n1", "power10", "imx95"]
        .map(|model| Machine::from_model(model).expect("a built-in model"));
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    MACHINES.with(|machines| {
        let machine = &machines[text.len() % machines.len()];
        match machine.resolve(&[text]) {
            Ok(groups) => {
                for event in groups.iter().flat_map(|group| &group.events) {
                    if let Source::Pmu(encoding) = &event.source {
                        machine.placement(encoding);
                    }
                }
            }
            Err(error) => drop(error.to_string()),
        }
    });
});
