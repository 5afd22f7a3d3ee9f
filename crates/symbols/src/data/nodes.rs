//! The nodes of libstdc++'s containers. A program has no name for them, and yet waits for them.

use super::Field;
use super::types::Type;

/// The functions of the shared library that walk a tree, by how their mangled names end.
const TREE_WALKERS: [&str; 4] = [
    "_Rb_tree_increment",
    "_Rb_tree_decrement",
    "_Rb_tree_insert_and_rebalance",
    "_Rb_tree_rebalance_for_erase",
];
const TREE_NODE: &str = "std::_Rb_tree_node";

/// What a node type is called. A map's and a set's share a base, which keeps the library's name.
pub(super) fn name(record: &Type<'_, '_>) -> Option<&'static str> {
    let of_pairs = || record.first_argument().is_some_and(|value| value.is_named("pair"));
    Some(match record.name()?.as_str() {
        "_Rb_tree_node" if of_pairs() => "std::map::node",
        "_Rb_tree_node" => "std::set::node",
        "_Rb_tree_node_base" => TREE_NODE,
        "_Hash_node" if of_pairs() => "std::unordered_map::node",
        "_Hash_node" => "std::unordered_set::node",
        "_Hash_node_base" | "_Hash_node_value_base" | "_Hash_node_code_cache" => "std::_Hash_node",
        "_List_node" | "_List_node_base" => "std::list::node",
        "_Fwd_list_node" | "_Fwd_list_node_base" => "std::forward_list::node",
        _ => return None,
    })
}

/// Whether it is the links alone, which the value follows.
pub(super) fn is_base(record: &Type<'_, '_>) -> bool {
    record.name().is_some_and(|own| own.ends_with("_node_base")) && name(record).is_some()
}

pub(super) fn member(name: &str) -> Option<&'static str> {
    Some(match name {
        "_M_color" => "color",
        "_M_parent" => "parent",
        "_M_left" => "left",
        "_M_right" => "right",
        "_M_nxt" | "_M_next" => "next",
        "_M_prev" => "prev",
        "_M_hash_code" => "hash",
        _ => return None,
    })
}

/// What the raw storage in a node holds.
pub(super) fn stored<'i, 'a>(storage: &Type<'i, 'a>) -> Option<Type<'i, 'a>> {
    let is_raw = storage.is_named("__aligned_membuf") || storage.is_named("__aligned_buffer");
    is_raw.then(|| storage.first_argument())?
}

/// The field at `offset` from a pointer in the function `symbol`, if that walks a tree. The shared
/// library seldom has debug information, but its nodes are part of the ABI.
pub(crate) fn tree_field(symbol: &str, offset: i64) -> Option<Field> {
    (symbol.starts_with("_ZSt") && TREE_WALKERS.iter().any(|it| symbol.contains(it)))
        .then_some(())?;
    let at = usize::try_from(offset).ok().filter(|offset| offset % 8 == 0)?;
    let member = ["color", "parent", "left", "right"].get(at / 8)?;
    Some(Field {
        path: format!("{TREE_NODE}.{member}"),
        offset: 0,
        size: if at == 0 { 4 } else { 8 },
    })
}
