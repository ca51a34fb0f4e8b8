//! Role-based authorization, for a handle that calls as a service account.

use serde_json::Value;

use crate::{ApiError, Call, ResourceId, json::Json, server::ServiceAccount, store::Store};

pub(crate) fn authorize(
    store: &Store,
    account: &ServiceAccount,
    call: &Call,
) -> Result<(), ApiError> {
    let id = &call.resource.id;
    // A namespace counts as being inside itself.
    let namespace = if *id == ResourceId::NAMESPACES { &call.name } else { &call.namespace };
    let local =
        (!namespace.is_empty()).then(|| store.list(&ResourceId::ROLE_BINDINGS, Some(namespace)));
    let bindings =
        store.list(&ResourceId::CLUSTER_ROLE_BINDINGS, None).chain(local.into_iter().flatten());
    let is_granted = bindings.map(|binding| binding.value()).any(|binding| {
        binding["subjects"]
            .items()
            .iter()
            .any(|subject| account.is(subject, &binding["metadata"]["namespace"]))
            && role_allows(store, &binding, call)
    });
    if is_granted {
        return Ok(());
    }
    let scope = if namespace.is_empty() {
        "at the cluster scope".to_owned()
    } else {
        format!("in the namespace {namespace:?}")
    };
    let cause = format!(
        "User {:?} cannot {} resource {:?} in API group {:?} {scope}",
        account.user(),
        call.verb.name(),
        resource_path(call),
        id.group()
    );
    Err(ApiError::forbidden(id, &call.name, cause))
}

/// The account that `kubectl --as` names, if the header is not empty.
pub(crate) fn impersonated(user: &str) -> Result<Option<ServiceAccount>, ApiError> {
    match user.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':')) {
        Some((namespace, name)) => {
            Ok(Some(ServiceAccount { namespace: namespace.into(), name: name.into() }))
        }
        None if user.is_empty() => Ok(None),
        None => Err(ApiError::new(
            501,
            "NotImplemented",
            "podsim can impersonate only service accounts",
        )),
    }
}

impl ServiceAccount {
    fn user(&self) -> String {
        format!("system:serviceaccount:{}:{}", self.namespace, self.name)
    }

    fn is(&self, subject: &Value, binding_namespace: &Value) -> bool {
        let name = subject["name"].text();
        match subject["kind"].text() {
            "ServiceAccount" => {
                name == self.name
                    && subject.get("namespace").unwrap_or(binding_namespace) == &self.namespace
            }
            "User" => name == self.user(),
            "Group" => {
                matches!(name, "system:authenticated" | "system:serviceaccounts")
                    || name.strip_prefix("system:serviceaccounts:") == Some(&self.namespace)
            }
            _ => false,
        }
    }
}

fn role_allows(store: &Store, binding: &Value, call: &Call) -> bool {
    let name = binding["roleRef"]["name"].text();
    let role = match binding["roleRef"]["kind"].text() {
        "Role" => store.get(&ResourceId::ROLES, binding["metadata"]["namespace"].text(), name),
        _ => store.get(&ResourceId::CLUSTER_ROLES, "", name),
    };
    match role {
        Some(role) => role.value()["rules"].items().iter().any(|rule| rule_allows(rule, call)),
        // The one default role that podsim knows without storing it.
        None => binding["roleRef"]["kind"] == "ClusterRole" && name == "cluster-admin",
    }
}

fn rule_allows(rule: &Value, call: &Call) -> bool {
    let lists = |key: &str, wanted: &str| {
        rule[key].items().iter().any(|item| item == "*" || item == wanted)
    };
    let names = rule["resourceNames"].items();
    let on_any_resource =
        call.subresource.is_some_and(|below| lists("resources", &format!("*/{}", below.name())));
    lists("verbs", call.verb.name())
        && lists("apiGroups", call.resource.id.group())
        && (on_any_resource || lists("resources", &resource_path(call)))
        && (names.is_empty() || names.iter().any(|name| *name == call.name))
}

fn resource_path(call: &Call) -> String {
    let plural = call.resource.id.plural();
    call.subresource
        .map_or_else(|| plural.to_owned(), |subresource| format!("{plural}/{}", subresource.name()))
}
