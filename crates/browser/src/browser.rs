//! The stack of screens, the keys that act on it, and the lines that frame it.

use hwtally_analysis::memory::Summary;
use hwtally_analysis::sharing::Sharing;
use hwtally_analysis::wording::{counted, grouped};
use ratatui::Frame;
use ratatui::crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::Rect;
use ratatui::style::Color;
use ratatui::text::{Line, Span};

use crate::keys::{self, Command, Fold};
use crate::pane::Pane;
use crate::report::Report;
use crate::screen::{Outcome, Screen};
use crate::screens::{CacheLines, Keys, Memory, Notes, Rows};
use crate::text::{self, BOLD, DIM, NAME, NOTABLE, PLAIN, span};

/// With fewer lines than this, the list gets them all.
const ROOM_FOR_FRAME: u16 = 4;
const ROOM_FOR_WARNING: u16 = 10;

/// What is said of a recording on every screen.
#[derive(Clone, Debug, Default)]
pub struct About {
    /// What to call it.
    pub name: String,
    /// Where and how it was made, a fact to a line.
    pub header: Vec<String>,
    /// What may be wrong with the results.
    pub warnings: Vec<String>,
    /// Whether the terminal wants colour.
    pub colour: bool,
}

/// A browser, which needs no terminal until it is [run](Self::run).
pub struct Browser<'r> {
    about: About,
    pane: Pane<'r>,
    beneath: Vec<Pane<'r>>,
    is_typing: bool,
    message: Option<String>,
    is_done: bool,
}

impl<'r> Browser<'r> {
    /// Opens on the table of the first event.
    pub fn profile(report: &'r Report<'_>, about: About) -> Self {
        Self::new(Rows::new(report, report.settings.view.clone(), None), about)
    }

    /// Opens on a memory summary.
    pub fn memory(report: &'r Report<'_>, summary: &'r Summary, about: About) -> Self {
        Self::new(Memory::new(report, summary), about)
    }

    /// Opens on the contended cache lines, under a word on where the samples came from.
    pub fn sharing(sharing: &'r Sharing, provenance: String, about: About) -> Self {
        Self::new(CacheLines::new(sharing, provenance), about)
    }

    fn new(screen: impl Screen<'r> + 'r, about: About) -> Self {
        let (pane, beneath) = (Pane::new(Box::new(screen)), Vec::new());
        Self { about, pane, beneath, is_typing: false, message: None, is_done: false }
    }

    /// Whether the user has quit.
    pub fn is_done(&self) -> bool {
        self.is_done
    }

    /// Acts on a key.
    pub fn press(&mut self, key: KeyEvent) {
        self.message = None;
        if keys::is_control(key, 'c') {
            self.is_done = true;
        } else if self.is_typing {
            self.edit_search(key);
        } else if let Some(command) = Command::of(key) {
            self.obey(command);
        }
    }

    fn edit_search(&mut self, key: KeyEvent) {
        let mut search = self.pane.search().to_owned();
        match (key.code, keys::typed(key), Command::of(key)) {
            (_, Some(character), _) => search.push(character),
            (_, _, Some(Command::Move(motion))) => self.pane.step(motion),
            (KeyCode::Esc, ..) => search.clear(),
            _ if keys::is_control(key, 'u') => search.clear(),
            _ if key.code == KeyCode::Backspace || keys::is_control(key, 'h') => drop(search.pop()),
            _ => {}
        }
        self.is_typing = !matches!(key.code, KeyCode::Enter | KeyCode::Esc);
        if search != self.pane.search() {
            self.pane.set_search(&search);
        }
    }

    fn obey(&mut self, command: Command) {
        let pane = &mut self.pane;
        match command {
            Command::Move(motion) => pane.step(motion),
            Command::Fold(fold) if pane.screen.has_trees() => pane.fold(fold),
            Command::Open if pane.can_fold() => pane.fold(Fold::Toggle),
            Command::Close => {
                if !pane.close() {
                    self.obey(Command::Back);
                }
            }
            Command::Back if !pane.search().is_empty() => pane.set_search(""),
            Command::Quit if pane.screen.is_main() => self.is_done = true,
            Command::Back | Command::Quit => self.follow(Outcome::Pop),
            Command::Search => self.is_typing = true,
            Command::SortLeft | Command::SortRight => {
                pane.move_sort(command == Command::SortRight);
                let title = pane.sorted_by().filter(|title| !title.is_empty());
                self.message = title.map(|title| format!("Sorted by {title}"));
            }
            Command::Reverse => pane.reverse(),
            Command::ScrollLeft => pane.scroll_columns(-1),
            Command::ScrollRight => pane.scroll_columns(1),
            Command::Help => self.show(Keys),
            Command::Header => self.show(Notes::new("Recording", &self.about.header)),
            Command::Warnings => self.show(Notes::new("Warnings", &self.about.warnings)),
            _ => {
                let selection = pane.selection();
                let outcome = pane.screen.act(command, selection);
                self.follow(outcome);
            }
        }
    }

