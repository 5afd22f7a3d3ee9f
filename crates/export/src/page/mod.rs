//! One self-contained HTML file, made of sections.
//!
//! What never changes is markup, which maud escapes. What the reader explores is JSON, which the
//! scripts in `assets/` turn into text nodes, never into markup.

mod bytes;
mod memory;
mod plots;
mod profile;
mod sharing;
mod text;

use std::io::{self, Write};

use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde_json::Value;
use text::name;

/// The browser itself sees to it that the page asks the network for nothing.
const POLICY: &str =
    "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
const STYLE: &str = include_str!("assets/page.css");
const COMMON_SCRIPT: &str = include_str!("assets/common.js");
const MOST_WARNINGS: usize = 50;

/// A page in the making. Sections appear in the order in which they are added.
pub struct Page {
    title: String,
    subject: String,
    facts: Vec<(&'static str, String)>,
    /// The anchors and headings of the sections.
    contents: Vec<(&'static str, &'static str)>,
    body: Vec<Markup>,
    scripts: Vec<&'static str>,
}

impl Page {
    /// A page with a heading, and a line under it that says what was measured.
    pub fn new(title: &str, subject: &str) -> Self {
        let (facts, contents, body) = Default::default();
        let (title, subject) = (title.to_owned(), subject.to_owned());
        Self { title, subject, facts, contents, body, scripts: vec![COMMON_SCRIPT] }
    }

    /// Adds to the facts under the heading.
    pub fn fact(&mut self, label: &'static str, value: impl Into<String>) {
        self.facts.push((label, value.into()));
    }

    fn section(&mut self, anchor: &'static str, heading: &'static str, content: Markup) {
        self.contents.push((anchor, heading));
        self.body.push(html! {
            section id=(anchor) aria-label=(heading) { h2 { (heading) } (content) }
        });
    }

    /// Adds scripts, and the JSON that they find with `data(id)`.
    fn program(&mut self, id: &str, data: &Value, scripts: &[&'static str]) {
        self.body.push(html! {
            noscript { p.note { "This part of the page needs JavaScript." } }
            script type="application/json" id={ (id) "-data" } { (PreEscaped(embedded(data))) }
        });
        self.scripts.extend(scripts);
    }

    /// Writes the page, with `warnings` above its sections.
    pub fn write(&self, mut out: impl Write, warnings: &[String]) -> io::Result<()> {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    link rel="icon" href="data:,";
                    title { (name(&self.title)) " · hwtally" }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    (self.navigation())
                    main {
                        (self.heading(warnings))
                        @for part in &self.body { (part) }
                    }
                    footer { "Made by hwtally " (env!("CARGO_PKG_VERSION")) }
                    div #tip role="status" hidden {}
                    script type="module" { @for script in &self.scripts { (PreEscaped(script)) } }
                }
            }
        };
        writeln!(out, "{}", page.0)
    }

    fn navigation(&self) -> Markup {
        html! {
            nav {
                b { "hwtally" }
                @for (anchor, heading) in &self.contents { a href={ "#" (anchor) } { (heading) } }
                button #theme type="button" { "Light / dark" }
            }
        }
    }

    fn heading(&self, warnings: &[String]) -> Markup {
        html! {
            header {
                h1 { (name(&self.title)) }
                p.subject { (name(&self.subject)) }
                dl.facts {
                    @for (label, value) in &self.facts { div { dt { (label) } dd { (name(value)) } } }
                }
                @if !warnings.is_empty() { (cautions(warnings)) }
            }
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

/// JSON in which nothing can end its `<script>` element, or start a comment in it.
fn embedded(data: &Value) -> String {
    data.to_string().replace('<', "\\u003c")
}
