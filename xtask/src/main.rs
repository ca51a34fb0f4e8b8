//! Chores of the podsim workspace.

fn main() {}
