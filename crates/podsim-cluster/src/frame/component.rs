//! A part of the cluster that works through a queue, and how the engine runs one.

use std::{
    future::poll_fn,
    mem,
    pin::{Pin, pin},
    sync::Arc,
    task::Poll,
};

use k8s_openapi::jiff::Timestamp;
use podsim_apiserver::{ApiError, ApiServer, Change};

use super::{
    Client, Context, Observed, Pace, Queue, Reaction, Recorder, USUAL_REACTION,
    gate::{Gate, Passage},
};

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
    /// How long after a task falls due it is done.
    const REACTION: Reaction = USUAL_REACTION;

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
    ///
    /// If a fault holds the component up, the work is dropped at its first write and done afresh later.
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

    fn start_work(self: Box<Self>, cx: Client, gate: Arc<Gate>) -> Work;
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

    fn start_work(mut self: Box<Self>, cx: Client, gate: Arc<Gate>) -> Work {
        Box::pin(async move {
            if let Some(task) = self.next_task(&cx) {
                let worked = {
                    let mut work = pin!(self.work(&task, &cx));
                    let unless_denied = poll_fn(|task| match gate.get() {
                        Passage::Denied => Poll::Ready(None),
                        _ => work.as_mut().poll(task).map(Some),
                    });
                    unless_denied.await
                };
                match worked {
                    Some(Ok(())) => self.queue().forget(&task),
                    Some(Err(_)) => self.queue().retry(task, cx.clock.now()),
                    None => self.queue().add(task, cx.now),
                }
            }
            self as Box<dyn AnyComponent>
        })
    }
}

/// Holds a component, times its turns, and parks it while one of its writes waits.
pub(crate) struct Slot {
    /// None while it is parked.
    component: Option<Box<dyn AnyComponent>>,
    work: Option<Work>,
    /// The changes that have come since it was parked.
    unseen: Vec<Change>,
    client: Client,
    pace: Pace,
    gate: Arc<Gate>,
}

impl Slot {
    pub fn new<C: Component>(component: C, cx: &Context) -> Self {
        let client = Client::new(cx, C::MANAGER, C::recorder(&cx.server));
        Self {
            component: Some(Box::new(component)),
            work: None,
            unseen: Vec::new(),
            client,
            pace: Pace::new(cx.seed, C::SOURCE, C::REACTION),
            gate: Arc::default(),
        }
    }

    /// Makes it a component that can be held up, and draws its reaction times under `name`.
    pub fn known_as(self, name: &str, cx: &Context) -> Self {
        let pace = self.pace.drawn_for(cx.seed, name);
        Self { client: self.client.behind(self.gate.clone()), pace, ..self }
    }

    pub fn observe(&mut self, change: &Observed, cx: &Context) {
        match &mut self.component {
            Some(component) => component.observe(change, cx),
            None => self.unseen.push(Change::clone(change)),
        }
    }

    /// When its next unit of work begins.
    pub fn next_start(&mut self, cx: &Context) -> Option<Timestamp> {
        self.pace.start_of(self.component.as_mut()?.next_due(), cx)
    }

    pub fn has_work(&mut self, now: Timestamp) -> bool {
        self.component.as_mut().and_then(|it| it.next_due()).is_some_and(|due| due <= now)
    }

    /// Whether its work has stopped at the first write of a turn.
    pub fn is_asking(&self) -> bool {
        self.work.is_some() && self.gate.get() == Passage::Asked
    }

    /// Lets the work that has stopped there go on, or holds the component up.
    pub fn answer(&mut self, held_until: Option<Timestamp>, cx: &Context) {
        if let Some(until) = held_until {
            self.pace.hold(until);
        }
        if self.is_asking() {
            self.pace.give_leave();
            self.gate.set(if held_until.is_some() { Passage::Denied } else { Passage::Open });
            self.resume(cx);
        }
    }

    /// Whether a fault has made the component late, or a write of it waits or has been refused.
    pub fn is_held_up(&mut self) -> bool {
        self.pace.is_late()
            || self.component.as_mut().is_none_or(|component| component.is_backing_off())
    }

    /// Does one unit of work, as far as it goes without waiting.
    pub fn work(&mut self, cx: &Context) {
        if let Some(component) = self.component.take() {
            self.gate.set(if self.pace.has_leave() { Passage::Open } else { Passage::Closed });
            self.work = Some(component.start_work(self.client.within(cx), self.gate.clone()));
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
