//! The rules for probes and lifecycle hooks.

use crate::validation::{Field, formats};

pub(super) fn hooks_and_probes(container: Field, spec: Field) {
    container.get("lifecycle").if_set(|lifecycle| {
        for name in ["postStart", "preStop"] {
            lifecycle.get(name).if_set(|hook| handler(hook, spec));
        }
    });
    for name in ["livenessProbe", "readinessProbe", "startupProbe"] {
        container.get(name).if_set(|probe| {
            common(probe, spec);
            if name == "readinessProbe" {
                probe
                    .get("terminationGracePeriodSeconds")
                    .if_set(|grace| grace.invalid("must not be set for readinessProbes"));
            } else if probe.get("successThreshold").int() != 1 {
                probe.get("successThreshold").invalid("must be 1");
            }
        });
    }
}

fn common(probe: Field, spec: Field) {
    handler(probe, spec);
    for name in [
        "initialDelaySeconds",
        "timeoutSeconds",
        "periodSeconds",
        "successThreshold",
        "failureThreshold",
    ] {
        probe.get(name).non_negative();
    }
    probe.get("terminationGracePeriodSeconds").if_set(Field::positive);
}

fn handler(handler: Field, spec: Field) {
    let mut actions = ["exec", "httpGet", "tcpSocket", "grpc", "sleep"]
        .into_iter()
        .map(|name| (name, handler.get(name)))
        .filter(|(_, action)| action.is_set());
    match actions.next() {
        None => handler.required("must specify a handler type"),
        Some(("exec", action)) => drop(action.get("command").present()),
        Some(("httpGet", action)) => http_get(action),
        Some(("sleep", action)) => sleep(action, spec.get("terminationGracePeriodSeconds").int()),
        Some((_, action)) => action.get("port").port_number_or_name(),
    }
    actions.for_each(|(_, extra)| extra.forbidden("may not specify more than 1 handler type"));
}

fn http_get(action: Field) {
    action.get("path").present();
    action.get("port").port_number_or_name();
    action.get("scheme").one_of(&["HTTP", "HTTPS"]);
    let headers = action.get("httpHeaders");
    for header in headers.items() {
        headers.holding(header.get("name").value).check(formats::header_name);
    }
}

fn sleep(action: Field, grace_seconds: i64) {
    let seconds = action.get("seconds").int();
    if !(0..=grace_seconds).contains(&seconds) {
        action.invalid_value(
            seconds,
            format!(
                "must be non-negative and less than terminationGracePeriodSeconds ({grace_seconds})"
            ),
        );
    }
}
