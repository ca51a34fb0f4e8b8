//! Certificate signing requests. They are stored, and podsim neither approves nor signs one.

use podsim_kube::{columns::age, jiff::Timestamp};
use serde_json::Value;

use super::{
    condition,
    printer::{self, AGE, NAME, Printer},
};
use crate::{
    ApiError, Subresource,
    json::{Json, timestamp},
    rbac::Identity,
    strategy::{Rules, Strategy},
    validation::{Field, formats, metadata},
    write::WriteContext,
};

const APPROVED: &str = "Approved";
const DENIED: &str = "Denied";
const FAILED: &str = "Failed";

pub(super) struct SigningRequests;

impl Strategy for SigningRequests {
    fn rules(&self) -> Rules {
        Rules::NONE
    }

    fn prepare_create(&self, new: &mut Value, cx: &mut WriteContext<'_>) -> Result<(), ApiError> {
        let (spec, Identity { user, groups }) = (&mut new["spec"], Identity::of(cx.caller)?);
        spec.set("username", user);
        spec.set("groups", groups);
        spec.remove("uid");
        spec.remove("extra");
        Ok(())
    }

    fn prepare_update(
        &self,
        request: &mut Value,
        old: &Value,
        subresource: Option<Subresource>,
        cx: &mut WriteContext<'_>,
    ) -> Result<(), ApiError> {
        request.copy_from(old, "spec");
        if subresource == Some(Subresource::Approval) {
            request["status"].copy_from(&old["status"], "certificate");
        }
        for new in request["status"].items_mut("conditions") {
            let before =
                condition(old, new["type"].text()).filter(|it| it["status"] == new["status"]);
            let since = before.map(|it| &it["lastTransitionTime"]).filter(|it| !it.is_null());
            new.set_default("lastTransitionTime", since.map_or(timestamp(cx.now), Value::clone));
            new.set_default("lastUpdateTime", timestamp(cx.now));
        }
        Ok(())
    }

    fn validate_create(&self, root: Field) {
        metadata::core_object(root, formats::path_segment);
    }

    fn validate_update(&self, root: Field, old: &Value, subresource: Option<Subresource>) {
        metadata::core_update(root, old);
        let conditions = root.get("status").get("conditions");
        let types = conditions.value.items().iter().map(|it| it["type"].text());
        let mut verdicts = types.filter(|type_| [APPROVED, DENIED].contains(type_));
        if let Some(first) = verdicts.next()
            && let Some(other) = verdicts.find(|type_| *type_ != first)
        {
            conditions
                .invalid_value(other, "Approved and Denied conditions are mutually exclusive");
        }
        for type_ in [APPROVED, DENIED, FAILED] {
            let may_be_set = type_ == FAILED || subresource == Some(Subresource::Approval);
            let change = match (condition(old, type_), condition(root.value, type_)) {
                (Some(_), None) => "remove",
                (None, Some(_)) if !may_be_set => "add",
                (Some(old), Some(new)) if !may_be_set && old != new => "modify",
                _ => continue,
            };
            conditions.forbidden(format!("updates may not {change} a condition of type {type_:?}"));
        }
        let (certificate, issued) =
            (root.get("status").get("certificate"), old["status"]["certificate"].text());
        if !issued.is_empty() && certificate.str() != issued {
            certificate.forbidden("updates may not modify existing certificate content");
        }
    }

    fn selectable_fields(&self) -> Vec<&str> {
        vec!["spec.signerName"]
    }

    fn table(&self) -> &'static [Printer] {
        const TABLE: &[Printer] = &[
            NAME,
            AGE,
            Printer::at_or("SignerName", "/spec/signerName", "<none>"),
            Printer::at("Requestor", "/spec/username"),
            Printer::text("RequestedDuration", requested_duration),
            Printer::text("Condition", progress),
        ];
        TABLE
    }
}

fn requested_duration(request: &Value) -> String {
    let seconds = request["spec"]["expirationSeconds"].as_i64();
    let end = seconds.and_then(|seconds| Timestamp::from_second(seconds).ok());
    end.map_or("<none>".to_owned(), |end| age(Some(Timestamp::UNIX_EPOCH), end))
}

fn progress(request: &Value) -> String {
    let has = |type_: &&str| condition(request, type_).is_some();
    let verdict = [DENIED, APPROVED].into_iter().find(has).unwrap_or("Pending");
    let issued = (!request["status"]["certificate"].text().is_empty()).then_some("Issued");
    printer::join([Some(verdict), Some(FAILED).filter(has), issued].into_iter().flatten(), ",")
}
