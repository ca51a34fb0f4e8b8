//! Works through a list on all cores, and hands over the results in the list's order.

use std::num::NonZero;
use std::sync::mpsc;
use std::{iter, thread};

use parking_lot::Mutex;

/// Calls `take` with each item's result, as soon as all before it have been taken.
pub fn in_order<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> R + Sync,
    mut take: impl FnMut(&T, R),
) {
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let (senders, results): (Vec<_>, Vec<_>) = items.iter().map(|_| mpsc::channel()).unzip();
    let waiting = Mutex::new(items.iter().zip(senders));
    let next = || waiting.lock().next();
    thread::scope(|scope| {
        for _ in 0..cores.min(items.len()) {
            scope.spawn(|| iter::from_fn(next).all(|(item, to)| to.send(work(item)).is_ok()));
        }
        // A result is missing only after a panic, which the scope passes on.
        let results = results.into_iter().map_while(|result| result.recv().ok());
        items.iter().zip(results).for_each(|(item, result)| take(item, result));
    });
}
