//! A part of the cluster that works through a queue, and how the engine runs one.

use std::{mem, pin::Pin, task::Poll};

use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::{ApiError, ApiServer, Change};

use super::{Client, Context, Observed, Queue, Recorder};

/// The field manager of every controller, as they share one binary in a real cluster.
pub(crate) const CONTROLLER_MANAGER: &str = "kube-controller-manager";

/// What came of a unit of work. A refusal brings its task up again after a back-off.
pub(crate) type Worked = Result<(), ApiError>;

/// A controller or the scheduler.
///
/// It has observed every write, its own included, before each call of [`Self::work`].
pub(crate) trait Component: Send + 'static {
    type Task: Ord + Clone + Send + Sync;
    /// The field manager of its writes.
    const MANAGER: &str = CONTROLLER_MANAGER;
    /// The source of its Events.
    const SOURCE: &str = Self::MANAGER;

    fn recorder(server: &ApiServer) -> Recorder {
        Recorder::new(server, Self::SOURCE)
    }

    /// Takes note of one write. It does not write.
    fn observe(&mut self, change: &Observed, cx: &Context);

    /// Where its tasks wait, and where one that has failed is put back.
    fn queue(&mut self) -> &mut Queue<Self::Task>;

    /// When it next has work. This is asked after every unit of work, so it must be cheap.
    fn next_due(&mut self) -> Option<Timestamp> {
        self.queue().next_due()
    }

    /// Takes the task that is due. Work that needs no write, Events aside, can be done here.
    fn next_task(&mut self, cx: &Client) -> Option<Self::Task> {
        self.queue().pop(cx.now)
    }

    /// Does one task. While a write waits, the store changes and the component does not see it.
    fn work(&mut self, task: &Self::Task, cx: &Client) -> impl Future<Output = Worked> + Send;
}

/// For a write that has nothing left to do once its object is gone.
pub(crate) fn ignore_not_found<T>(written: Result<T, ApiError>) -> Worked {
    match written {
        Err(error) if error.code != 404 => Err(error),
        _ => Ok(()),
    }
}

/// A unit of work, which owns its component until it is done.
type Work = Pin<Box<dyn Future<Output = Box<dyn AnyComponent>> + Send>>;

/// A [`Component`] of any type.
trait AnyComponent: Send {
    fn observe(&mut self, change: &Observed, cx: &Context);

    fn next_due(&mut self) -> Option<Timestamp>;

    fn is_backing_off(&mut self) -> bool;

    fn start_work(self: Box<Self>, cx: Client) -> Work;
}

impl<C: Component> AnyComponent for C {
    fn observe(&mut self, change: &Observed, cx: &Context) {
        Component::observe(self, change, cx);
    }

    fn next_due(&mut self) -> Option<Timestamp> {
        Component::next_due(self)
    }

    fn is_backing_off(&mut self) -> bool {
        self.queue().has_failures()
    }

    fn start_work(mut self: Box<Self>, cx: Client) -> Work {
        Box::pin(async move {
            if let Some(task) = self.next_task(&cx) {
                match self.work(&task, &cx).await {
                    Ok(()) => self.queue().forget(&task),
                    Err(_) => self.queue().retry(task, cx.clock.now()),
                }
            }
            self as Box<dyn AnyComponent>
        })
    }
}

/// Holds a component, and parks it while one of its writes waits.
pub(crate) struct Slot {
    /// None while it is parked.
    component: Option<Box<dyn AnyComponent>>,
    work: Option<Work>,
    /// The changes that have come since it was parked.
    unseen: Vec<Change>,
    client: Client,
}

impl Slot {
    pub fn new<C: Component>(component: C, cx: &Context) -> Self {
        let client = Client::new(cx, C::MANAGER, C::recorder(&cx.server));
        Self { component: Some(Box::new(component)), work: None, unseen: Vec::new(), client }
    }

    pub fn observe(&mut self, change: &Observed, cx: &Context) {
        match &mut self.component {
            Some(component) => component.observe(change, cx),
            None => self.unseen.push(Change::clone(change)),
        }
    }

    pub fn next_due(&mut self) -> Option<Timestamp> {
        self.component.as_mut()?.next_due()
    }

    /// Whether a write of the component waits, or has been refused and not yet made.
    pub fn is_held_up(&mut self) -> bool {
        self.component.as_mut().is_none_or(|component| component.is_backing_off())
    }

    /// Does one unit of work, as far as it goes without waiting.
    pub fn work(&mut self, cx: &Context) {
        if let Some(component) = self.component.take() {
            self.work = Some(component.start_work(self.client.within(cx)));
            self.resume(cx);
        }
    }

    /// Goes on with the work in hand. Once that is done, the component sees what it has missed.
    pub fn resume(&mut self, cx: &Context) {
        let Some(Poll::Ready(mut component)) = self.work.as_mut().map(|work| cx.poll(work)) else {
            return;
        };
        for change in mem::take(&mut self.unseen) {
            let change = Observed::new(change, &mut cx.specs());
            component.observe(&change, cx);
            change.into_change(&mut cx.specs());
        }
        (self.component, self.work) = (Some(component), None);
    }
}
