//! The checks on the running kernel, as it is and with its answers falsified.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::ffi::CStr;
use std::os::fd::OwnedFd;
use std::time::Duration;

use hwtally_counting::verify::{Method, Report, Status, run};
use hwtally_events::Machine;
use hwtally_format::attr::{Attr, AttrFlags, kind};
use hwtally_linux::process::{End, ProcessError, Workload};
use hwtally_linux::record::RingKernel;
use hwtally_linux::{AttachPoint, Circumstances, Errno, Kernel, Linux};

/// Linux, with what is opened and what is read changed on the way.
#[derive(Clone, Copy)]
struct Falsified {
    open: fn(&mut Attr),
    read: fn(&mut [u64]),
}

const HONEST: Falsified = Falsified { open: |_| (), read: |_| () };

macro_rules! unchanged {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        $(fn $name(&self, $($argument: $type),*) -> $result { Linux.$name($($argument),*) })*
    };
}

impl Kernel for Falsified {
    type Event = OwnedFd;

    fn open(
        &self,
        attr: &Attr,
        at: &AttachPoint,
        leader: Option<&OwnedFd>,
    ) -> Result<OwnedFd, Errno> {
        let mut attr = *attr;
        (self.open)(&mut attr);
        Linux.open(&attr, at, leader)
    }

    fn read(&self, event: &OwnedFd, words: &mut [u64]) -> Result<usize, Errno> {
        Linux.read(event, words).inspect(|length| (self.read)(&mut words[..*length]))
    }

    unchanged! {
        fn enable(event: &OwnedFd) -> Result<(), Errno>;
        fn disable(event: &OwnedFd) -> Result<(), Errno>;
        fn id(event: &OwnedFd) -> Result<u64, Errno>;
        fn set_filter(event: &OwnedFd, filter: &CStr) -> Result<(), Errno>;
        fn now() -> Duration;
        fn circumstances() -> Circumstances;
    }
}

impl RingKernel for Falsified {
    type Ring = <Linux as RingKernel>::Ring;
    type Poller = <Linux as RingKernel>::Poller;
    type Workload = Workload;

    unchanged! {
        fn map(event: &OwnedFd, size: usize, aux: Option<usize>) -> Result<Self::Ring, Errno>;
        fn set_output(event: &OwnedFd, owner: &OwnedFd) -> Result<(), Errno>;
        fn poller(owners: &[&OwnedFd]) -> Result<Self::Poller, Errno>;
        fn poll(poller: &Self::Poller, workload: &mut Workload, timeout: Duration) -> Result<Option<End>, ProcessError>;
        fn remove_output(event: &OwnedFd) -> Result<(), Errno>;
        fn watch(poller: &Self::Poller, fd: std::os::fd::BorrowedFd) -> Result<(), Errno>;
        fn stop(workload: &mut Workload) -> ();
        fn hasten() -> ();
        fn runnable_threads() -> Option<u64>;
        fn usable_cpus() -> usize;
        fn online_cpus() -> Option<Vec<u32>>;
    }
}

/// `None` where no event opens.
fn verify(kernel: Falsified) -> Option<Report> {
    let report = run(&kernel, &Machine::live().unwrap());
    if report.results[0].status == Status::Skipped {
        assert!(std::env::var_os("CI").is_none() && !report.passed, "{report:#?}");
        eprintln!("skipped: needs perf events");
        return None;
    }
    Some(report)
}

fn wrong(report: &Report, event: &str) -> Vec<Method> {
    let own = report.results.iter().filter(|result| result.event == event);
    own.filter(|result| result.status == Status::Mismatch).map(|result| result.method).collect()
}

#[test]
fn an_honest_kernel_passes() {
    let Some(report) = verify(HONEST) else { return };
    assert!(report.passed, "{report:#?}");
    assert!(report.results.iter().all(|result| result.hardware || result.status == Status::Ok));
}

#[test]
fn counts_that_are_a_twentieth_too_high_fail() {
    // A lone event's count comes before the two times, and a group's last count after them.
    let read = |words: &mut [u64]| match words {
        [count, _, _] | [_, _, _, .., count] => *count += *count / 20,
        _ => {}
    };
    let Some(report) = verify(Falsified { read, ..HONEST }) else { return };
    assert!(!report.passed);
    assert_eq!(wrong(&report, "page-faults"), [Method::Stat, Method::Group]);
}

#[test]
fn sampling_that_opens_and_gives_no_samples_fails() {
    let open = |attr: &mut Attr| {
        if attr.sample_period > 0 {
            attr.flags |= AttrFlags::EXCLUDE_USER;
        }
    };
    let Some(report) = verify(Falsified { open, ..HONEST }) else { return };
    assert_eq!((report.passed, wrong(&report, "page-faults")), (false, vec![Method::Sampling]));
    assert_eq!(wrong(&report, "cpu-clock"), [Method::MemorySource]);
}

/// As under a hypervisor that offers counters and connects none.
#[test]
fn hardware_counters_that_open_and_stay_at_zero_fail() {
    const DUMMY: u64 = 9;
    let open = |attr: &mut Attr| {
        if [kind::HARDWARE, kind::HW_CACHE].contains(&attr.kind) {
            (attr.kind, attr.config) = (kind::SOFTWARE, DUMMY);
        }
    };
    let mut machine = Machine::from_model("zen4").unwrap();
    machine.online = Machine::live().unwrap().online;
    let report = run(&Falsified { open, ..HONEST }, &machine);
    if report.results[0].status == Status::Ok {
        assert_eq!(wrong(&report, "instructions"), [Method::Stat, Method::Group]);
        assert_eq!(wrong(&report, "cycles"), [Method::Sampling]);
    }
    assert!(!report.passed);
}
