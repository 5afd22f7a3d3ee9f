//! Runs the poller beside a recorder, and adds its records to the recorder's.

use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};

use hwtally_format::write::{Event, Records};

use super::WaitOptions;
use super::poller::Poller;
use crate::record::{RecordSink, Statistics};
use crate::{AttachPoints, Errno, Refusal};

/// The open events and the thread that reads them. Dropping it ends both.
pub struct WaitWatcher {
    events: [Event; 2],
    /// A message starts the thread, and the channel's end stops it.
    control: Option<Sender<()>>,
    records: Receiver<Records>,
    /// Its result is its warnings.
    thread: Option<JoinHandle<Vec<String>>>,
}

impl WaitWatcher {
    /// Call this before the recorder maps its rings, which take what locked memory is left.
    pub fn open(places: &AttachPoints, options: WaitOptions) -> Result<Self, Refusal> {
        let (control, orders) = mpsc::channel();
        let (opened, events) = mpsc::channel();
        let (out, records) = mpsc::channel();
        let places = places.clone();
        // A mapped ring stays on the thread that mapped it.
        let run = move || {
            let poller = Poller::open(&places, options);
            _ = opened.send(poller.as_ref().map(Poller::events).map_err(Refusal::clone));
            match poller.ok().filter(|_| orders.recv().is_ok()) {
                Some(poller) => poll(poller, &places, &orders, &out),
                None => Vec::new(),
            }
        };
        let no_thread = Refusal::Other(Errno::AGAIN);
        let thread = thread::Builder::new().name("waits".to_owned()).spawn(run);
        let thread = Some(thread.or(Err(no_thread.clone()))?);
        let events = events.recv().or(Err(no_thread))??;
        Ok(Self { events, control: Some(control), records, thread })
    }

    /// The events that the recording's description must gain. Its others need `IDENTIFIER`.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    fn stop(&mut self) -> Vec<String> {
        self.control = None;
        self.thread.take().and_then(|thread| thread.join().ok()).unwrap_or_default()
    }
}

impl Drop for WaitWatcher {
    fn drop(&mut self) {
        self.stop();
    }
}

fn poll(
    mut poller: Poller,
    places: &AttachPoints,
    orders: &Receiver<()>,
    out: &Sender<Records>,
) -> Vec<String> {
    let send = |poller: &mut Poller| {
        poller.take_records().into_iter().for_each(|records| _ = out.send(records))
    };
    poller.start(places);
    loop {
        let pause = poller.tick();
        send(&mut poller);
        if orders.recv_timeout(pause) == Err(RecvTimeoutError::Disconnected) {
            let warnings = poller.finish();
            send(&mut poller);
            return warnings;
        }
    }
}

/// Passes on the recorder's records, and adds the switches and the samples of blocked threads.
/// Those hold raw stacks, for a later stage to unwind.
pub struct WaitsSink<S> {
    watcher: WaitWatcher,
    next: S,
}

impl<S: RecordSink> WaitsSink<S> {
    /// Starts `watcher`, whose events `next` must know.
    pub fn new(watcher: WaitWatcher, next: S) -> Self {
        watcher.control.iter().for_each(|control| _ = control.send(()));
        Self { watcher, next }
    }

    fn pass_on(&mut self) -> io::Result<()> {
        self.watcher
            .records
            .try_iter()
            .try_for_each(|records| self.next.records(records.as_bytes()))
    }
}

impl<S: RecordSink> RecordSink for WaitsSink<S> {
    fn records(&mut self, records: &[u8]) -> io::Result<()> {
        self.next.records(records)
    }

    fn end_round(&mut self) -> io::Result<()> {
        self.pass_on()?;
        self.next.end_round()
    }

    fn finish(&mut self, statistics: &Statistics, warnings: &[String]) -> io::Result<()> {
        let warnings = [warnings, &self.watcher.stop()].concat();
        self.pass_on()?;
        self.next.finish(statistics, &warnings)
    }

    fn is_behind(&self) -> bool {
        self.next.is_behind()
    }

    fn stored_bytes(&self) -> Option<u64> {
        self.next.stored_bytes()
    }
}
