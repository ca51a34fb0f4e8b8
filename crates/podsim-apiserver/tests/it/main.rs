//! The API server, tested through its public interface.

mod differential;
