//! Internal to hwtally, with no stable API: the terminal browser.
//!
//! It owns the screens, the keys and the state of the terminal. Every figure that it shows comes
//! from `hwtally-analysis`, and whether to open it at all is the command line's decision.
//!
//! ```
//! use hwtally_browser::{About, Browser};
//! use ratatui::crossterm::event::KeyCode;
//! use ratatui::{Terminal, backend::TestBackend};
//!
//! fn help(mut browser: Browser) -> String {
//!     let mut terminal = Terminal::new(TestBackend::new(80, 40)).unwrap();
//!     browser.press(KeyCode::Char('?').into());
//!     terminal.draw(|frame| browser.draw(frame)).unwrap();
//!     terminal.backend().to_string()
//! }
//! # use hwtally_analysis::Symbols;
//! # use hwtally_recording::Recording;
//! # use hwtally_format::write::{Description, Event};
//! # let events = vec![Event::new("cycles", Default::default(), 1)];
//! # let file = Description::new("x86_64", events).to_file(&[]).unwrap();
//! # let recording = Recording::from_bytes(file, Default::default()).unwrap();
//! let symbols = Symbols::new(&recording, Default::default());
//! let report = hwtally_browser::Report::new(&symbols, Default::default());
//! assert!(help(Browser::profile(&report, About::default())).contains("Search"));
//! ```

mod browser;
mod grid;
mod keys;
mod pane;
mod report;
mod screen;
mod screens;
mod terminal;
mod text;
mod tree;

pub use browser::{About, Browser};
pub use report::{Report, Settings};
pub use terminal::is_available;
