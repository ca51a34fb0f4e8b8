//! Webhook configurations and admission policies. They are stored, and never consulted.

use serde_json::{Value, json};

use super::{
    if_present,
    printer::{self, AGE, NAME, Printer},
    simple::Simple,
};
use crate::{json::Json, strategy::Rules};

const RULES: Rules = Rules { has_generation: true, needs_resource_version: true, ..Rules::NONE };

pub(super) const VALIDATING: Simple = Simple {
    rules: RULES,
    defaults: |configuration| {
        configuration.items_mut("webhooks").iter_mut().for_each(default_webhook)
    },
    desired_state: &["/webhooks"],
    table: &[NAME, Printer::number("Webhooks", |object| printer::length(&object["webhooks"])), AGE],
    ..Simple::STORED
};

pub(super) const MUTATING: Simple = Simple {
    defaults: |configuration| {
        for webhook in configuration.items_mut("webhooks") {
            default_webhook(webhook);
            webhook.set_default("reinvocationPolicy", "Never");
        }
    },
    ..VALIDATING
};

pub(super) const POLICIES: Simple = Simple { rules: RULES, ..Simple::STORED };

fn default_webhook(webhook: &mut Value) {
    webhook.set_default("failurePolicy", "Fail");
    webhook.set_default("matchPolicy", "Equivalent");
    webhook.set_default("namespaceSelector", json!({}));
    webhook.set_default("objectSelector", json!({}));
    webhook.set_default("timeoutSeconds", 10);
    webhook.items_mut("rules").iter_mut().for_each(|rule| rule.set_default("scope", "*"));
    if_present(webhook, "clientConfig", |client| {
        if_present(client, "service", |service| service.set_default("port", 443));
    });
}
