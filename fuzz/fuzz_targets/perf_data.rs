//! A whole recording, through every analysis.

#![no_main]

use std::num::NonZeroUsize;

use hwtally_analysis::filter::{Filter, Window};
use hwtally_analysis::memory::Summary;
use hwtally_analysis::profile::{Profile, Query, SortKey, TableOptions};
use hwtally_analysis::{Symbols, sharing, waits};
use hwtally_counting::stat::{Observer, Report, StoredCounts};
use hwtally_recording::Options;
use hwtally_recording::Recording;
use hwtally_symbols::Search;

struct Discard;

impl Observer for Discard {
    fn opened(&mut self, _: &str, _: &str) {}
    fn listed(&mut self, _: &str) {}
    fn warn(&mut self, _: String) {}
    fn interval(&mut self, _: std::time::Duration, _: Report) -> std::io::Result<()> {
        Ok(())
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let options = Options { threads: NonZeroUsize::MIN, ..Options::default() };
    let Ok(mut recording) = Recording::from_bytes(bytes.to_vec(), options) else { return };
    recording.flaws().iter().for_each(|flaw| drop(flaw.to_string()));
    // The paths in the input must lead nowhere.
    let nowhere = || Some("/dev/null".into());
    let search = Search { symfs: nowhere(), kallsyms: nowhere(), ..Search::recorded_paths_only() };
    let symbols = Symbols::new(&recording, search);

    let keys = SortKey::ALL.to_vec();
    let profile =
        Profile::collect(&symbols, &Query { keys: keys.clone(), stacks: true, ..Query::default() });
    let view = TableOptions { keys, children: true, ..TableOptions::default() };
    let mut reported = 0;
    for table in profile.events().map(|event| profile.table(event, &view)) {
        reported += table.shown.samples;
        for row in table.rows.iter().take(3) {
            (0..view.keys.len()).for_each(|column| drop(table.value(row, column)));
            table.own_stacks_and_callees(row, 1.0);
        }
    }
    let ordered = recording.in_order(|| 0, |count, _| *count += 1, |_| Ok::<(), ()>(()));
    assert_eq!(ordered.map(|counts| counts.iter().sum()), Ok(reported));
    let branches = Query { keys: view.keys.clone(), branches: true, ..Query::default() };
    let branches = Profile::collect(&symbols, &branches);
    branches.events().for_each(|event| drop(branches.table(event, &view)));
    drop(branches);
    if let Some(stored) = StoredCounts::of(&recording) {
        let _ = stored.replay(stored.mode(), &mut Discard);
    }
    let _ = Summary::collect(&symbols, &Window::default(), &Filter::default());
    let _ = sharing::analyse(&symbols, sharing::Options::default());
    let _ = waits::analyse(&symbols);
    drop(profile);
    drop(symbols);
    let _ = waits::reweigh(&mut recording, waits::TimeWeight::Wall);
});
