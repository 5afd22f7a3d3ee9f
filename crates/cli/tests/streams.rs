//! `script` on a pipe.

#![expect(clippy::unwrap_used, reason = "the helpers of tests fail as tests do")]

mod common;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use common::{BINARY, Folder, Run, shared};
use hwtally_format::attr::{Attr, AttrFlags, SampleType};
use hwtally_format::record::{RecordKind, misc};
use hwtally_format::write::{Description, Event, Mapping, Records, SampleFields};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

fn lines_of(child: &mut Child) -> Receiver<String> {
    let (sender, lines) = mpsc::channel();
    let stdout = BufReader::new(child.stdout.take().unwrap());
    std::thread::spawn(move || stdout.lines().try_for_each(|line| sender.send(line.unwrap())));
    lines
}

#[test]
fn samples_are_printed_while_the_pipe_is_open_with_the_names_that_exist_by_then() {
    let sample_type = SampleType::IP | SampleType::TID | SampleType::TIME;
    let attr = Attr { sample_type, flags: AttrFlags::SAMPLE_ID_ALL, ..Attr::default() };
    let description = Description::new("x86_64", vec![Event::new("cycles", attr, 1)]);
    let (folder, pid) = (Folder::new(), 0x7fff_0000);
    let mut command = folder.command(BINARY);
    command.args(["script", "-i", "-", "-F", "comm,time,ip,sym", "--reltime", "--symfs", "."]);
    let mut script = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut pipe, lines) = (script.stdin.take().unwrap(), lines_of(&mut script));

    let mut records = Records::new(&attr, 1);
    records.task(pid, pid).time(1).exec("jit").mmap2(&Mapping::code("//anon", 0x1000..0x2000, 0));
    pipe.write_all(&description.to_pipe(records.as_bytes()).unwrap()).unwrap();
    std::fs::create_dir(folder.join("tmp")).unwrap();
    let mut map = std::fs::File::create(folder.join(format!("tmp/perf-{pid}.map"))).unwrap();
    for (nth, ip, name) in [(0, 0x1800, "first"), (1, 0x1100, "second")] {
        writeln!(map, "{ip:x} 10 {name}").unwrap();
        let mut records = Records::new(&attr, 1);
        let sample = SampleFields { misc: misc::USER, ip, ..SampleFields::default() };
        records.task(pid, pid).time(5000 + 1000 * nth).sample(&sample);
        (0..2).for_each(|_| _ = records.other(RecordKind::FINISHED_ROUND, 0, &[]));
        pipe.write_all(records.as_bytes()).unwrap();
        let line = lines.recv_timeout(PATIENCE).unwrap();
        let words = Vec::from_iter(line.split_whitespace()).join(" ");
        assert_eq!(words, format!("jit 0.00000{nth}: {ip:x} {name}"));
    }
    drop(pipe);
    assert!(script.wait().unwrap().success());
    assert_eq!(lines.iter().count(), 0);
}

#[test]
fn a_pipe_prints_what_its_file_does() {
    let Some(recordings) = shared("recordings") else { return };
    let paths = recordings.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let is_pipe = |name: &str| name.contains("pipe") && name.ends_with(".data");
    let paths =
        Vec::from_iter(paths.filter(|at| is_pipe(&at.file_name().unwrap().to_string_lossy())));
    assert!(paths.len() > 10);
    let folder = Folder::new();
    for path in paths {
        let run = |line| Run::of(folder.command("sh").args(["-c", line, BINARY]).arg(&path));
        let whole = run(r#""$0" script -i - <"$1""#);
        let piped = run(r#"cat "$1" | "$0" script -i -"#);
        assert_eq!((piped.code, piped.stderr), (whole.code, whole.stderr), "{}", path.display());
        assert!(piped.stdout == whole.stdout, "{}", path.display());
    }
}
