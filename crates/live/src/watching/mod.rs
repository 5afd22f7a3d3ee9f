//! Aims watchpoints at the cache lines that timer samples wait for.
//!
//! A timer shows who waits for a line, but hardly ever the thread whose plain store took it away.
//! Watchpoints show every thread that uses the line, and on which bytes.

mod bursts;
mod suspects;
mod watcher;

use std::io;

use hwtally_analysis::inference::stored_blame;
use hwtally_format::read::{Events, Header};
use hwtally_format::record::{Record, RecordKind};
use hwtally_format::write::{Description, native_records};
use hwtally_linux::record::{RecordSink, Statistics};

use self::suspects::Recent;
use self::watcher::Watcher;

/// Passes resolved samples on, and adds a record for each line that it has watched.
pub struct WatchingSink<S> {
    next: S,
    events: Events,
    /// A record of a watch must name some event.
    id: u64,
    recent: Recent,
    /// Started when a process first has two busy threads.
    watcher: Option<Watcher>,
}

impl<S: RecordSink> WatchingSink<S> {
    /// `stored` describes the records that it will get.
    pub fn new(next: S, stored: &Description) -> io::Result<Self> {
        let events = Header::describing(stored)?.events;
        let id = stored.events.iter().flat_map(|event| &event.ids).next().map_or(0, |id| *id);
        Ok(Self { next, events, id, recent: Recent::default(), watcher: None })
    }

    fn note(&mut self, record: &Record) -> Option<()> {
        let event = &self.events[self.events.of_sample(record)?];
        event.attr.resolved().filter(|mark| mark.has_accesses)?;
        let sample = event.layout.parse(record)?;
        self.recent.add(sample.pid()?, sample.tid()?, sample.raw().and_then(stored_blame));
        Some(())
    }

    fn pass_watches(&mut self) -> io::Result<()> {
        let mut records = Vec::new();
        let watches = self.watcher.iter().flat_map(Watcher::finished);
        watches.for_each(|watch| watch.write(self.id, &mut records));
        if records.is_empty() { Ok(()) } else { self.next.records(&records) }
    }
}

impl<S: RecordSink> RecordSink for WatchingSink<S> {
    fn records(&mut self, records: &[u8]) -> io::Result<()> {
        for record in native_records(records).filter(|record| record.kind == RecordKind::SAMPLE) {
            self.note(&record);
        }
        if let Some(suspects) = self.recent.take_suspects() {
            if self.watcher.is_none() {
                // Without a thread there is still the timer's evidence.
                self.watcher = Watcher::spawn().ok();
            }
            self.watcher.iter().for_each(|watcher| watcher.offer(suspects.clone()));
        }
        self.next.records(records)
    }

    fn end_round(&mut self) -> io::Result<()> {
        self.pass_watches()?;
        self.next.end_round()
    }

    fn finish(&mut self, statistics: &Statistics, warnings: &[String]) -> io::Result<()> {
        self.pass_watches()?;
        self.watcher = None;
        self.next.finish(statistics, warnings)
    }

    fn is_behind(&self) -> bool {
        self.next.is_behind()
    }

    fn stored_bytes(&self) -> Option<u64> {
        self.next.stored_bytes()
    }
}
