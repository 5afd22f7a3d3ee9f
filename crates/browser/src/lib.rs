//! Internal to hwtally, with no stable API: the terminal browser.
//!
//! It draws any [`View`](hwtally_view::View), and owns moving, sorting, searching and the state of
//! the terminal. What is shown, and whether to open it at all, is decided elsewhere.
//!
//! ```
//! use hwtally_browser::Browser;
//! use hwtally_view::{About, View};
//! use ratatui::crossterm::event::KeyCode;
//! use ratatui::{Terminal, backend::TestBackend};
//!
//! let mut browser = Browser::new(View::default(), About::default(), true);
//! let mut terminal = Terminal::new(TestBackend::new(80, 40)).unwrap();
//! browser.press(KeyCode::Char('?').into());
//! terminal.draw(|frame| browser.draw(frame)).unwrap();
//! assert!(terminal.backend().to_string().contains("Search"));
//! ```

mod browser;
mod keys;
mod pane;
mod style;
mod terminal;

pub use browser::{Browser, Saved};
pub use terminal::{Screen, is_available};
