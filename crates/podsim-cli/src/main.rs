//! The `podsim` command.

fn main() {}
