//! Event strings that perf cannot check for us here: other machines, and our own messages.

use hwtally_events::{Address, Breakpoint, Group, Missing, Source, Tool};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{encoding, events, fixture, missing, model};

fn names(groups: &[Group]) -> Vec<Vec<&str>> {
    groups
        .iter()
        .map(|group| group.events.iter().map(|event| event.name.as_str()).collect())
        .collect()
}

#[test]
fn a_hybrid_cpu_gets_a_group_for_each_core_type() {
    let groups = model("alderlake").resolve(&["{cycles:u,r1a8,cs}", "topdown-retiring"]).unwrap();
    let expected: [&[&str]; 3] = [
        &["cpu_atom/cycles/u", "cpu_atom/r1a8/", "cs"],
        &["cpu_core/cycles/u", "cpu_core/r1a8/"],
        &["cpu_core/topdown-retiring/"],
    ];
    assert_eq!(names(&groups), expected);
    let [atom, core] = [0, 1].map(|group| &groups[group].events[0]);
    assert_eq!((atom.origin, atom.total_name.as_str()), (core.origin, "cycles:u"));
    assert_eq!([atom, core].map(|event| event.encoding().unwrap().config), [10 << 32, 4 << 32]);
    assert_eq!(groups[0].events[1].encoding().unwrap().kind, 10);
}

#[test]
fn each_name_on_a_hybrid_cpu_resolves_to_that_instance_alone() {
    let machine = model("alderlake");
    for event in events(&machine, "LLC-loads:k,cycles/period=9/u,cpu/event=0xc0/,inst_retired.any")
    {
        let again = events(&machine, &event.name);
        assert_eq!(again.len(), 1, "{}", event.name);
        assert_eq!((again[0].modifiers, &again[0].terms), (event.modifiers, &event.terms));
        let code = |event: &hwtally_events::Event| machine.placement(event.encoding().unwrap());
        assert_eq!(code(&again[0]), code(&event));
    }
}

#[test]
fn each_arm_core_type_has_its_own_table() {
    let machine = fixture();
    assert_eq!(events(&machine, "l1d_cache").len(), 2);
    assert_eq!(
        names(&machine.resolve(&["stall_backend_ld_tlb"]).unwrap()),
        [["armv8_cortex_a55/stall_backend_ld_tlb/"]]
    );
}

#[test]
fn families_wildcards_and_bare_names_reach_every_box_with_its_scale() {
    let machine = fixture();
    for text in ["uncore_imc/reads/", "imc/READS/", "imc_*/reads/", "reads", "imc/event=reads/"] {
        let found = events(&machine, text);
        let kinds: Vec<_> = found.iter().map(|event| event.encoding().unwrap().kind).collect();
        assert_eq!(kinds, [22, 30], "{text}");
        assert_eq!(
            (found[1].origin, found[1].scale, found[1].unit.as_str()),
            (0, 1.0 / 16384.0, "MiB")
        );
    }
    let groups = machine.resolve(&["{imc/reads/,imc/event=5/}"]).unwrap();
    assert_eq!(names(&groups), [["imc/reads/", "imc/event=5/"]; 2]);
}

/// perf ORs the two values, and so samples loads of 31 cycles and more.
#[test]
fn a_term_replaces_the_named_events_own_value() {
    assert_eq!(encoding(&model("skylake"), "cpu/mem-loads,ldlat=30/").config1, 30);
}

#[test]
fn a_field_on_a_generic_event_refines_the_cpus_own_code() {
    let refined = encoding(&model("zen4"), "cpu/branches,cmask=2/");
    assert_eq!((refined.kind, refined.config), (4, 0x200_00c2));
}

#[test]
fn a_parameter_must_be_given() {
    let machine = fixture();
    assert_eq!(encoding(&machine, "hv_24x7/pm_pb_cyc,chip=3/").config, 0x18_0003_0000);
    let error = machine.resolve(&["PM_PB_CYC"]).unwrap_err().to_string();
    assert!(error.contains("hv_24x7/PM_PB_CYC,chip=0/"), "{error}");
}

#[test]
fn split_fields_and_other_architectures_names_encode() {
    assert_eq!(encoding(&model("imx95"), "imx9_ddr0/eddrtq_pm_wr_beat_filt/").config, 0x2_0049);
    assert_eq!(encoding(&model("imx95"), "imx95_ddr.cycles").kind, 11);
    assert_eq!(encoding(&model("power9"), "PM_RUN_CYC").config, 0x200f4);
    assert_eq!(
        encoding(&model("neoverse-v2"), "armv8_pmuv3/stall_slot,long/").words(),
        [0x3f, 1, 0, 0]
    );
}

