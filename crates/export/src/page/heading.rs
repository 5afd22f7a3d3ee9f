//! The top of the page: what it is of, the finding, and the warnings.

use std::cmp::Reverse;

use hwtally_analysis::profile::Part;
use hwtally_view::{About, View};
use maud::{Markup, html};

use super::text::{self, name};

const MOST_WARNINGS: usize = 50;
/// A binary's code matters to a warning once it has this percentage of the cost.
const NOTABLE_PERCENT: f64 = 25.0;

/// What kind of result the page has.
pub(super) fn kind(views: &[View]) -> String {
    let title = views.iter().map(|view| &view.title).find(|title| !title.is_empty());
    name(title.map_or("report", String::as_str))
}

pub(super) fn heading(views: &[View], about: &About, finding: Markup) -> Markup {
    let facts = about.facts.iter().chain(views.iter().flat_map(|view| &view.facts));
    let has_kind = views.iter().any(|view| !view.title.is_empty());
    html! {
        header {
            h1 { (name(&about.name)) @if has_kind { span.dim { " · " (kind(views)) } } }
            p.subject { (name(&about.subject)) }
            @if let Some(flags) = &about.slice {
                p #slice .warnings {
                    b { "A slice " } "This page shows only the samples that " code { (name(flags)) } " selects."
                }
            }
            @if !about.warnings.is_empty() { (cautions(&by_importance(views, &about.warnings))) }
            (finding)
            dl.facts { @for (label, value) in facts { div { dt { (label) } dd { (name(value)) } } } }
        }
    }
}

/// Flaws of the recording come first, unless much of the cost is in code without names: then the
/// warning that says why does.
fn by_importance<'w>(views: &[View], warnings: &'w [String]) -> Vec<&'w String> {
    let graph = views.iter().find_map(|view| view.flames.first());
    let unnamed = graph.into_iter().flat_map(|graph| {
        graph.flame.functions().filter_map(|function| match function.part {
            Part::Code { object: Some(object), named: false, .. } => {
                (function.own.percent_of(graph.flame.total) >= NOTABLE_PERCENT).then_some(object)
            }
            _ => None,
        })
    });
    let (unnamed, mut warnings) = (Vec::from_iter(unnamed), Vec::from_iter(warnings));
    warnings.sort_by_key(|warning| Reverse(unnamed.iter().any(|object| warning.contains(*object))));
    warnings
}

/// The first is in plain sight.
fn cautions(warnings: &[&String]) -> Markup {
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
