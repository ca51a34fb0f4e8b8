//! The rules for security contexts.

use std::collections::BTreeSet;

use crate::validation::{Field, formats};

const PROFILE_TYPES: &[&str] = &["Localhost", "RuntimeDefault", "Unconfined"];

pub(super) fn of_pod(spec: Field) {
    let context = spec.get("securityContext");
    for name in ["fsGroup", "runAsUser", "runAsGroup"] {
        context.get(name).if_set(identifier);
    }
    context.get("supplementalGroups").items().for_each(identifier);
    let shares_processes = spec.get("shareProcessNamespace");
    if shares_processes.is_true() && spec.get("hostPID").is_true() {
        context
            .get("shareProcessNamespace")
            .invalid_value(true, "ShareProcessNamespace and HostPID cannot both be enabled");
    }
    let mut names = BTreeSet::new();
    for name in context.get("sysctls").items().map(|sysctl| sysctl.get("name")) {
        if name.present() && name.passes(formats::sysctl_name) {
            name.unique(&mut names);
        }
    }
    context
        .get("fsGroupChangePolicy")
        .if_set(|policy| policy.one_of(&["Always", "OnRootMismatch"]));
    context.get("seccompProfile").if_set(seccomp);
    context.get("appArmorProfile").if_set(app_armor);
    context.get("supplementalGroupsPolicy").if_set(|policy| policy.one_of(&["Merge", "Strict"]));
    context.get("seLinuxChangePolicy").if_set(|policy| policy.one_of(&["Recursive"]));
}

pub(super) fn of_container(context: Field, spec: Field) {
    for name in ["runAsUser", "runAsGroup"] {
        context.get(name).if_set(identifier);
    }
    context.get("procMount").if_set(|mount| {
        mount.one_of(&["Default", "Unmasked"]);
        if mount.str() == "Unmasked" && !spec.get("hostUsers").is_false() {
            mount.invalid("`hostUsers` must be false to use `Unmasked`");
        }
    });
    context.get("seccompProfile").if_set(seccomp);
    if context.get("allowPrivilegeEscalation").is_false() {
        if context.get("privileged").is_true() {
            context
                .invalid("cannot set `allowPrivilegeEscalation` to false and `privileged` to true");
        }
        if context.get("capabilities").get("add").items().any(|c| c.str() == "CAP_SYS_ADMIN") {
            context.invalid(
                "cannot set `allowPrivilegeEscalation` to false and `capabilities.Add` CAP_SYS_ADMIN",
            );
        }
    }
    context.get("appArmorProfile").if_set(app_armor);
}

/// A pod in a user namespace shares no other namespace with its host.
pub(super) fn host_users(spec: Field) {
    if !spec.get("hostUsers").is_false() {
        return;
    }
    for (name, shown) in
        [("hostNetwork", "hostNetwork"), ("hostPID", "HostPID"), ("hostIPC", "HostIPC")]
    {
        if spec.get(name).is_true() {
            spec.get(shown).forbidden("when `hostUsers` is false");
        }
    }
}

fn identifier(id: Field) {
    id.between(0, i32::MAX.into());
}

fn seccomp(profile: Field) {
    let (type_, file) = (profile.get("type"), profile.get("localhostProfile"));
    if type_.is_empty() {
        type_.required("type is required when seccompProfile is set");
    } else {
        type_.one_of(PROFILE_TYPES);
    }
    match (type_.str() == "Localhost", file.is_set()) {
        (true, false) => file.required("must be set when seccomp type is Localhost"),
        (true, true) => file.check(formats::descending_path),
        (false, true) => {
            file.invalid_value(
                profile.in_go(&["Type", "LocalhostProfile"]),
                "can only be set when seccomp type is Localhost",
            );
        }
        (false, false) => {}
    }
}

fn app_armor(profile: Field) {
    let (type_, file) = (profile.get("type"), profile.get("localhostProfile"));
    match type_.str() {
        "Localhost" if file.is_empty() => {
            file.required("must be set when AppArmor type is Localhost")
        }
        "RuntimeDefault" | "Unconfined" if file.is_set() => {
            file.invalid("can only be set when AppArmor type is Localhost");
        }
        "" => type_.required("type is required when appArmorProfile is set"),
        _ => type_.one_of(PROFILE_TYPES),
    }
}
