//! A progress bar on standard error, for work that turns out to be long.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use hwtally_recording::Progress;
use indicatif::ProgressStyle;

/// Work that is done by then never shows a bar.
const DELAY: Duration = Duration::from_millis(400);
const REDRAW: Duration = Duration::from_millis(100);

/// Draws until it is finished or dropped. Off a terminal it does nothing.
pub(crate) struct ProgressBar(Mutex<Option<(Sender<()>, JoinHandle<()>)>>);

impl ProgressBar {
    pub(crate) fn start(progress: &Arc<Progress>) -> Self {
        let (stop, stopped) = mpsc::channel();
        let progress = Arc::clone(progress);
        let draw = move || {
            let wait = |time| stopped.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            let style = ProgressStyle::with_template("reading {wide_bar} {bytes}/{total_bytes}");
            let bar = indicatif::ProgressBar::no_length()
                .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
            for _ in
                std::iter::once(DELAY).chain(std::iter::repeat(REDRAW)).take_while(|t| wait(*t))
            {
                // Nothing is known while a pipe is still being written, perhaps by a program that
                // is using the terminal.
                if let (done, total @ 1..) = progress.position() {
                    bar.update(|state| {
                        state.set_len(total);
                        state.set_pos(done);
                    });
                }
            }
            bar.finish_and_clear();
        };
        let drawer = io::stderr().is_terminal().then(|| thread::Builder::new().spawn(draw).ok());
        Self(Mutex::new(drawer.flatten().map(|drawer| (stop, drawer))))
    }

    /// Clears the bar and waits until it is gone.
    pub(crate) fn finish(&self) {
        if let Some((stop, drawer)) = self.0.lock().ok().and_then(|mut running| running.take()) {
            drop(stop);
            let _ = drawer.join();
        }
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        self.finish();
    }
}