#[test]
fn breakpoints_take_symbols() {
    let machine = model("zen4");
    let address = Address::Symbol { name: "app::COUNTER".into(), offset: 8 };
    let found = events(&machine, "mem:app::COUNTER+0x8/8:w/name=hits/u,duration_time");
    assert_eq!(
        found[0].source,
        Source::Breakpoint(Breakpoint { address, length: Some(8), access: 2 })
    );
    assert_eq!((found[0].name.as_str(), found[0].modifiers.exclude_kernel), ("hits", true));
    assert_eq!(found[1].source, Source::Tool(Tool::Duration));
}

#[test]
fn sampling_terms_are_kept_and_blanks_and_case_are_forgiven() {
    let text =
        " { CYCLES/freq=99, call-graph=dwarf,stack-size=512,branch_type=u,no-inherit/ , cs }:SW ";
    let group = model("zen4").resolve(&[text]).unwrap().remove(0);
    let terms = &group.events[0].terms;
    assert_eq!((terms.freq, terms.stack_size, terms.inherit), (Some(99), Some(512), Some(false)));
    assert_eq!((terms.call_graph.as_deref(), terms.branch_type), (Some("dwarf"), Some(0b1001)));
    assert!(group.weak && group.events[1].modifiers.sample_read);
}

#[test]
fn a_real_event_that_the_machine_lacks_is_no_error() {
    let zen = model("zen4");
    assert!(missing(&zen, "mem_load_retired.l3_miss").to_string().contains("alderlake"));
    assert!(matches!(missing(&zen, "cpu/PM_RUN_CYC/"), Missing::OtherCpu(_)));
    assert_eq!(missing(&zen, "unc_m_cas_count.rd"), Missing::NoPmu("uncore_imc".into()));
    assert_eq!(missing(&zen, "power/energy-pkg/"), Missing::NoPmu("power".into()));
    assert_eq!(missing(&zen, "sched:sched_switch"), Missing::NotLive);
    let mut guest = zen;
    guest.pmus.retain(|pmu| pmu.core.is_none());
    guest.guest = true;
    for text in ["ex_ret_instr", "cpu/event=0xc0/", "mem-loads"] {
        assert_eq!(missing(&guest, text), Missing::NoCorePmu { guest: true });
    }
}

#[test]
fn errors_point_at_the_place_and_suggest() {
    let machine = model("skylake");
    for (text, place, says) in [
        ("cs,cylces", "cylces", "did you mean 'cycles'"),
        ("inst_retierd.any:u", "inst_retierd.any", "did you mean 'inst_retired.any'"),
        ("cpu/evnt=1/", "evnt", "did you mean 'event'"),
        ("cpu/mem-lods/", "mem-lods", "did you mean 'mem-loads'"),
        ("cpi/event=1/", "cpi", "did you mean 'cpu'"),
        ("cpu", "cpu", "is a PMU"),
        ("cycles:ux", "x", "no modifier"),
        ("cycles:uu", "u", "twice"),
        ("{cycles:pp}:pp", "pp", "highest precision"),
        ("cycles:b", "b", "not supported"),
        ("cpu/umask=0x100/", "umask=0x100", "up to 0xff"),
        ("cpu/umask=zz/", "zz", "number"),
        ("cpu/event=1", "", "'/' that ends"),
        ("cpu/mem-loads,mem-stores/", "mem-stores", "only one"),
        ("cpu/L1-icache-loads,cmask=1/", "cmask=1", "generic event"),
        ("{cycles,{cs}}", "{", "another group"),
        ("{cycles", "", "'}' that ends"),
        ("cycles,,cs", ",", "expected an event"),
        ("cycles cs", "c", "expected ','"),
        ("mem:0x10:rr", "rr", "access"),
        ("mem:0xfffffffffffffffff", "0xfffffffffffffffff", "64-bit"),
        ("cs/call-graph=yes/", "yes", "fp, dwarf"),
        ("cycles，cs", "，", "expected ','"),
        ("", "", "expected an event"),
    ] {
        let error = machine.resolve(&[text]).expect_err(text);
        assert_eq!(&text[error.span.clone()], place, "{error}");
        assert!(error.to_string().contains(says), "{error}");
    }
    let shown = machine.resolve(&["cs,cylces"]).unwrap_err().to_string();
    assert!(shown.ends_with("\n  cs,cylces\n     ^^^^^^"), "{shown}");
}

#[test]
fn a_huge_string_gets_a_short_message() {
    for text in ["{".repeat(100_000), "x".repeat(100_000), "cs,".repeat(10_000)] {
        assert!(model("zen4").resolve(&[text]).unwrap_err().to_string().len() < 400);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_string_resolves_or_is_refused_at_a_real_place(
        text in r"(cs|cycles|cpu/|event=|mem:|r1|0x|name=|[{},:/='+*uké 1]){0,10}"
    ) {
        match model("alderlake").resolve(&[&text]) {
            Ok(groups) => prop_assert!(groups.iter().all(|group| !group.events.is_empty())),
            Err(error) => prop_assert!(text.get(error.span.clone()).is_some(), "{}", error),
        }
    }
}
