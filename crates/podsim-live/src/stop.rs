//! The request to end a run early, which any thread can wait for.

use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct Stop(watch::Sender<bool>);

impl Stop {
    pub fn ask(&self) {
        self.0.send_replace(true);
    }

    pub fn is_asked(&self) -> bool {
        *self.0.borrow()
    }

    /// The result of `work`, which is dropped if a stop is asked for first.
    pub async fn unless_asked<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut receiver = self.0.subscribe();
        tokio::select! {
            biased;
            _ = async { receiver.wait_for(|is_asked| *is_asked).await.map(drop) } => None,
            result = work => Some(result),
        }
    }
}