    /// The key that shows a page of text also puts it away.
    fn show(&mut self, screen: impl Screen<'r> + 'r) {
        let is_shown = !self.pane.screen.is_main() && self.pane.screen.title() == screen.title();
        self.follow(if is_shown { Outcome::Pop } else { Outcome::Push(Box::new(screen)) });
    }

    fn follow(&mut self, outcome: Outcome<'r>) {
        match outcome {
            Outcome::Nothing => {}
            Outcome::Changed => self.pane.reload(),
            Outcome::Select(row) => self.pane.select(row),
            Outcome::Push(screen) => {
                self.beneath.push(std::mem::replace(&mut self.pane, Pane::new(screen)));
            }
            Outcome::Pop => match self.beneath.pop() {
                Some(pane) => self.pane = pane,
                None => self.message = Some("This is the first screen; q quits".to_owned()),
            },
            Outcome::Answer(command) => {
                self.follow(Outcome::Pop);
                self.obey(command);
            }
            Outcome::Say(message) => self.message = Some(message),
        }
    }

    /// Draws the whole screen, at any size.
    pub fn draw(&mut self, frame: &mut Frame) {
        let mut area = frame.area();
        let (width, height) = (usize::from(area.width), area.height);
        if height >= ROOM_FOR_FRAME {
            frame.render_widget(self.trail(width), Rect { height: 1, ..area });
            (area.y, area.height) = (area.y + 1, height - 1);
            let warning = self.warning(width).filter(|_| height >= ROOM_FOR_WARNING);
            let status = self.status(width);
            for line in warning.into_iter().chain(status).rev().take(usize::from(height / 2)) {
                area.height -= 1;
                frame.render_widget(line, Rect { y: area.bottom(), height: 1, ..area });
            }
        }
        self.pane.draw(area, frame.buffer_mut());
        if !self.about.colour {
            let area = frame.area();
            frame.buffer_mut().set_style(area, PLAIN.fg(Color::Reset).bg(Color::Reset));
        }
    }

    /// The way here on the left, and the cursor's place on the right.
    fn trail(&self, width: usize) -> Line<'static> {
        let titles = self.beneath.iter().chain([&self.pane]).map(|pane| pane.screen.title());
        let mut parts: Vec<String> = [self.about.name.clone()].into_iter().chain(titles).collect();
        let (line, lines) = self.pane.position();
        let place = format!(" {}/{} ", grouped(line as u64), grouped(lines as u64));
        let room = width.saturating_sub(place.len() + 1);
        while parts.len() > 1 && span(&parts.join(" › "), PLAIN).width() > room {
            parts.remove(0);
        }
        let trail = Span::raw(text::fit(&parts.join(" › "), room));
        let padding = " ".repeat(room.saturating_sub(trail.width()));
        Line::from(vec![" ".into(), trail, padding.into(), place.into()]).style(BOLD.reversed())
    }

    fn warning(&self, width: usize) -> Option<Line<'static>> {
        let first = self.about.warnings.first()?;
        let label = format!(" {} (w): ", counted(self.about.warnings.len() as u64, "warning"));
        let first = text::fit(first, width.saturating_sub(label.len() + 1));
        Some(Line::from(vec![span(&label, NOTABLE.bold()), first.into()]))
    }

    fn status(&self, width: usize) -> Vec<Line<'static>> {
        if let Some(message) = &self.message {
            let lines = text::wrap(message, width.saturating_sub(2));
            return lines.iter().map(|line| Line::styled(format!(" {line}"), BOLD)).collect();
        }
        let search = self.pane.search();
        let mut line = Line::default();
        let mut hints = self.pane.screen.hints();
        if self.is_typing {
            line.extend([span(&format!(" /{search}"), BOLD), span(" ", PLAIN.reversed())]);
            hints = vec![("Enter", "keep"), ("Esc", "clear")];
        } else if !search.is_empty() {
            line.push_span(span(&format!(" /{search} "), BOLD));
            hints.insert(0, ("Esc", "clear"));
        }
        let leave = ("q", if self.pane.screen.is_main() { "quit" } else { "back" });
        let always = if self.is_typing { Vec::new() } else { vec![("?", "keys"), leave] };
        let cost = |(key, what): &(&str, &str)| key.chars().count() + what.len() + 3;
        let mut used = line.width() + always.iter().map(cost).sum::<usize>();
        hints.retain(|hint| {
            used += cost(hint);
            used <= width
        });
        for (key, what) in hints.into_iter().chain(always) {
            line.push_span(span(&format!(" {key} "), NAME.bold()));
            line.push_span(span(&format!("{what} "), DIM));
        }
        vec![line]
    }
}
