//! Regions with known counts, on the running kernel.

#![expect(unsafe_code, reason = "a counting allocator")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};

use hwtally_measure::{Counters, ErrorKind, Status};

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

// SAFETY: the work is the system allocator's.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// A user's machine may lack the events. CI may not, but for emulators, which have no perf events.
fn opened(result: Result<Counters, hwtally_measure::Error>) -> Option<Counters> {
    let skip = |error: &_| {
        let is_required = std::env::var_os("CI").is_some() && cfg!(target_arch = "x86_64");
        assert!(!is_required, "{error}");
        eprintln!("skipped: {error}");
    };
    result.inspect_err(skip).ok()
}

fn write(variable: &AtomicU32, times: u32) {
    (0..times).for_each(|value| variable.store(value, Ordering::SeqCst));
}

fn writes_to(variable: &AtomicU32) -> String {
    format!("mem:{:p}/4:w", variable.as_ptr())
}

#[test]
fn a_region_counts_its_own_writes_and_no_others() {
    let variable = AtomicU32::new(0);
    let list = format!("page-faults,{},task-clock", writes_to(&variable));
    let Some(mut counters) = opened(Counters::new(&list)) else { return };
    for times in [100, 0, 7] {
        write(&variable, 3);
        let ((), counts) = counters.measure(|| write(&variable, times));
        let count = counts.iter().nth(1).unwrap();
        assert_eq!((count.value(), count.status()), (Some(times.into()), Status::Counted));
        assert!(counts.value("task-clock") > Some(0));
    }
}

#[test]
fn other_threads_count_only_when_inherited() {
    for (inherit, expected) in [(false, 0), (true, 50)] {
        let variable = AtomicU32::new(0);
        let counters = Counters::builder().inherit(inherit).open(&writes_to(&variable));
        let Some(mut counters) = opened(counters) else { return };
        let ((), counts) =
            counters.measure(|| std::thread::scope(|s| _ = s.spawn(|| write(&variable, 50))));
        assert_eq!(counts.iter().next().unwrap().value(), Some(expected));
    }
}

#[test]
fn reading_does_not_allocate() {
    let Some(mut counters) = opened(Counters::new("task-clock,page-faults")) else { return };
    let before = ALLOCATIONS.get();
    let ((), counts) = counters.measure(|| ());
    assert!(
        counts.iter().all(|count| count.value().is_some()) && counts.value("page-faults").is_some()
    );
    assert_eq!(ALLOCATIONS.get(), before);
}

#[test]
fn a_typo_is_a_syntax_error_with_a_suggestion() {
    let error = Counters::new("cylces").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Syntax);
    assert!(error.to_string().contains("'cycles'"), "{error}");
}

#[test]
fn a_missing_event_is_an_error_or_else_has_no_value() {
    const NO_SUCH_EVENT: &str = "software/config=999/";
    if opened(Counters::new("task-clock")).is_none() {
        return;
    }
    let error = Counters::new(NO_SUCH_EVENT).unwrap_err();
    assert_eq!((error.kind(), error.event()), (ErrorKind::Unsupported, Some(NO_SUCH_EVENT)));

    let list = format!("{{{NO_SUCH_EVENT},task-clock}}");
    let mut counters = Counters::builder().allow_missing(true).open(&list).unwrap();
    let counts = counters.read();
    let missing = counts.get(NO_SUCH_EVENT).unwrap();
    assert_eq!((missing.value(), missing.status()), (None, Status::Unavailable));
    assert!(counts.value("task-clock").is_some());
}
