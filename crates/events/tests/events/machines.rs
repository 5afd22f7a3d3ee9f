//! Reading, saving and recognising machines.

use std::fs;

use hwtally_events::{Counters, CpuId, Design, Machine};

use crate::{changed, encoding, fixture, model, shared_machine};

#[test]
fn a_folder_of_schema_1_stays_readable() {
    let machine = fixture();
    assert_eq!((machine.cpu_name.as_str(), machine.nmi_watchdog), ("a made-up board", Some(true)));
    assert_eq!(machine.topology()[1].package, 1);
    let cores: Vec<_> = machine.core_pmus().map(|pmu| pmu.core.unwrap()).collect();
    assert_eq!(cores[0].counters, Some(Counters { general: 4, fixed: 1 }));
    assert_eq!(cores[1].id, CpuId::Arm { midr: 0x414f_d0b0 });
}

#[test]
fn what_is_saved_reads_back_the_same() {
    let models = ["power9", "imx95", "cortex-a53", "meteorlake", "cascadelakex", "zen5"].map(model);
    for machine in models.into_iter().chain([fixture()]) {
        let folder = tempfile::tempdir().unwrap();
        machine.save(folder.path()).unwrap();
        let copy = Machine::from_folder(folder.path()).unwrap();
        assert_eq!(
            (copy.cpu, copy.topology(), copy.guest),
            (machine.cpu, machine.topology(), machine.guest)
        );
        for pmu in &machine.pmus {
            let same = copy.pmu(&pmu.name).unwrap();
            assert_eq!((same.kind, same.core, same.cpumask()), (pmu.kind, pmu.core, pmu.cpumask()));
            assert!(pmu.formats().iter().all(|format| same.format(&format.name) == Some(format)));
            assert!(pmu.events().iter().all(|event| same.event(&event.name) == Some(event)));
        }
    }
}

/// Rewrites every file under `folder`.
fn rewrite(folder: &std::path::Path, change: fn(&str) -> String) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            rewrite(&path, change);
        } else {
            fs::write(&path, change(&fs::read_to_string(&path).unwrap())).unwrap();
        }
    }
}

#[test]
fn a_saved_machine_survives_other_line_ends_and_byte_order_marks() {
    let changes: [fn(&str) -> String; 2] =
        [|text| format!("\u{feff}{}", text.replace('\n', "\r\n")), |text| text.replace('\n', "\r")];
    let clean = model("alderlake");
    for change in changes {
        let (copy, _folder) = changed("alderlake", |folder| {
            fs::write(folder.join("machine.json"), "{\n\"schema\": 1,\n\"guest\": true}\n")
                .unwrap();
            rewrite(folder, change);
        });
        assert_eq!((copy.cpu, &copy.online, copy.guest), (clean.cpu, &clean.online, true));
        assert_eq!(copy.pmu("cpu_atom").unwrap().cpus(), Some(&[2, 3][..]));
        assert_eq!(encoding(&copy, "cpu_core/mem-loads/"), encoding(&clean, "cpu_core/mem-loads/"));
    }
}

#[test]
fn a_newer_schema_and_a_copy_with_dangling_links_are_refused_with_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let error = || Machine::from_folder(folder.path()).unwrap_err().to_string();
    model("zen4").save(folder.path()).unwrap();
    fs::write(folder.path().join("machine.json"), r#"{"schema": 2, "topology": "new"}"#).unwrap();
    assert!(error().contains("schema 2"), "{}", error());
    std::os::unix::fs::symlink("../../../devices/msr", folder.path().join("devices/msr")).unwrap();
    assert!(error().contains("follow its links"), "{}", error());
}

#[test]
fn every_model_has_a_table_whose_events_its_pmu_can_take() {
    for name in Machine::model_names() {
        let machine = model(name);
        for pmu in machine.core_pmus() {
            let events = machine.named_events(pmu);
            assert!(events.len() > pmu.events().len() + 15, "{name}");
            for event in events {
                assert_eq!(
                    machine.encode_named(pmu, event).err(),
                    None,
                    "{} on {name}",
                    event.name
                );
            }
        }
    }
}

#[test]
fn models_agree_with_what_real_kernels_show() {
    for (folder, name) in [
        ("qemu-powernv8", "power8"),
        ("qemu-powernv9", "power9"),
        ("qemu-pseries-power10", "power10"),
        ("qemu-pseries-power11", "Power11"),
        ("qemu-arm64-n1", "neoverse_n1"),
        ("imx93", "i.MX93"),
        ("imx95", "imx95"),
    ] {
        let (Some(real), built_in) = (shared_machine(folder), model(name)) else { return };
        let own = |pmu: &&hwtally_events::Pmu| !pmu.events().is_empty();
        let pmu = real.pmus.iter().find(own).unwrap();
        let twin = built_in.pmus_called(&pmu.name)[0];
        assert_eq!(pmu.core.map(|core| core.design), twin.core.map(|core| core.design));
        assert!(
            pmu.formats().iter().all(|format| twin.format(&format.name) == Some(format)),
            "{name}"
        );
        for event in pmu.events() {
            let text = format!("{}/{}/", pmu.name, event.name);
            assert_eq!(encoding(&real, &text).config, encoding(&built_in, &text).config, "{text}");
        }
    }
}

#[test]
fn power_is_recognised_with_its_revision_and_its_platform() {
    let Some((bare, guest)) =
        shared_machine("qemu-powernv9").zip(shared_machine("qemu-pseries-power11"))
    else {
        return;
    };
    assert_eq!(
        (bare.cpu, bare.power_hv, bare.guest),
        (CpuId::Power { pvr: 0x004e_1202 }, true, false)
    );
    assert_eq!(
        (guest.pmu("cpu").unwrap().core.unwrap().design, guest.guest),
        (Design::Power(11), true)
    );
}
