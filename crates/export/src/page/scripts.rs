//! The data that a page's scripts draw.

use maud::{Markup, PreEscaped, html};
use serde_json::Value;

/// JSON in which nothing can end its `<script>` element, or start a comment in it.
pub(super) fn embedded(data: &Value) -> String {
    data.to_string().replace('<', "\\u003c")
}

/// JSON that scripts find with `data(id)`.
pub(super) fn data(id: &str, data: &Value) -> Markup {
    html! {
        noscript { p.note { "This part of the page needs JavaScript." } }
        script type="application/json" id={ (id) "-data" } { (PreEscaped(embedded(data))) }
    }
}
