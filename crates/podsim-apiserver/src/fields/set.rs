//! Sets of field paths, kept in their wire format so that stored ones need no parsing.
//!
//! A set is a tree of objects whose keys are path elements. A node is itself in the set if it is
//! empty or has the key `.`.

use serde_json::{Map, Value};

const SELF: &str = ".";

pub(super) type Tree = Map<String, Value>;

/// A set under construction, seen from some value: that value itself, and the paths below it.
#[derive(Clone, Default)]
pub(super) struct Fields {
    pub(super) has_self: bool,
    pub(super) below: Tree,
}

impl Fields {
    pub(super) fn attach(&mut self, element: impl FnOnce() -> String, mut child: Fields) {
        if seal(&mut child.below, child.has_self) {
            self.below.insert(element(), child.below.into());
        }
    }
}

pub(super) fn is_member(node: &Tree) -> bool {
    node.is_empty() || node.contains_key(SELF)
}

/// Marks a node as a member or not, and returns whether anything is left of it.
pub(super) fn seal(node: &mut Tree, is_member: bool) -> bool {
    let is_marked = node.contains_key(SELF);
    let has_children = node.len() > usize::from(is_marked);
    match (is_marked, is_member && has_children) {
        (true, false) => drop(node.remove(SELF)),
        (false, true) => drop(node.insert(SELF.to_owned(), Tree::new().into())),
        _ => {}
    }
    is_member || has_children
}

pub(super) fn children(node: &Tree) -> impl Iterator<Item = (&String, &Tree)> {
    node.iter()
        .filter(|(key, _)| *key != SELF)
        .filter_map(|(key, child)| Some((key, child.as_object()?)))
}

pub(super) fn children_mut(node: &mut Tree) -> impl Iterator<Item = (&String, &mut Tree)> {
    node.iter_mut()
        .filter(|(key, _)| *key != SELF)
        .filter_map(|(key, child)| Some((key, child.as_object_mut()?)))
}

pub(super) fn child<'a>(node: &'a Tree, element: &str) -> Option<&'a Tree> {
    node.get(element)?.as_object()
}

pub(super) fn add(set: &mut Tree, other: Tree) {
    for (element, theirs) in other {
        match (set.get_mut(&element), theirs) {
            (Some(Value::Object(ours)), Value::Object(theirs)) if element != SELF => {
                let is_member = is_member(ours) || is_member(&theirs);
                add(ours, theirs);
                seal(ours, is_member);
            }
            (_, theirs) => drop(set.insert(element, theirs)),
        }
    }
}

pub(super) fn subtract(set: &mut Tree, other: &Tree) {
    for (element, theirs) in children(other) {
        if let Some(Value::Object(ours)) = set.get_mut(element) {
            let stays = is_member(ours) && !is_member(theirs);
            subtract(ours, theirs);
            if !seal(ours, stays) {
                set.remove(element);
            }
        }
    }
}

pub(super) fn intersection(a: &Tree, b: &Tree) -> Tree {
    let mut both = Fields::default();
    for (element, in_a) in children(a) {
        if let Some(in_b) = child(b, element) {
            let has_self = is_member(in_a) && is_member(in_b);
            both.attach(|| element.clone(), Fields { has_self, below: intersection(in_a, in_b) });
        }
    }
    both.below
}

/// The set of one path of field names with dots between them.
pub(super) fn of_path(path: &str) -> Tree {
    let names = path.rsplit('.').filter(|name| !name.is_empty());
    names.fold(Tree::new(), |below, name| {
        Tree::from_iter([(super::element::field(name), below.into())])
    })
}

/// Takes out a path of field names with dots between them, and all that is below it.
pub(super) fn cut(set: &mut Tree, path: &str) {
    let (name, rest) = path.split_once('.').map_or((path, None), |(name, rest)| (name, Some(rest)));
    let element = super::element::field(name);
    if let (Some(Value::Object(node)), Some(rest)) = (set.get_mut(&element), rest) {
        let stays = is_member(node);
        cut(node, rest);
        if seal(node, stays) {
            return;
        }
    }
    set.remove(&element);
}

/// A set that a client wrote, with its keys spelled as the server spells them; `None` if it is malformed.
pub(super) fn normalised(tree: &Value) -> Option<Tree> {
    let mut set = Fields::default();
    for (key, node) in tree.as_object()?.iter().filter(|(key, _)| *key != SELF) {
        let node = Fields { has_self: is_member(node.as_object()?), below: normalised(node)? };
        if let Some(element) = super::element::normalised(key)? {
            set.attach(|| element, node);
        }
    }
    Some(set.below)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    fn tree<'a>(paths: impl IntoIterator<Item = &'a String>) -> Tree {
        let mut set = Tree::new();
        paths.into_iter().for_each(|path| add(&mut set, of_path(path)));
        set
    }

    fn paths() -> impl Strategy<Value = BTreeSet<String>> {
        prop::collection::btree_set("[ab](\\.[ab]){0,2}", 0..6)
    }

    proptest! {
        #[test]
        fn trees_behave_as_sets_of_paths(a in paths(), b in paths(), prefix in "[ab](\\.[ab])?") {
            let changed = |change: &dyn Fn(&mut Tree)| {
                let mut set = tree(&a);
                change(&mut set);
                set
            };
            prop_assert_eq!(changed(&|set| add(set, tree(&b))), tree(a.union(&b)));
            prop_assert_eq!(changed(&|set| subtract(set, &tree(&b))), tree(a.difference(&b)));
            prop_assert_eq!(intersection(&tree(&a), &tree(&b)), tree(a.intersection(&b)));
            prop_assert_eq!(changed(&|set| cut(set, &prefix)), tree(a.iter().filter(|path| !path.starts_with(&prefix))));
            prop_assert_eq!(normalised(&tree(&a).into()), Some(tree(&a)));
        }
    }
}
