//! CronJobs.

use podsim_kube::{cron::Schedule, names::dns_subdomain};
use serde_json::Value;

use super::{job, job_spec};
use crate::{
    json::Json,
    kinds::{
        default_text, pod,
        printer::{self, AGE, NAME, Printer},
        simple::Simple,
    },
    strategy::Rules,
    validation::{Field, metadata},
};

/// A Job's name is its CronJob's and eleven more characters, and must fit in a label.
const LONGEST_NAME: usize = 52;

pub(in crate::kinds) const CRON_JOBS: Simple = Simple {
    rules: Rules { has_generation: true, ..Rules::NONE },
    defaults: |cron_job| {
        let spec = &mut cron_job["spec"];
        default_text(spec, "concurrencyPolicy", "Allow");
        spec.set_default("suspend", false);
        spec.set_default("successfulJobsHistoryLimit", 3);
        spec.set_default("failedJobsHistoryLimit", 1);
        job::default_failure_policy(&mut spec["jobTemplate"]["spec"]);
        pod::defaults::template(&mut spec["jobTemplate"]["spec"]);
    },
    create: |root| {
        metadata::core_object(root, dns_subdomain);
        spec(root.get("spec"));
        let name = root.get("metadata").get("name");
        if name.len() > LONGEST_NAME {
            name.invalid(format!("must be no more than {LONGEST_NAME} characters"));
        }
    },
    update: |root, old| {
        metadata::core_update(root, old);
        spec(root.get("spec"));
    },
    status: |_, _| {},
    warnings: |cron_job, old| {
        let mut warnings = Vec::new();
        if old.is_none() {
            warnings = pod::warnings::of_name(cron_job, "Pod names and hostnames");
        }
        if old.is_none_or(|old| old["spec"] != cron_job["spec"]) {
            let pod = &job_spec(cron_job)["template"]["spec"];
            warnings.extend(pod::warnings::of_spec("spec.jobTemplate.spec.template.spec", pod));
        }
        warnings
    },
    table: TABLE,
    ..Simple::STORED
};

const TABLE: &[Printer] = &[
    NAME,
    Printer::at("Schedule", "/spec/schedule"),
    Printer::at_or("Timezone", "/spec/timeZone", "<none>"),
    Printer::text("Suspend", |cron_job| {
        if cron_job["spec"]["suspend"] == true { "True" } else { "False" }.to_owned()
    })
    .typed("boolean"),
    Printer::number("Active", |cron_job| printer::length(&cron_job["status"]["active"])),
    Printer::timed(
        "Last Schedule",
        |cron_job, now| match &cron_job["status"]["lastScheduleTime"] {
            Value::Null => "<none>".to_owned(),
            time => printer::since(time, now),
        },
    ),
    AGE,
    Printer::text("Containers", |cron_job| printer::of_containers(job_spec(cron_job), "name"))
        .wide(),
    Printer::text("Images", |cron_job| printer::of_containers(job_spec(cron_job), "image")).wide(),
    Printer::text("Selector", |cron_job| printer::label_selector(&job_spec(cron_job)["selector"]))
        .wide(),
];

fn job_spec(cron_job: &Value) -> &Value {
    &cron_job["spec"]["jobTemplate"]["spec"]
}

fn spec(spec: Field) {
    let schedule = spec.get("schedule");
    if schedule.present() {
        if schedule.str().contains("TZ") {
            schedule.invalid("cannot use TZ or CRON_TZ in schedule, use timeZone field instead");
        } else if let Err(problem) = schedule.str().parse::<Schedule>() {
            schedule.invalid(problem);
        }
    }
    spec.get("startingDeadlineSeconds").non_negative();
    spec.get("timeZone").if_set(|zone| {
        if zone.is_empty() {
            zone.invalid("timeZone must be nil or non-empty string");
        } else if zone.str().eq_ignore_ascii_case("Local") {
            zone.invalid("timeZone must be an explicit time zone as defined in https://www.iana.org/time-zones"); } else if jiff::tz::TimeZone::get(zone.str()).ok().is_none_or(|known| known.iana_name() != Some(zone.str())) {
zone.invalid(format!("unknown time zone {}", zone.str())); }
    });
    spec.get("concurrencyPolicy").one_of(&["Allow", "Forbid", "Replace"]);
    let job = spec.get("jobTemplate").get("spec");
    job_spec::validate(job);
    job.get("selector").if_set(|selector| selector.invalid("`selector` will be auto-generated"));
    if job.get("manualSelector").is_true() {
        job.get("manualSelector").one_of(&["nil", "false"]);
    }
    spec.get("successfulJobsHistoryLimit").non_negative();
    spec.get("failedJobsHistoryLimit").non_negative();
}
