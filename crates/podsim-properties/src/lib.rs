//! Property tests on the simulator, and flawed controllers for it to catch.

pub mod flawed;
