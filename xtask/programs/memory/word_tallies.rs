//! Scoped threads each get one element of an array, and count the words of a text in it.

#[derive(Default)]
#[cfg_attr(padded, repr(align(128)))]
struct Tally {
    by_class: [u32; 4],
}

#[derive(Default)]
#[repr(align(128))]
struct Tallies([Tally; 2]);

fn main() {
    let text = "the quick brown fox, 42 times.\n".repeat(1000);
    let mut tallies = Tallies::default();
    std::thread::scope(|scope| {
        for tally in &mut tallies.0 {
            let text = text.as_bytes();
            scope.spawn(move || {
                for _ in 0..10_000 {
                    text.iter().for_each(|byte| tally.by_class[usize::from(byte % 4)] += 1);
                }
            });
        }
    });
    assert_eq!(tallies.0[0].by_class, tallies.0[1].by_class);
}
