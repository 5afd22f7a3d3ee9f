// rustc orders fields by their alignment, which puts the three that are used on three lines.
#![allow(dead_code)]

// layout: begin
struct Account {
    balance: u64,
    history: [u64; 12],
    owner: String,
    limit: u32,
    ratings: [u32; 15],
    tags: Vec<String>,
    codes: [u16; 16],
    frozen: bool,
}
// layout: end

#[inline(never)]
fn audit(accounts: &[Account], times: u64) -> u64 {
    let (mut state, mut sum) = (1u64, 0);
    for _ in 0..times {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        let account = &accounts[(state >> 48) as usize];
        sum += account.balance + u64::from(account.limit) + u64::from(account.frozen);
    }
    sum
}

fn main() {
    let open = |balance| Account {
        balance,
        history: [0; 12],
        owner: String::new(),
        limit: 5,
        ratings: [0; 15],
        tags: Vec::new(),
        codes: [0; 16],
        frozen: false,
    };
    let accounts: Vec<Account> = (0..1 << 16).map(open).collect();
    println!("{}", audit(std::hint::black_box(&accounts), 60_000_000));
}
