//! Jobs and CronJobs.

mod cron_job;
mod job;
mod job_spec;
mod job_status;

pub(super) use self::{cron_job::CRON_JOBS, job::JOBS};
