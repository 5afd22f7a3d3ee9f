// A guard lives on through the work that follows it.
// Cause: lock refresh CACHE
use std::hint::black_box;
use std::sync::Mutex;

static CACHE: Mutex<u64> = Mutex::new(0);

#[inline(never)]
fn rebuild(seed: u64) -> u64 {
    (0..150_000).fold(seed, |x, i| black_box(x.wrapping_mul(31) ^ i))
}

#[inline(never)]
fn refresh(fixed: bool) {
    let early = fixed.then(|| rebuild(1));
    let mut cache = CACHE.lock().unwrap();
    *cache = early.unwrap_or_else(|| rebuild(1));
}

fn main() {
    let fixed = std::env::args().len() > 1;
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..800).for_each(|_| refresh(fixed)));
        }
    });
}
