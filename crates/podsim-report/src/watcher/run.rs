//! One run in the watcher's memory: what was last seen of it, and what is under way.

use std::time::Duration;

use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use kube::ResourceExt;
use podsim_kube::time::after;

use super::{
    journal::Answer,
    outcome::{Subject, tag},
    plan::{self, Action, Alarm, EventsNeeded, Exit, Notes, Planner},
    requests::{Error, Identity, Job, News, Record, has_code},
    surroundings::Surroundings,
};
use crate::{Event, Undelivered, settings::Config};

const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// After this many jobs with no rest, something undoes them, and they are slowed down.
const LONGEST_STREAK: u32 = 12;
/// The API server gives up on a request after this long.
const LATEST_WRITE: Duration = Duration::from_mins(1);

#[derive(Default)]
enum Seen {
    Pod(Box<Pod>),
    /// A request has found it gone. The watch, which knows its last version, has yet to say so.
    Fading(Box<Pod>),
    Vanished(Box<Pod>, Exit),
    /// The outbox may have a record.
    #[default]
    Rumour,
    /// Its pod is gone, and this is left to send.
    Record(Box<Record>),
    Finished,
}

#[derive(Default)]
pub(super) struct Run {
    seen: Seen,
    notes: Notes,
    /// The outbox has shown a record since the last look.
    is_rumoured: bool,
    /// Until then a create of its record may be on its way. A create takes no precondition, so the
    /// record stays to refuse it, or it would bring back what was delivered.
    keep_record_until: Option<Timestamp>,
    /// This instance has had an answer with its pod, as it has if it decided to file the journal.
    has_acted: bool,
    has_job: bool,
    is_sending: bool,
    failures: u32,
    streak: u32,
    not_before: Option<Timestamp>,
    /// When the driver is to look at it again.
    pub due: Option<Timestamp>,
}

/// What to start for a run.
#[derive(Default)]
pub(super) struct Work {
    pub job: Option<Job>,
    pub send: Option<Event>,
    /// Its queue and since when, if its pod only waits to be cleaned up.
    pub shelved: Option<(String, Timestamp)>,
}

impl Run {
    /// Takes in a version of its pod from the watch.
    pub fn see(&mut self, pod: Pod) {
        self.notes.witnessed.see(&pod);
        match &mut self.seen {
            Seen::Pod(known) | Seen::Fading(known) => refresh(known, pod),
            _ => self.seen = Seen::Pod(Box::new(pod)),
        }
    }

    /// Its pod has left the watch.
    pub fn lose(&mut self, exit: Exit) {
        self.seen = match std::mem::take(&mut self.seen) {
            Seen::Pod(pod) | Seen::Fading(pod) => Seen::Vanished(pod, exit),
            other => other,
        };
    }

    pub fn hear_of_record(&mut self) {
        self.is_rumoured |= !matches!(self.seen, Seen::Record(_));
    }

