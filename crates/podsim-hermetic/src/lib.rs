//! Internal to podsim: seeds the randomness and the clocks of other people's code.
