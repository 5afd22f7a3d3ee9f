//! A file that is not the one that ran gives no names.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use super::workloads::*;
use crate::common::{is_root, needs, needs_program};

#[test]
fn a_rebuilt_binary_with_no_build_id_does_not_name_an_earlier_recording() {
    let Some(folder) = with_compiler().filter(|_| needs_program("perf")) else { return };
    // The linker makes a new inode, and cp writes into the old one.
    for (recorder, replace) in [("perf", "mv"), ("perf", "cp"), (crate::common::BINARY, "cp")] {
        build_spin(&folder, "innocent", "-Wl,--build-id=none -o new");
        build_spin(&folder, "hot_leaf", "-Wl,--build-id=none");
        folder.run(recorder, &format!("{RECORD} -N ./app")).ok();
        assert_mostly(&stacks(&folder, ""), "hot_leaf");
        // File times advance in clock ticks.
        std::thread::sleep(Duration::from_millis(20));
        folder.run(replace, "new app").ok();
        let after = stacks(&folder, "").says("app has changed since the recording");
        assert_eq!(share(&after, "innocent"), 0);
    }
}

#[test]
fn a_perf_map_that_is_older_than_the_process_or_another_users_is_not_used() {
    let Some(folder) = with_jit("") else { return };
    let map = Litter(folder.hwtally(&format!("{RECORD} -N ./app")).ok().stdout.trim().to_owned());
    assert_mostly(&stacks(&folder, ""), "jitted_countdown");

    let set_time = |time| File::open(&map.0).unwrap().set_modified(time).unwrap();
    set_time(SystemTime::now() - Duration::from_secs(3600));
    assert_eq!(share(&stacks(&folder, "").says("older than the process"), "jitted"), 0);

    if needs("root", is_root()) {
        set_time(SystemTime::now());
        std::os::unix::fs::chown(&map.0, Some(65534), None).unwrap();
        assert_eq!(share(&stacks(&folder, "").says("belongs to another user"), "jitted"), 0);
        assert_mostly(&stacks(&folder, "--symfs /"), "jitted_countdown");
    }
}

#[test]
fn an_empty_kallsyms_is_reported_even_if_no_sample_needs_it() {
    let Some(folder) = with_compiler() else { return };
    build_spin(&folder, "hot_leaf", "");
    folder.hwtally(&format!("{RECORD} ./app")).ok();
    fs::write(folder.join("empty"), "").unwrap();
    stacks(&folder, "--kallsyms empty").says("empty has no symbols");
}
