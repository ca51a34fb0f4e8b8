//! Takes a write's fields out of a set, or gives them to it, as the set's text is copied.

use std::cmp::Ordering;

use super::reader::Reader;
use crate::fields::{UNOWNED_METADATA, compare::Difference, element::Element};

/// What a set gets of the fields that a write has written, at some place in the object.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Share {
    /// The set is another manager's.
    Nothing,
    /// It is the writer's, and this is the object itself.
    Root,
    /// Not this field, but those below it that anyone can own.
    Metadata,
    All,
}

impl Share {
    fn below(self, element: &Element<'_>) -> Self {
        match (self, element) {
            (Self::Nothing, _) | (Self::Root, Element::Field("apiVersion" | "kind")) => {
                Self::Nothing
            }
            (Self::Root, Element::Field("metadata")) => Self::Metadata,
            (Self::Metadata, Element::Field(name)) if UNOWNED_METADATA.contains(name) => {
                Self::Nothing
            }
            _ => Self::All,
        }
    }

    pub fn gets_any_of(self, difference: &Difference<'_>) -> bool {
        let mut below = difference.below.iter();
        self == Self::All && difference.is_written
            || below.any(|(element, child)| self.below(element).gets_any_of(child))
    }
}

/// Writes what becomes of the node that `stored` is at, if there is one. Says whether any is left.
pub(super) fn rewrite(
    mut stored: Option<&mut Reader<'_>>,
    difference: &Difference<'_>,
    share: Share,
    out: &mut Vec<u8>,
) -> Option<bool> {
    let (mut next, mut was_member) = (None, false);
    if let Some(reader) = &mut stored {
        reader.passes('{').then_some(())?;
        next = reader.key()?;
        was_member = next.as_ref().is_none_or(|key| key.value == ".");
        if was_member && next.is_some() {
            reader.object()?;
            next = reader.key()?;
        }
    }
    let is_member = match difference.is_written {
        true => share == Share::All,
        false => was_member && !difference.is_removed,
    };

    let start = out.len();
    out.extend_from_slice(if is_member { br#"{".":{},"# } else { b"{" });
    let (first_child, mut changes) = (out.len(), difference.below.iter().peekable());
    loop {
        let order = match (changes.peek(), &next) {
            (Some((element, _)), Some(key)) => element.compare_with(&key.value),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
            (None, None) => break,
        };
        if order.is_gt() {
            for piece in [next.as_ref()?.json, ":", stored.as_mut()?.object()?, ","] {
                out.extend_from_slice(piece.as_bytes());
            }
        } else {
            let ((element, child), before) = (changes.next()?, out.len());
            let (node, share) =
                (stored.as_deref_mut().filter(|_| order.is_eq()), share.below(element));
            if node.is_some() || share != Share::Nothing {
                element.write_as_key(out);
                if rewrite(node, child, share, out)? {
                    out.push(b',')
                } else {
                    out.truncate(before)
                }
            }
        }
        if order.is_ge() {
            next = stored.as_mut()?.key()?;
        }
    }
    let has_children = out.len() > first_child;
    out.truncate(if has_children { out.len() - 1 } else { start + 1 });
    out.push(b'}');
    Some(has_children || is_member)
}