    pub fn make_room(&mut self) {
        self.notes.is_surplus = true;
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.seen, Seen::Finished) && !(self.has_job || self.is_sending)
    }

    pub fn take_answer(&mut self, id: String, result: Result<(), Undelivered>, now: Timestamp) {
        self.is_sending = false;
        let answer = match result {
            Ok(()) => Answer::Delivered,
            Err(Undelivered::Full | Undelivered::Shed | Undelivered::Closed) => return,
            Err(Undelivered::Rejected(_) | Undelivered::TooLarge { .. }) => {
                Answer::Rejected { at: now }
            }
        };
        self.notes.answers.insert(id, answer);
    }

    pub fn take_news(&mut self, news: Result<News, Error>, now: Timestamp) {
        self.has_job = false;
        self.failures = if news.is_ok() { 0 } else { self.failures.saturating_add(1) };
        let delays = self.failures.max(self.streak.saturating_sub(LONGEST_STREAK));
        let pause = |delays: u32| (FIRST_BACKOFF * (1 << delays.min(16))).min(LONGEST_BACKOFF);
        self.not_before = delays.checked_sub(1).map(|delays| after(now, pause(delays)));
        let may_be_filed_late = match &news {
            Err(Error::Outbox(_) | Error::Timeout) => true,
            // An earlier instance may have left a request behind.
            Ok(News::Filed) => !self.has_acted,
            Ok(News::Record(_)) => matches!(self.seen, Seen::Rumour),
            _ => false,
        };
        if may_be_filed_late {
            self.keep_record_until = Some(after(now, LATEST_WRITE));
        }
        self.has_acted |= matches!(news, Ok(News::Pod(_)));
        match news {
            Ok(news) => self.learn(news),
            Err(Error::Delete(_)) => drop(self.notes.undeletable_since.get_or_insert(now)),
            Err(Error::Write(error)) if has_code(&error, &[413, 422]) => self.notes.is_lean = true,
            Err(_) => {}
        }
    }

    fn learn(&mut self, news: News) {
        self.notes.undeletable_since = None;
        self.seen = match (std::mem::take(&mut self.seen), news) {
            (mut seen, News::Pod(pod)) => {
                self.notes.witnessed.see(&pod);
                if let Seen::Pod(known) | Seen::Vanished(known, Exit::Missed) = &mut seen {
                    refresh(known, *pod);
                }
                seen
            }
            (Seen::Pod(pod), News::PodIsGone) => Seen::Fading(pod),
            (seen, News::Events(events)) => {
                self.notes.fresh_events = Some(events);
                seen
            }
            (seen, News::Filed) => {
                self.notes.is_filed = true;
                seen
            }
            // Its pod was selected again in the meantime.
            (seen @ (Seen::Pod(_) | Seen::Fading(_)), _) | (seen, News::PodIsGone) => seen,
            (_, News::Record(record)) => {
                self.is_rumoured = false;
                Seen::Record(record)
            }
            (_, News::RecordChanged) => Seen::Rumour,
            (_, News::Finished) => Seen::Finished,
        };
    }

    /// Decides what to start, and takes it as started.
    pub fn work(&mut self, uid: &str, scene: &Scene<'_>, alarm: &mut Alarm) -> Work {
        if matches!(self.seen, Seen::Finished) && self.is_rumoured {
            self.seen = Seen::Rumour;
        }
        let mut work = self.wanted(uid, scene, alarm);
        if work.job.is_none() && !self.has_job {
            self.streak = 0;
            // With nothing to send and no finalizer to take off, a pod needs no burial.
            if matches!(self.seen, Seen::Vanished(..)) {
                self.seen = if self.is_rumoured { Seen::Rumour } else { Seen::Finished };
                work = self.wanted(uid, scene, alarm);
            }
        }
        let mut is_free = || !self.has_job && self.not_before.is_none_or(|it| alarm.has_passed(it));
        work.job = work.job.filter(|_| is_free());
        work.send = work.send.filter(|_| !self.is_sending && scene.may_send);
        self.is_rumoured &= !matches!(work.job, Some(Job::Recover(_)));
        self.streak = self.streak.saturating_add(work.job.is_some().into());
        self.has_job |= work.job.is_some();
        self.is_sending |= work.send.is_some();
        work
    }

    fn wanted(&self, uid: &str, scene: &Scene<'_>, alarm: &mut Alarm) -> Work {
        let job = |job| Work { job, ..Work::default() };
        match &self.seen {
            Seen::Pod(pod) => {
                let subject = self.subject(uid, pod, scene);
                let next = Planner::new(&subject, &self.notes, alarm).next();
                let queue = tag(pod, &scene.config.keys.queue).unwrap_or_default();
                let is_going = self.notes.is_surplus || podsim_kube::pod::is_terminating(pod);
                Work {
                    job: next.action.map(|action| Job::Act(Identity::of(pod), action)),
                    send: next.send,
                    shelved: next.kept_since.filter(|_| !is_going).map(|it| (queue.to_owned(), it)),
                }
            }
            Seen::Vanished(pod, exit) => {
                let (subject, identity) = (self.subject(uid, pod, scene), Identity::of(pod));
                let is_held = pod.finalizers().contains(&scene.config.finalizer());
                job(match Planner::new(&subject, &self.notes, alarm).last_words(*exit) {
                    Err(EventsNeeded) => Some(Job::Act(identity, Action::ReadEvents)),
                    Ok(left) if left.pending.is_empty() => {
                        is_held.then_some(Job::Bury(identity, None))
                    }
                    Ok(left) => Some(Job::Bury(identity, Some(left))),
                })
            }
            Seen::Rumour => job(Some(Job::Recover(uid.to_owned()))),
            Seen::Record(stored) => {
                let mut record = (**stored).clone();
                record.journal.settle(&self.notes.answers);
                let is_spent = record.journal.pending.is_empty()
                    && self.keep_record_until.is_none_or(|it| alarm.has_passed(it));
                let write = match is_spent {
                    true => Some(Job::Discard(record)),
                    false => (record.journal != stored.journal).then_some(Job::Update(record)),
                };
                let send = plan::to_send(stored.journal.sendable(), &self.notes.answers, alarm);
                Work { send, ..job(write) }
            }
            Seen::Fading(_) | Seen::Finished => Work::default(),
        }
    }

    fn subject<'a>(&'a self, uid: &str, pod: &'a Pod, scene: &Scene<'a>) -> Subject<'a> {
        let Scene { surroundings, config, now, .. } = *scene;
        let events = match &self.notes.fresh_events {
            Some(events) => events.iter().collect(),
            None => surroundings.pod_events.of(uid).collect(),
        };
        Subject { pod, events, node: surroundings.node_of(pod), config, now }
    }
}

/// All that bears on a run from outside it.
#[derive(Clone, Copy)]
pub(super) struct Scene<'a> {
    pub surroundings: &'a Surroundings,
    pub config: &'a Config,
    pub now: Timestamp,
    pub may_send: bool,
}

/// The answer to a write can overtake the watch, and an older journal would repeat what is marked.
fn refresh(known: &mut Pod, pod: Pod) {
    let version = |pod: &Pod| pod.metadata.resource_version.as_ref()?.parse::<u128>().ok();
    if version(&pod).zip(version(known)).is_none_or(|(new, old)| new >= old) {
        *known = pod;
        known.metadata.managed_fields = None;
    }
}
