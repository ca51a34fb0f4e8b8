//! Custom resources: their definitions, and the objects that those declare.

mod definition;
mod instance;
mod lifecycle;

pub(crate) use self::{
    definition::resource,
    lifecycle::{follow_removal, follow_write, terminating},
};
