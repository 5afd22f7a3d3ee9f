//! Runs an emulated machine, and follows the checks that it reports on its console.
//!
//! The machine's lines start with `@ok`, `@FAILED` or `@finished`, or with `@` and a word of the
//! caller's own. Everything else, such as a kernel's messages, is shown only after a failure.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

/// Makes QEMU count instructions exactly, with one cycle each, whatever the host is doing.
pub(crate) const EXACT_COUNTS: [&str; 2] = ["-icount", "shift=0,sleep=off"];

/// The results of checks, printed as they arrive.
#[derive(Default)]
pub(crate) struct Tally {
    passed: usize,
    failures: Vec<String>,
}

impl Tally {
    pub(crate) fn record(&mut self, machine: &str, outcome: Result<String>) {
        match outcome {
            Ok(check) => {
                println!("ok     {machine}: {check}");
                self.passed += 1;
            }
            Err(error) => {
                println!("FAILED {machine}: {error:#}");
                self.failures.push(format!("{machine}: {error:#}"));
            }
        }
    }

    pub(crate) fn conclude(self) -> Result<()> {
        println!("{} passed, {} failed", self.passed, self.failures.len());
        ensure!(self.failures.is_empty(), "these checks failed:\n{}", self.failures.join("\n"));
        ensure!(self.passed > 0, "no check ran");
        Ok(())
    }
}

/// Runs the machine until it has finished, and returns its lines that start with another word.
pub(crate) fn run(
    name: &str,
    mut qemu: Command,
    limit: Duration,
    tally: &mut Tally,
) -> Result<Vec<String>> {
    let (console, output) = std::io::pipe()?;
    qemu.args(["-serial", "stdio"]).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
    let mut child = qemu.spawn().with_context(|| format!("cannot start {qemu:?}"))?;
    // It holds the pipe's other end, which must close when QEMU ends.
    drop(qemu);
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        let mut lines = BufReader::new(console).split(b'\n').map_while(Result::ok);
        lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).trim_end().to_owned()))
    });

    let deadline = Instant::now() + limit;
    let mut others = Vec::new();
    let mut chatter = Vec::new();
    loop {
        let line = match lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(line) => line,
            Err(cause) => {
                let late = cause == mpsc::RecvTimeoutError::Timeout;
                let how =
                    if late { format!("took over {limit:?}") } else { "stopped early".into() };
                let error = anyhow::anyhow!("it {how}; its console said:\n{}", chatter.join("\n"));
                tally.record(name, Err(error));
                break;
            }
        };
        if line == "@finished" {
            break;
        } else if let Some(check) = line.strip_prefix("@ok ") {
            tally.record(name, Ok(check.to_owned()));
        } else if let Some(check) = line.strip_prefix("@FAILED ") {
            tally.record(name, Err(anyhow::anyhow!(check.replace("\\n", "\n    "))));
        } else if let Some(other) = line.strip_prefix('@') {
            others.push(other.to_owned());
        } else {
            chatter.push(line);
        }
    }
    child.kill()?;
    child.wait()?;
    Ok(others)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn follow(script: &str, limit: Duration) -> (Tally, Vec<String>) {
        let mut machine = Command::new("sh");
        machine.args(["-c", script]);
        let mut tally = Tally::default();
        let others = run("sh", machine, limit, &mut tally).unwrap();
        (tally, others)
    }

    #[test]
    fn only_a_machine_that_finishes_with_no_failure_passes() {
        let (tally, others) =
            follow(r"printf '@ok a\r\n@file b\n@finished\n'", Duration::from_secs(60));
        assert!(tally.conclude().is_ok());
        assert_eq!(others, ["file b"]);

        for script in [r"printf '@ok a\n@FAILED b\n@finished\n'", "echo @ok a", "echo @finished"] {
            assert!(follow(script, Duration::from_secs(60)).0.conclude().is_err(), "{script}");
        }
        assert!(follow("echo @ok a; exec sleep 60", Duration::ZERO).0.conclude().is_err());
    }
}
