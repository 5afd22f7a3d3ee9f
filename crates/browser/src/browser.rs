//! The stack of views, the keys that act on it, and the lines that frame it.

use std::any::Any;
use std::rc::Rc;

use hwtally_view::number::{counted, grouped};
use hwtally_view::style::{DIM, HEADING, PLAIN, WARNING};
use hwtally_view::text::{self, printable};
use hwtally_view::{About, Response, View};
use ratatui::Frame;
use ratatui::crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::Rect;
use ratatui::style::{Color, Style};
use ratatui::text::Line;

use crate::keys::{self, Command, Fold};
use crate::pane::{Arrangement, Pane};
use crate::style::{CURRENT, convert, fitted, span};

/// With fewer lines than this, the list gets them all.
const ROOM_FOR_FRAME: u16 = 4;
const ROOM_FOR_WARNING: u16 = 10;

/// A browser, which needs no terminal until it is [run](Self::run).
pub struct Browser<'r> {
    about: About,
    has_colour: bool,
    pane: Pane<'r>,
    beneath: Vec<Pane<'r>>,
    is_typing: bool,
    message: Option<String>,
    is_done: bool,
}

/// All that the user has done in a browser, free of the result that it showed.
pub struct Saved {
    /// From the first screen up.
    panes: Vec<SavedPane>,
    is_typing: bool,
    message: Option<String>,
}

struct SavedPane {
    bookmark: Option<Rc<dyn Any>>,
    opened_by: Option<Command>,
    arrangement: Arrangement,
}

impl Saved {
    /// The same screens, over a newer result. `reopen` makes the view of a [`View::bookmark`]. One
    /// that has none, such as a menu, is opened again by its key.
    pub fn restore<'r>(
        self,
        reopen: impl Fn(&dyn Any) -> View<'r>,
        about: About,
        has_colour: bool,
    ) -> Browser<'r> {
        let mut browser = Browser::new(View::default(), about, has_colour);
        for (depth, SavedPane { bookmark, opened_by, arrangement }) in (0..).zip(self.panes) {
            match (bookmark, opened_by) {
                (Some(bookmark), _) if depth == 0 => browser.pane.replace(reopen(&*bookmark)),
                (Some(bookmark), _) => browser.follow(Response::Open(reopen(&*bookmark))),
                (None, Some(command)) => browser.obey(command),
                (None, None) => {}
            }
            if browser.beneath.len() != depth {
                break;
            }
            browser.pane.rearrange(arrangement);
        }
        Browser { is_typing: self.is_typing, message: self.message, ..browser }
    }
}

impl<'r> Browser<'r> {
    /// Opens on `view`.
    pub fn new(view: View<'r>, about: About, has_colour: bool) -> Self {
        let (pane, beneath) = (Pane::new(View { is_main: true, ..view }), Vec::new());
        Self { about, has_colour, pane, beneath, is_typing: false, message: None, is_done: false }
    }

    /// Whether the user has quit.
    pub fn is_done(&self) -> bool {
        self.is_done
    }

    /// Its screens, to [restore](Saved::restore) when the result has changed.
    pub fn save(&self) -> Saved {
        let panes = self.beneath.iter().chain([&self.pane]).map(|pane| SavedPane {
            bookmark: pane.view.bookmark.clone(),
            opened_by: pane.opened_by,
            arrangement: pane.arrangement(),
        });
        Saved { panes: panes.collect(), is_typing: self.is_typing, message: self.message.clone() }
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
        let (depth, pane) = (self.beneath.len(), &mut self.pane);
        match command {
            Command::Move(motion) => pane.step(motion),
            Command::Fold(fold) if pane.section.tree.is_some() => pane.fold(fold),
            Command::Fold(_) => self.act('+'),
            Command::Open if pane.can_fold() => pane.fold(Fold::Toggle),
            Command::Open => self.act('\n'),
            Command::Other(key) => self.act(key),
            Command::Close => {
                if !pane.close() {
                    self.obey(Command::Back);
                }
            }
            Command::Back if !pane.search().is_empty() => pane.set_search(""),
            Command::Quit if pane.view.is_main => self.is_done = true,
            Command::Back | Command::Quit => self.follow(Response::Back),
            Command::Search => self.is_typing = true,
            Command::SortLeft | Command::SortRight => {
                pane.move_sort(command == Command::SortRight);
                let title = pane.sorted_by().filter(|title| !title.is_empty());
                self.message = title.map(|title| format!("Sorted by {title}"));
            }
            Command::Reverse => pane.reverse(),
            Command::ScrollLeft => pane.scroll_columns(-1),
            Command::ScrollRight => pane.scroll_columns(1),
            Command::Next => pane.switch(1),
            Command::Previous => pane.switch(-1),
            Command::Nth(nth) => pane.show_tab(nth),
            Command::Hottest => pane.select_hottest(),
            Command::Help => {
                let help = keys::help(pane.section.actions.iter().map(|(key, _)| *key));
                self.toggle(help);
            }
            Command::Header => {
                let facts =
                    self.about.header.iter().map(|(name, value)| format!("{name} : {value}"));
                self.toggle(View::of_lines("Recording", facts.collect()));
            }
            Command::Warnings => {
                self.toggle(View::of_lines("Warnings", self.about.warnings.clone()))
            }
        }
        if self.beneath.len() > depth {
            self.pane.opened_by = Some(command);
        }
    }

