//! The page back end: any views as one self-contained HTML file.
//!
//! What never changes is markup, which maud escapes. What the reader explores is JSON, which the
//! scripts in `assets/` turn into text nodes, never into markup.

mod bytes;
mod cells;
mod flame;
mod heading;
mod histogram;
mod listing;
mod plots;
mod scripts;
mod table;
mod text;

use std::io::{self, Write};

use hwtally_view::{About, Block, FlameGraph, Section, View};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use text::name;

/// The browser itself sees to it that the page asks the network for nothing.
const POLICY: &str =
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
const STYLE: &str = include_str!("assets/page.css");
const COMMON_SCRIPTS: [&str; 2] =
    [include_str!("assets/common.js"), include_str!("assets/tables.js")];

/// Writes the page of `views`, under what `about` says of them.
pub fn write(views: &[View], about: &About, mut out: impl Write) -> io::Result<()> {
    let mut page = Page { contents: Vec::new(), scripts: COMMON_SCRIPTS.into() };
    let finding = views.first().map(|view| page.lead(view)).unwrap_or_default();
    let body =
        html! { @for (nth, view) in views.iter().enumerate() { (page.view(view, nth > 0)) } };
    let html = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (name(&about.name)) " · " (heading::kind(views)) " · hwtally" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                nav {
                    b { "hwtally" }
                    @for (anchor, heading) in &page.contents { a href={ "#" (anchor) } { (heading) } }
                    button #theme type="button" { "Light / dark" }
                }
                main { (heading::heading(views, about, finding)) (body) }
                footer { "Made by hwtally " (env!("CARGO_PKG_VERSION")) }
                div #tip role="status" hidden {}
                script type="module" { @for script in &page.scripts { (PreEscaped(script)) } }
            }
        }
    };
    writeln!(out, "{}", html.0)
}

/// What the sections have asked for so far.
struct Page {
    /// Their anchors and headings.
    contents: Vec<(String, String)>,
    scripts: Vec<&'static str>,
}

impl Page {
    /// The first view's finding is in the page's heading.
    fn view(&mut self, view: &View, has_lead: bool) -> Markup {
        html! {
            @if has_lead { (self.lead(view)) }
            @for tab in &view.tabs {
                @let section = (tab.build)();
                @if section.len + section.above.len() > 0 {
                    @let content = self.section(&section, false);
                    (self.card(&anchor(&tab.name), section.heading.unwrap_or(&tab.name), content))
                }
            }
            @if !view.flames.is_empty() { (self.flames(&view.flames)) }
        }
    }

    fn lead(&mut self, view: &View) -> Markup {
        html! { div.lead { (self.blocks(&view.lead)) div.dim { (self.blocks(&view.notes)) } } }
    }

    fn card(&mut self, anchor: &str, heading: &str, content: Markup) -> Markup {
        let heading = name(heading);
        self.contents.push((anchor.to_owned(), heading.clone()));
        html! { section id=(anchor) aria-label=(heading) { h2 { (heading) } (content) } }
    }

    /// Only the outermost rows have their details, which keeps the page's size in bounds.
    fn section(&mut self, section: &Section, is_nested: bool) -> Markup {
        html! {
            (self.blocks(&section.above))
            @match &section.detail {
                _ if section.len == 0 => {},
                _ if section.is_listing => (listing::listing(section)),
                Some((_, detail)) if !is_nested => (table::openable(section, |row| self.detail(&detail(row)))),
                _ => (table::table(section, is_nested)),
            }
            (self.blocks(&section.below))
        }
    }

    fn detail(&mut self, view: &View) -> Markup {
        html! {
            (self.blocks(&view.lead))
            @for tab in &view.tabs { (self.section(&(tab.build)(), true)) }
            (self.blocks(&view.notes))
        }
    }

    fn blocks(&mut self, blocks: &[Block]) -> Markup {
        let has_plots = blocks.iter().any(|block| matches!(block, Block::Plots(_)));
        self.scripts.extend(has_plots.then_some(plots::SCRIPT));
        html! { @for block in blocks { @match block {
            Block::Text(text) => (text::paragraph(text)),
            Block::Gap => {},
            Block::Tree(nodes) => (table::tree(nodes)),
            Block::Bytes(map) => (bytes::picture(map)),
            Block::Histogram(values, unit) => {
                @if let Some(axis) = histogram::Axis::over([&values[..]].into_iter()) {
                    (axis.labels()) (axis.histogram(values, unit))
                }
            },
            Block::Plots(all) => (plots::charts(all)),
        } } }
    }

    fn flames(&mut self, flames: &[FlameGraph]) -> Markup {
        self.scripts.extend(flame::SCRIPTS);
        html! {
            div #profile {
                div #events .choices role="group" aria-label="Event" {}
                (flame::selection())
                @if !flames[0].flame.lanes.is_empty() { (self.card("activity", "Activity", flame::activity())) }
                (self.card("flame", "Flame graph", flame::controls(flames)))
                (self.card("costs", "Functions", html! { div #function-table {} }))
            }
            (scripts::data("profile", &flame::data(flames)))
        }
    }
}

fn anchor(name: &str) -> String {
    name.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "-")
}
