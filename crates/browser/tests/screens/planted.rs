//! A recording whose every sample is chosen here, and a terminal to look at it in.

use hwtally_analysis::Symbols;
use hwtally_analysis::profile::{Query, SortKey, TableOptions};
use hwtally_browser::Browser;
use hwtally_format::attr::{Attr, AttrFlags, SampleType};
use hwtally_format::data_source::DataSource;
use hwtally_format::record::misc;
use hwtally_format::write::{Description, Event, Mapping, Records, SampleFields};
use hwtally_recording::Recording;
use hwtally_symbols::Search;
use hwtally_view::About;
use hwtally_view::profile::Settings;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::KeyCode;
use tempfile::TempDir;

const USER: u64 = -512i64 as u64;
const MAIN: u64 = 0x1000;
const WALK: u64 = 0x1100;
const LEAF: u64 = 0x1200;
const ODD: u64 = 0x1300;
const IN_LIBRARY: u64 = 0x5010;
const L1_LOAD: DataSource = DataSource(0x2_0510_0142);
const HITM_LOAD: DataSource = DataSource(0x6_0080_0842);
const STORE: DataSource = DataSource(0x2_0008_0144);

pub(crate) struct Planted {
    recording: Recording,
    root: TempDir,
}

fn attr() -> Attr {
    use SampleType as S;
    let memory = S::ADDR | S::WEIGHT | S::DATA_SRC;
    let sample_type = S::IDENTIFIER | S::IP | S::TID | S::TIME | S::CPU | S::PERIOD | S::CALLCHAIN;
    Attr { sample_type: sample_type | memory, flags: AttrFlags::SAMPLE_ID_ALL, ..Attr::default() }
}

pub(crate) fn sample(stack: &[u64]) -> SampleFields<'_> {
    let misc = misc::USER | misc::EXACT_IP;
    SampleFields { misc, ip: stack[1], callchain: stack, period: 100, ..Default::default() }
}

pub(crate) fn stack(frames: &[u64]) -> Vec<u64> {
    [&[USER], frames].concat()
}

impl Planted {
    /// Process 10 is `app`, and its thread 11 is `worker`.
    pub(crate) fn of(add: impl FnOnce(&mut Records)) -> Self {
        let root = TempDir::new().unwrap();
        std::fs::create_dir(root.path().join("tmp")).unwrap();
        let map = "1000 100 main\n1100 100 walk\n1200 100 leaf\n1300 100 計算\x1b[2J\n";
        std::fs::write(root.path().join("tmp/perf-10.map"), map).unwrap();
        let mut records = Records::new(&attr(), 1);
        records.task(10, 10).time(1).exec("app").mmap2(&Mapping::code("//anon", 0x1000..0x2000, 0));
        records.mmap2(&Mapping::code("/lib/libz.so", 0x5000..0x6000, 0));
        records.mmap2(&Mapping::data("[heap]", 0x8000..0x9000, 0));
        records.task(10, 11).fork(10, 10).comm("worker").task(10, 10).time(10);
        add(&mut records);
        let events = vec![Event::new("cycles", attr(), 1), Event::new("misses", attr(), 2)];
        let file = Description::new("x86_64", events).to_file(records.as_bytes()).unwrap();
        Self { recording: Recording::from_bytes(file, Default::default()).unwrap(), root }
    }

    /// Of `cycles`: 40 in main → walk → leaf, 10 in main → leaf, 30 in main → walk, and the
    /// worker's 15 in a library and 5 under a hostile name. Of `misses`: 4 in walk.
    pub(crate) fn calls() -> Self {
        Self::of(|records| {
            let mut add = |id, tid, count, frames: &[u64]| {
                for _ in 0..count {
                    records.event(&attr(), id).task(10, tid).sample(&sample(&stack(frames)));
                }
            };
            add(1, 10, 40, &[LEAF, WALK + 8, MAIN + 8]);
            add(1, 10, 10, &[LEAF, MAIN + 8]);
            add(1, 10, 30, &[WALK, MAIN + 8]);
            add(1, 11, 15, &[IN_LIBRARY, MAIN + 8]);
            add(1, 11, 5, &[ODD, MAIN + 8]);
            add(2, 10, 4, &[WALK, MAIN + 8]);
        })
    }

    /// In leaf and in walk, two threads each store 10 times to their own word of one line and load
    /// it 20 times from the other's cache, in 100 and 300 cycles. main has 100 loads of 20 cycles.
    pub(crate) fn accesses() -> Self {
        Self::of(|records| {
            let mut add = |tid, ip, address, count, data_source, weight| {
                let stack = stack(&[ip, MAIN + 8]);
                let fields = SampleFields { address, data_source, weight, ..sample(&stack) };
                for _ in 0..count {
                    records.task(10, tid).cpu(tid - 10).sample(&fields);
                }
            };
            for (tid, ip, address, latency) in [(10, LEAF, 0x8040, 100), (11, WALK, 0x8048, 300)] {
                add(tid, ip, address, 20, HITM_LOAD, latency);
                add(tid, ip, address, 10, STORE, 0);
            }
            add(10, MAIN, 0x8800, 100, L1_LOAD, 20);
        })
    }

    pub(crate) fn symbols(&self) -> Symbols<'_> {
        let symfs = Some(self.root.path().to_owned());
        Symbols::new(&self.recording, Search { symfs, ..Search::default() })
    }

    /// With the binaries of this machine.
    pub(crate) fn own_symbols(&self) -> Symbols<'_> {
        Symbols::new(&self.recording, Search::default())
    }
}

pub(crate) fn settings(keys: &[SortKey]) -> Settings {
    Settings {
        query: Query { keys: keys.to_vec(), stacks: true, ..Query::default() },
        options: TableOptions { keys: keys.to_vec(), children: true, ..TableOptions::default() },
        ..Settings::default()
    }
}

pub(crate) fn about() -> About {
    About { name: "perf.data".to_owned(), ..About::default() }
}

pub(crate) fn draw(browser: &mut Browser, width: u16, height: u16) -> Buffer {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| browser.draw(frame)).unwrap().buffer.clone()
}

pub(crate) fn press(browser: &mut Browser, key: char) {
    let code = match key {
        '\n' => KeyCode::Enter,
        '\t' => KeyCode::Tab,
        '\x1b' => KeyCode::Esc,
        '\x08' => KeyCode::Backspace,
        '←' => KeyCode::Left,
        '⇲' => KeyCode::End,
        other => KeyCode::Char(other),
    };
    browser.press(code.into());
}

/// The screen after `keys`, with no bars, no blank lines and one space between words.
pub(crate) fn after(browser: &mut Browser, keys: &str) -> String {
    for key in keys.chars() {
        draw(browser, 120, 30);
        press(browser, key);
    }
    let buffer = draw(browser, 120, 30);
    let lines = buffer.content.chunks(120).map(|cells| {
        let text: String = cells.iter().map(|cell| cell.symbol()).collect();
        let text = text.replace(|character| ('█'..='▏').contains(&character), "");
        text.split_whitespace().collect::<Vec<_>>().join(" ")
    });
    lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Asserts that after `keys` the screen has `lines`, one after another.
#[track_caller]
pub(crate) fn shows(browser: &mut Browser, keys: &str, lines: &[&str]) {
    let screen = after(browser, keys);
    assert!(screen.contains(&lines.join("\n")), "no {lines:#?} in:\n{screen}");
}
