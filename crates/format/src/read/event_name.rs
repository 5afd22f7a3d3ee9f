//! Names an event from its attr, for recordings that store no names.

use crate::attr::{Attr, AttrFlags, kind};
use crate::generic;

pub(super) fn from_attr(attr: &Attr) -> String {
    let name = generic::name(attr.kind, attr.config).unwrap_or_else(|| match attr.kind {
        kind::RAW => format!("raw {:#x}", attr.config),
        kind::TRACEPOINT => format!("tracepoint {}", attr.config),
        kind::BREAKPOINT => format!("mem:{:#x}", attr.config1),
        kind => format!("type {kind} config {:#x}", attr.config),
    });
    let modifiers = modifiers(attr);
    if modifiers.is_empty() { name } else { format!("{name}:{modifiers}") }
}

fn modifiers(attr: &Attr) -> String {
    let levels = [
        (AttrFlags::EXCLUDE_KERNEL, 'k'),
        (AttrFlags::EXCLUDE_USER, 'u'),
        (AttrFlags::EXCLUDE_HV, 'h'),
    ];
    let counted = levels.iter().filter(|(excluded, _)| !attr.flags.contains(*excluded));
    let mut letters: String = counted.map(|(_, letter)| letter).collect();
    if letters.len() == levels.len() {
        letters.clear();
    }
    letters + &"p".repeat(attr.precise_ip().into())
}
