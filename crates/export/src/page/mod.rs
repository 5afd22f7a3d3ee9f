//! The page back end: any views as one self-contained HTML file.
//!
//! What never changes is markup, which maud escapes. What the reader explores is JSON, which the
//! scripts in `assets/` turn into text nodes, never into markup.

mod bytes;
mod flame;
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
const COMMON_SCRIPT: &str = include_str!("assets/common.js");
const MOST_WARNINGS: usize = 50;

/// Writes the page of `views`, under what `about` says of them.
pub fn write(views: &[View], about: &About, mut out: impl Write) -> io::Result<()> {
    let mut page = Page { contents: Vec::new(), scripts: vec![COMMON_SCRIPT] };
    let body = html! { @for view in views { (page.view(view)) } };
    let html = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (name(&about.name)) " · hwtally" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                nav {
                    b { "hwtally" }
                    @for (anchor, heading) in &page.contents { a href={ "#" (anchor) } { (heading) } }
                    button #theme type="button" { "Light / dark" }
                }
                main { (heading(views, about)) (body) }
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
    fn view(&mut self, view: &View) -> Markup {
        html! {
            div.lead { (self.blocks(&view.lead)) div.dim { (self.blocks(&view.notes)) } }
            @for tab in &view.tabs {
                @let section = (tab.build)();
                @if section.len + section.above.len() > 0 {
                    @let content = self.section(&section, false);
                    (self.card(&tab.name.to_lowercase(), section.heading.unwrap_or(&tab.name), content))
                }
            }
            @if !view.flames.is_empty() { (self.flames(&view.flames)) }
        }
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
            div #events .choices role="group" aria-label="Event" {}
            @if flames[0].activity.is_some() { (self.card("activity", "Activity", html! { div #lanes {} })) }
            (self.card("flame", "Flame graph", flame::controls(flames)))
            (self.card("costs", "Functions", html! { div #function-table {} }))
            (scripts::data("profile", &flame::data(flames)))
        }
    }
}

fn heading(views: &[View], about: &About) -> Markup {
    let facts = about.facts.iter().chain(views.iter().flat_map(|view| &view.facts));
    html! {
        header {
            h1 { (name(&about.name)) }
            p.subject { (name(&about.subject)) }
            dl.facts { @for (label, value) in facts { div { dt { (label) } dd { (name(value)) } } } }
            @if let Some(flags) = &about.slice {
                p #slice .warnings {
                    b { "A slice " } "This page shows only the samples that " code { (name(flags)) } " selects."
                }
            }
            @if !about.warnings.is_empty() { (cautions(&about.warnings)) }
        }
    }
}

/// The first is in plain sight, as flaws of the recording come before missing symbols.
fn cautions(warnings: &[String]) -> Markup {
    let paragraph = |text: &String| html! { p { b { "Warning " } (text::sentence(text)) } };
    let (first, others) = warnings.split_at(if warnings.len() > 2 { 1 } else { warnings.len() });
    html! {
        div.warnings {
            @for warning in first { (paragraph(warning)) }
            @if !others.is_empty() {
                details {
                    summary { (others.len()) " more warnings" }
                    @for warning in others.iter().take(MOST_WARNINGS) { (paragraph(warning)) }
                    (text::pruned(MOST_WARNINGS, others.len(), "warnings"))
                }
            }
        }
    }
}
