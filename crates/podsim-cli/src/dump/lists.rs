//! Takes objects out of their lists.
//!
//! The items of a typed list, such as `PodList`, have no `kind`. In YAML the list's own comes after
//! them, so they are put aside until then.

use podsim_kube::yaml::{Content, Document, Node, Parent, Piece};

use super::item::Origin;
use super::{Error, Item, Spool};

#[derive(Default)]
pub(super) struct Lists {
    /// The items that wait, with their depth, for each list that has not ended.
    waiting: Vec<(usize, Spool<Item>)>,
}

impl Lists {
    pub fn unpack(
        &mut self,
        Piece { document: Document { root, duplicates }, depth, parent }: Piece,
        origin: &Origin,
        visit: &mut dyn FnMut(Item) -> Result<(), Error>,
    ) -> Result<(), Error> {
        // Of two objects with nothing between them, the first would be lost.
        if let Some(again) = duplicates.iter().find(|again| again.key == "kind") {
            let cause = "`kind` is given twice; put a line of `---` between two objects";
            return Err(origin.wrong(again.place, cause));
        }
        if let Some((_, items)) = self.waiting.pop_if(|(deeper, _)| *deeper > depth) {
            let text = |key| root.get(key).and_then(Node::as_str).unwrap_or_default();
            // What is no list is refused or passed over below, as a whole.
            if text("kind").ends_with("List") {
                items.drain(|item| visit(as_item_of(item, text("apiVersion"), text("kind"))))?;
            }
        }
        let nodes = match root.content {
            // As from `jq .items`.
            Content::List(items) if parent == Parent::None => items,
            _ => vec![root],
        };
        for node in nodes.into_iter().flat_map(Node::into_objects) {
            let item = Item::new(&node, origin);
            match &parent {
                Parent::List { api_version, kind } => visit(as_item_of(item, api_version, kind))?,
                Parent::Untold if item.kind.is_empty() => self.put_aside(&item, depth)?,
                Parent::Untold | Parent::None => visit(item)?,
            }
        }
        Ok(())
    }

    fn put_aside(&mut self, item: &Item, depth: usize) -> Result<(), Error> {
        let waiting = self.waiting.pop_if(|(theirs, _)| *theirs == depth);
        let mut items = waiting.map(|(_, items)| items).unwrap_or_default();
        items.push(item)?;
        self.waiting.push((depth, items));
        Ok(())
    }
}

fn as_item_of(mut item: Item, api_version: &str, list_kind: &str) -> Item {
    let kind = list_kind.strip_suffix("List").unwrap_or_default();
    for (own, implied) in [(&mut item.api_version, api_version), (&mut item.kind, kind)] {
        if own.is_empty() && !kind.is_empty() {
            implied.clone_into(own);
        }
    }
    item
}
