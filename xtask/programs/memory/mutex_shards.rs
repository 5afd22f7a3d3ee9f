//! Each thread keeps to its own shards of a table of small mutexes, but the shards alternate.

use std::sync::Mutex;

#[derive(Default)]
#[cfg_attr(padded, repr(align(128)))]
struct Shard(Mutex<u64>);

fn main() {
    let shards = Vec::from_iter((0..64).map(|_| Shard::default()));
    std::thread::scope(|scope| {
        for side in 0..2 {
            let shards = &shards[..];
            scope.spawn(move || {
                let mut key = side as u64;
                for _ in 0..15_000_000 {
                    key = key.wrapping_mul(6364136223846793005).wrapping_add(1);
                    *shards[(key >> 59) as usize * 2 + side].0.lock().unwrap() += 1;
                }
            });
        }
    });
}
