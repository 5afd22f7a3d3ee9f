//! Internal to hwtally, with no stable API: the program that `hwtally demo` profiles.
//!
//! Two threads handle made-up packets, and each counts its own. The counters lie side by side, so
//! the threads fight over one cache line although they share no data. Then they write to a journal,
//! and hold its lock while they wait for a made-up device.
//!
//! It is a crate of its own so that it alone can be built with debug information, from which the
//! report names the counters and the lines. Measuring it is left to the command.
//!
//! ```
//! use hwtally_demo::{Counters, handle_packets};
//!
//! assert!(handle_packets(Counters::SideBySide, std::time::Duration::from_millis(1))? > 0);
//! # Ok::<(), std::io::Error>(())
//! ```

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{io, thread};

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// So many packets go between two looks at the clock.
const BATCH: u64 = 10_000;

const ENTRIES: u32 = 100;
const DEVICE_LATENCY: Duration = Duration::from_millis(2);

type Packet = [u8; 32];

/// Where the two counters lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counters {
    /// On one cache line: the fault.
    SideBySide,
    /// On a line each: the cure.
    Apart,
}

/// 128 bytes are a whole line on POWER, and the pair that Intel's cores fetch together.
#[repr(C, align(128))]
struct Stats {
    received: AtomicU64,
    sent: AtomicU64,
}

impl Stats {
    const fn new() -> Self {
        Self { received: AtomicU64::new(0), sent: AtomicU64::new(0) }
    }
}

static STATS: Stats = Stats::new();
static SENDER_STATS: Stats = Stats::new();
static JOURNAL: Mutex<u64> = Mutex::new(0);

/// Receives and sends for `duration`, and returns the number of packets.
pub fn handle_packets(counters: Counters, duration: Duration) -> io::Result<u64> {
    let sender_stats = if counters == Counters::Apart { &SENDER_STATS } else { &STATS };
    let deadline = Instant::now() + duration;
    let allowed = sched_getaffinity(None)?;
    let mut cpus = (0..CpuSet::MAX_CPU).filter(|cpu| allowed.is_set(*cpu));
    let (first, last) = (cpus.next(), cpus.next_back());
    thread::scope(|scope| {
        let named = |name: &str| thread::Builder::new().name(name.to_owned());
        named("receiver").spawn_scoped(scope, || work(first, deadline, &STATS, receive))?;
        named("sender").spawn_scoped(scope, || work(last, deadline, sender_stats, send)).map(drop)
    })?;
    Ok(STATS.received.load(Ordering::Relaxed) + sender_stats.sent.load(Ordering::Relaxed))
}

fn work(cpu: Option<usize>, deadline: Instant, stats: &Stats, batch: fn(&Stats)) {
    // A busy machine might put both threads on one CPU, where they would only take turns.
    if let Some(cpu) = cpu {
        let mut only = CpuSet::new();
        only.set(cpu);
        let _ = sched_setaffinity(None, &only);
    }
    batch(stats);
    while Instant::now() < deadline {
        batch(stats);
    }
}

#[inline(never)]
fn receive(stats: &Stats) {
    let packet = [0x5a; 32];
    for _ in 0..BATCH {
        black_box(verify_checksum(black_box(&packet)));
        stats.received.fetch_add(1, Ordering::Relaxed);
    }
}

#[inline(never)]
fn send(stats: &Stats) {
    let mut packet = [0; 32];
    for key in 0..BATCH {
        encrypt(black_box(&mut packet), key);
        stats.sent.fetch_add(1, Ordering::Relaxed);
    }
}

#[inline(never)]
fn verify_checksum(packet: &Packet) -> bool {
    packet.iter().fold(0u32, |sum, byte| sum.rotate_left(5) ^ u32::from(*byte)) == 0
}

#[inline(never)]
fn encrypt(packet: &mut Packet, mut key: u64) {
    for pair in packet.as_chunks_mut::<2>().0 {
        key = key.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(17);
        *pair = (u16::from_ne_bytes(*pair) ^ key as u16).to_ne_bytes();
    }
}

/// When a writer of the journal waits for its device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flush {
    /// While it holds the lock: the fault.
    Locked,
    /// In one batch, after its last entry: the cure.
    Batched,
}

/// Has three threads write to the journal, and returns how many entries it has.
pub fn write_journal(flush: Flush) -> io::Result<u64> {
    let write = || {
        (0..ENTRIES).for_each(|_| append(flush));
        thread::sleep(DEVICE_LATENCY);
    };
    thread::scope(|scope| {
        let writer = || thread::Builder::new().name("writer".to_owned());
        (0..3).try_for_each(|_| writer().spawn_scoped(scope, write).map(drop))
    })?;
    Ok(*JOURNAL.lock().unwrap_or_else(PoisonError::into_inner))
}

#[inline(never)]
fn append(flush: Flush) {
    let mut entries = JOURNAL.lock().unwrap_or_else(PoisonError::into_inner);
    *entries += 1;
    if flush == Flush::Locked {
        thread::sleep(DEVICE_LATENCY);
    }
}