    /// Of two actions for one key, the later holds. `d` opens a row's details, as in `perf c2c`.
    fn act(&mut self, key: char) {
        let (section, selected) = (&self.pane.section, self.pane.selection());
        let action = section.actions.iter().rfind(|(action, _)| action.keys.contains(key));
        let response = match (action, &section.detail, key) {
            (Some((_, act)), ..) => act(selected),
            (_, Some((_, detail)), '\n' | 'd') => selected.map(|at| Response::Open(detail(at.row))),
            _ => None,
        };
        response.into_iter().for_each(|response| self.follow(response));
    }

    /// The key that shows a page of text also puts it away.
    fn toggle(&mut self, view: View<'r>) {
        let is_shown = !self.pane.view.is_main && self.pane.title() == view.title;
        self.follow(if is_shown { Response::Back } else { Response::Open(view) });
    }

    fn follow(&mut self, response: Response<'r>) {
        match response {
            Response::Open(view) => {
                self.beneath.push(std::mem::replace(&mut self.pane, Pane::new(view)));
            }
            Response::Replace(view) => self.pane.replace(view),
            Response::Return(view) => {
                self.follow(Response::Back);
                self.pane.replace(view);
            }
            Response::Back => match self.beneath.pop() {
                Some(pane) => self.pane = pane,
                None => self.message = Some("This is the first screen; q quits".to_owned()),
            },
            Response::Select(row) => {
                self.pane.set_search("");
                self.pane.select(row);
            }
            Response::Say(message) => self.message = Some(message),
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
        if !self.has_colour {
            let area = frame.area();
            frame.buffer_mut().set_style(area, Style::new().fg(Color::Reset).bg(Color::Reset));
        }
    }

    /// The way here on the left, and the cursor's place on the right.
    fn trail(&self, width: usize) -> Line<'static> {
        let titles = self.beneath.iter().chain([&self.pane]).map(Pane::title);
        let mut parts: Vec<&str> = [&*self.about.name].into_iter().chain(titles).collect();
        let (line, lines) = self.pane.position();
        let place = format!(" {}/{} ", grouped(line as u64), grouped(lines as u64));
        let room = width.saturating_sub(place.len() + 1);
        while parts.len() > 1 && span(&parts.join(" › "), PLAIN).width() > room {
            parts.remove(0);
        }
        let trail = fitted(&parts.join(" › "), PLAIN, room);
        let padding = " ".repeat(room.saturating_sub(trail.width()));
        Line::from(vec![" ".into(), trail, padding.into(), place.into()])
            .style(convert(HEADING.invert()))
    }

    fn warning(&self, width: usize) -> Option<Line<'static>> {
        let first = self.about.warnings.first()?;
        let label = format!(" {} (w): ", counted(self.about.warnings.len() as u64, "warning"));
        let first = fitted(first, PLAIN, width.saturating_sub(label.len() + 1));
        Some(Line::from(vec![span(&label, WARNING), first]))
    }

    fn status(&self, width: usize) -> Vec<Line<'static>> {
        if let Some(message) = &self.message {
            let message = printable(message);
            let lines = text::wrap(&message, width.saturating_sub(2), true);
            return lines.iter().map(|line| span(&format!(" {line}"), HEADING).into()).collect();
        }
        let search = self.pane.search();
        let mut line = Line::default();
        let mut hints = self.pane.hints();
        if self.pane.view.is_main && !self.beneath.is_empty() {
            hints.insert(0, ("Esc".into(), "out"));
        }
        if self.is_typing {
            line.extend([span(&format!(" /{search}"), HEADING), span(" ", PLAIN.invert())]);
            hints = vec![("Enter".into(), "keep"), ("Esc".into(), "clear")];
        } else if !search.is_empty() {
            line.push_span(span(&format!(" /{search} "), HEADING));
            hints.insert(0, ("Esc".into(), "clear"));
        }
        let leave = ("q".into(), if self.pane.view.is_main { "quit" } else { "back" });
        let always = if self.is_typing { Vec::new() } else { vec![("?".into(), "keys"), leave] };
        let cost = |(key, what): &(String, &str)| key.chars().count() + what.len() + 3;
        let mut used = line.width() + always.iter().map(cost).sum::<usize>();
        hints.retain(|hint| {
            used += cost(hint);
            used <= width
        });
        for (key, what) in hints.into_iter().chain(always) {
            line.push_span(span(&format!(" {key} "), CURRENT));
            line.push_span(span(&format!("{what} "), DIM));
        }
        vec![line]
    }
}
