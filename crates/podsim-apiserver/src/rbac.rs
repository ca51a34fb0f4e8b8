//! Role-based authorization, for a handle that calls as a service account.

use serde_json::Value;

use crate::{ApiError, Caller, ResourceCall, ResourceId, ServiceAccount, json::Json, store::Store};

/// Refuses a call that the caller's account, or the one that it impersonates, may not make.
pub(crate) fn authorize(store: &Store, call: &ResourceCall) -> Result<(), ApiError> {
    let impersonated = call.caller.impersonated.as_deref().map(account_of).transpose()?;
    let mut accounts = call.caller.account.as_deref().into_iter().chain(&impersonated);
    accounts.try_for_each(|account| authorize_account(store, account, call))
}

fn authorize_account(
    store: &Store,
    account: &ServiceAccount,
    call: &ResourceCall,
) -> Result<(), ApiError> {
    let id = &call.target.resource.id;
    // A namespace counts as being inside itself.
    let namespace =
        if *id == ResourceId::NAMESPACES { &call.target.name } else { &call.target.namespace };
    let local =
        (!namespace.is_empty()).then(|| store.list(&ResourceId::ROLE_BINDINGS, Some(namespace)));
    let bindings =
        store.list(&ResourceId::CLUSTER_ROLE_BINDINGS, None).chain(local.into_iter().flatten());
    let is_granted = bindings.map(|binding| binding.value()).any(|binding| {
        binding["subjects"]
            .items()
            .iter()
            .any(|subject| is_subject(account, subject, &binding["metadata"]["namespace"]))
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
        user_of(account),
        call.verb().name(),
        call.target.resource.name_at(call.target.subresource),
        id.group()
    );
    Err(ApiError::forbidden(id, &call.target.name, cause))
}

fn account_of(user: &str) -> Result<ServiceAccount, ApiError> {
    let names = user.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':'));
    let (namespace, name) = names.ok_or_else(|| {
        ApiError::new(501, "NotImplemented", "podsim can impersonate only service accounts")
    })?;
    Ok(ServiceAccount { namespace: namespace.into(), name: name.into() })
}

fn user_of(account: &ServiceAccount) -> String {
    format!("system:serviceaccount:{}:{}", account.namespace, account.name)
}

/// Who makes a call, in the words of an authenticator.
pub(crate) struct Identity {
    pub user: String,
    pub groups: Vec<String>,
}

impl Identity {
    pub fn of(caller: &Caller) -> Result<Self, ApiError> {
        let impersonated = caller.impersonated.as_deref().map(account_of).transpose()?;
        let (user, mut groups) = match impersonated.as_ref().or(caller.account.as_deref()) {
            Some(account) => {
                let neighbours = format!("system:serviceaccounts:{}", account.namespace);
                (user_of(account), vec!["system:serviceaccounts".to_owned(), neighbours])
            }
            None => ("podsim".to_owned(), vec!["system:masters".to_owned()]),
        };
        groups.push("system:authenticated".to_owned());
        Ok(Self { user, groups })
    }
}

fn is_subject(account: &ServiceAccount, subject: &Value, binding_namespace: &Value) -> bool {
    let name = subject["name"].text();
    match subject["kind"].text() {
        "ServiceAccount" => {
            name == account.name
                && subject.get("namespace").unwrap_or(binding_namespace) == &account.namespace
        }
        "User" => name == user_of(account),
        "Group" => {
            matches!(name, "system:authenticated" | "system:serviceaccounts")
                || name.strip_prefix("system:serviceaccounts:") == Some(&account.namespace)
        }
        _ => false,
    }
}

fn role_allows(store: &Store, binding: &Value, call: &ResourceCall) -> bool {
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

fn rule_allows(rule: &Value, call: &ResourceCall) -> bool {
    let lists = |key: &str, wanted: &str| {
        rule[key].items().iter().any(|item| item == "*" || item == wanted)
    };
    let names = rule["resourceNames"].items();
    let on_any_resource = call
        .target
        .subresource
        .is_some_and(|below| lists("resources", &format!("*/{}", below.name())));
    lists("verbs", call.verb().name())
        && lists("apiGroups", call.target.resource.id.group())
        && (on_any_resource
            || lists("resources", &call.target.resource.name_at(call.target.subresource)))
        && (names.is_empty() || names.iter().any(|name| *name == call.target.name))
}
