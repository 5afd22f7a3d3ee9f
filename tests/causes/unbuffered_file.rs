// A file is written with no BufWriter.
// Cause: kernel save
use std::fs::File;
use std::io::{BufWriter, Write};

#[inline(never)]
fn save(out: &mut dyn Write) {
    for row in 0..200_000 {
        writeln!(out, "{row},{}", row * 2).unwrap();
    }
}

fn main() {
    let mut file = File::create("rows").unwrap();
    std::fs::remove_file("rows").unwrap();
    if std::env::args().len() > 1 { save(&mut BufWriter::new(file)) } else { save(&mut file) }
}
