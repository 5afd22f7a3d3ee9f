//! Runs a sink on a thread of its own, so that the recorder's thread only drains the rings.
//!
//! Among a thousand runnable threads, a millisecond of work costs a thread its CPU for a second. A
//! recorder that also opened binaries and wrote the file would find its rings overflowed.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use super::{RecordSink, Statistics};
use crate::scheduler;

/// The recorder waits for the sink while this many bytes are queued.
const MOST_QUEUED: usize = 64 << 20;

enum Order {
    Round(Vec<u8>),
    Finish(Vec<u8>, Statistics, Vec<String>),
}

/// The sink's state after a round.
struct Receipt {
    /// The round's records. Their buffer is used again, which spares the recorder page faults.
    records: Vec<u8>,
    is_behind: bool,
    stored_bytes: Option<u64>,
}

/// The recorder's end of the queue. An error of the sink's is returned by a later call.
pub struct QueuedSink {
    orders: Option<Sender<Order>>,
    receipts: Receiver<Receipt>,
    thread: Option<JoinHandle<io::Result<()>>>,
    round: Vec<u8>,
    queued: usize,
    is_behind: bool,
    stored_bytes: Option<u64>,
}

impl QueuedSink {
    /// Moves `sink` to a new thread.
    pub fn new(sink: impl RecordSink + Send + 'static) -> io::Result<Self> {
        let ((orders, input), (output, receipts)) = (mpsc::channel(), mpsc::channel());
        let (is_behind, stored_bytes) = (sink.is_behind(), sink.stored_bytes());
        let serve = move || serve(sink, &input, &output);
        Ok(Self {
            orders: Some(orders),
            receipts,
            thread: Some(thread::Builder::new().name("writer".into()).spawn(serve)?),
            round: Vec::new(),
            queued: 0,
            is_behind,
            stored_bytes,
        })
    }

    /// Waits until the sink has done what is queued, and says how that went.
    fn join(&mut self) -> io::Result<()> {
        self.orders = None;
        let ended = self.thread.take().map_or(Ok(Ok(())), JoinHandle::join);
        ended.unwrap_or_else(|_| Err(io::Error::other("storing its records failed")))
    }

    /// If the thread has ended, [`Self::join`] says why.
    fn send(&self, order: Order) {
        if let Some(orders) = &self.orders {
            let _ = orders.send(order);
        }
    }
}

fn serve(
    mut sink: impl RecordSink,
    orders: &Receiver<Order>,
    receipts: &Sender<Receipt>,
) -> io::Result<()> {
    // Mapped files and generated code must be read before their process changes or ends.
    scheduler::set_slice(scheduler::SHORTEST_SLICE);
    for order in orders {
        match order {
            Order::Round(records) => {
                sink.records(&records)?;
                sink.end_round()?;
                let (is_behind, stored_bytes) = (sink.is_behind(), sink.stored_bytes());
                let _ = receipts.send(Receipt { records, is_behind, stored_bytes });
            }
            Order::Finish(records, statistics, warnings) => {
                sink.records(&records)?;
                return sink.finish(&statistics, &warnings);
            }
        }
    }
    Ok(())
}

impl RecordSink for QueuedSink {
    fn records(&mut self, records: &[u8]) -> io::Result<()> {
        self.round.extend_from_slice(records);
        Ok(())
    }

    fn end_round(&mut self) -> io::Result<()> {
        let round = std::mem::take(&mut self.round);
        self.queued += round.len();
        self.send(Order::Round(round));
        loop {
            let receipt = match self.receipts.try_recv() {
                Err(mpsc::TryRecvError::Empty) if self.queued <= MOST_QUEUED => return Ok(()),
                Err(_) => self.receipts.recv().ok(),
                Ok(receipt) => Some(receipt),
            };
            let Some(Receipt { records, is_behind, stored_bytes }) = receipt else {
                return self.join();
            };
            self.queued -= records.len();
            (self.round, self.is_behind, self.stored_bytes) = (records, is_behind, stored_bytes);
            self.round.clear();
        }
    }

    fn finish(&mut self, statistics: &Statistics, warnings: &[String]) -> io::Result<()> {
        let last = std::mem::take(&mut self.round);
        self.send(Order::Finish(last, statistics.clone(), warnings.to_vec()));
        self.join()
    }

    fn is_behind(&self) -> bool {
        self.is_behind || self.queued > MOST_QUEUED / 4
    }

    fn stored_bytes(&self) -> Option<u64> {
        self.stored_bytes
    }
}

impl Drop for QueuedSink {
    fn drop(&mut self) {
        // Only a recording that has already failed is dropped unfinished.
        let _ = self.join();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ends a round only when it is allowed to, and reports each call.
    struct Held {
        permits: Receiver<io::Result<()>>,
        calls: Sender<String>,
    }

    impl RecordSink for Held {
        fn records(&mut self, records: &[u8]) -> io::Result<()> {
            self.calls.send(String::from_utf8_lossy(records).into()).map_err(io::Error::other)
        }

        fn end_round(&mut self) -> io::Result<()> {
            self.permits.recv().unwrap()
        }

        fn finish(&mut self, _: &Statistics, warnings: &[String]) -> io::Result<()> {
            self.calls.send(warnings.concat()).map_err(io::Error::other)
        }
    }

    fn held() -> (QueuedSink, Sender<io::Result<()>>, Receiver<String>) {
        let ((permit, permits), (calls, seen)) = (mpsc::channel(), mpsc::channel());
        (QueuedSink::new(Held { permits, calls }).unwrap(), permit, seen)
    }

    #[test]
    fn the_recorder_goes_on_while_the_sink_is_busy_and_nothing_is_lost() {
        let (mut sink, permit, calls) = held();
        for round in ["one", "two"] {
            sink.records(round.as_bytes()).and_then(|()| sink.end_round()).unwrap();
        }
        (0..2).for_each(|_| permit.send(Ok(())).unwrap());
        sink.records(b"last").unwrap();
        sink.finish(&Statistics::default(), &["warned".into()]).unwrap();
        assert_eq!(Vec::from_iter(calls), ["one", "two", "last", "warned"]);
    }

    #[test]
    fn the_sinks_error_reaches_the_recorder() {
        let (mut sink, permit, _calls) = held();
        permit.send(Err(io::ErrorKind::StorageFull.into())).unwrap();
        let error = std::iter::repeat_with(|| sink.end_round()).find_map(Result::err);
        assert_eq!(error.unwrap().kind(), io::ErrorKind::StorageFull);
    }
}
