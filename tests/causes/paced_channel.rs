// The receiver waits on a channel for a sender that sleeps.
// Cause: wait fetch
use std::hint::black_box;
use std::time::Duration;

#[inline(never)]
fn fetch(page: u64, fixed: bool) -> u64 {
    if !fixed {
        std::thread::sleep(Duration::from_millis(5));
    }
    black_box(page)
}

#[inline(never)]
fn index(page: u64) -> u64 {
    (0..500_000).fold(page, |x, i| black_box(x.wrapping_mul(31) ^ i))
}

fn main() {
    let fixed = std::env::args().len() > 1;
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || (0..90).try_for_each(|page| sender.send(fetch(page, fixed))));
    black_box(receiver.iter().map(index).fold(0, u64::wrapping_add));
}
