//! Formats of single strings. Each function returns what is wrong, and nothing for a valid text.

use std::net::IpAddr;

use podsim_kube::names::dns_subdomain;

pub(crate) const PROTOCOLS: &[&str] = &["SCTP", "TCP", "UDP"];

fn failing(checks: &[(bool, &str)]) -> Vec<String> {
    checks.iter().filter(|(fails, _)| *fails).map(|(_, problem)| (*problem).to_owned()).collect()
}

fn is_made_of(text: &str, punctuation: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

/// The least that any object's name must meet: it is one segment of a URL's path.
pub(crate) fn path_segment(text: &str) -> Vec<String> {
    failing(&[
        (text == ".", "may not be '.'"),
        (text == "..", "may not be '..'"),
        (text.contains('/'), "may not contain '/'"),
        (text.contains('%'), "may not contain '%'"),
    ])
}

pub(crate) fn port_name(text: &str) -> Vec<String> {
    failing(&[
        (text.len() > 15, "must be no more than 15 characters"),
        (
            !is_made_of(text, "-") || text.contains(|c: char| c.is_ascii_uppercase()),
            "must contain only alpha-numeric characters (a-z, 0-9), and hyphens (-)",
        ),
        (
            !text.contains(|c: char| c.is_ascii_lowercase()),
            "must contain at least one letter (a-z)",
        ),
        (text.contains("--"), "must not contain consecutive hyphens"),
        (text.starts_with('-') || text.ends_with('-'), "must not begin or end with a hyphen"),
    ])
}

/// A key of a config map or a secret.
pub(crate) fn config_key(text: &str) -> Vec<String> {
    failing(&[
        (text.len() > 253, "must be no more than 253 characters"),
        (
            !is_made_of(text, "-._"),
            "a valid config key must consist of alphanumeric characters, '-', '_' or '.' (e.g. \
             'key.name',  or 'KEY_NAME',  or 'key-name', regex used for validation is \
             '[-._a-zA-Z0-9]+')",
        ),
        (text == ".", "must not be '.'"),
        (text == "..", "must not be '..'"),
        (text.len() > 2 && text.starts_with(".."), "must not start with '..'"),
    ])
}

pub(crate) fn variable_name(text: &str) -> Vec<String> {
    failing(&[(
        text.contains(|c: char| c == '=' || !matches!(c, ' '..='~')),
        "a valid environment variable name must consist only of printable ASCII characters other \
         than '='",
    )])
}

pub(crate) fn header_name(text: &str) -> Vec<String> {
    failing(&[(
        !is_made_of(text, "-"),
        "a valid HTTP header must consist of alphanumeric characters or '-' (e.g. 'X-Header-Name', \
         regex used for validation is '[-A-Za-z0-9]+')",
    )])
}

pub(crate) fn sysctl_name(text: &str) -> Vec<String> {
    let is_segment = |segment: &str| {
        is_made_of(segment, "-_")
            && segment.trim_matches(['-', '_']) == segment
            && !segment.contains(|c: char| c.is_ascii_uppercase())
    };
    failing(&[(
        text.len() > 253 || !text.split(['.', '/']).all(is_segment),
        "must have at most 253 characters and match regex \
         ^([a-z0-9]([-_a-z0-9]*[a-z0-9])?[\\./])*[a-z0-9]([-_a-z0-9]*[a-z0-9])?$",
    )])
}

/// A subdomain whose labels may hold, and start with, an underscore.
pub(crate) fn search_domain(text: &str) -> Vec<String> {
    let labels: Vec<_> =
        text.split('.').map(|label| label.strip_prefix('_').unwrap_or(label)).collect();
    failing(&[(
        !dns_subdomain(&labels.join(".").replace('_', "-")).is_empty(),
        "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '_', \
         '-' or '.', and must start and end with an alphanumeric character (e.g. 'example.com', \
         regex used for validation is \
         '_?[a-z0-9]([-_a-z0-9]*[a-z0-9])?(\\._?[a-z0-9]([-_a-z0-9]*[a-z0-9])?)*')",
    )])
}

/// A path that stays below the directory that it is joined to.
pub(crate) fn descending_path(text: &str) -> Vec<String> {
    let mut problems = failing(&[(text.starts_with('/'), "must be a relative path")]);
    problems.extend(path_without_backsteps(text));
    problems
}

pub(crate) fn path_without_backsteps(text: &str) -> Vec<String> {
    failing(&[(text.split('/').any(|part| part == ".."), "must not contain '..'")])
}

pub(crate) fn ip_address(text: &str) -> Vec<String> {
    failing(&[(
        text.parse::<IpAddr>().is_err(),
        "must be a valid IP address, (e.g. 10.9.8.7 or 2001:db8::ffff)",
    )])
}

pub(crate) fn cidr(text: &str) -> Vec<String> {
    let is_valid = text.split_once('/').is_some_and(|(address, bits)| {
        let (Ok(address), Ok(bits)) = (address.parse::<IpAddr>(), bits.parse::<u8>()) else {
            return false;
        };
        bits <= if address.is_ipv4() { 32 } else { 128 }
    });
    failing(&[(!is_valid, "must be a valid CIDR value, (e.g. 10.9.8.0/24 or 2001:db8::/64)")])
}

pub(crate) fn percentage(text: &str) -> Vec<String> {
    let digits = text.strip_suffix('%').unwrap_or_default();
    failing(&[(
        digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()),
        "a valid percent string must be a numeric string followed by an ending '%' (e.g. '1%',  or \
         '93%', regex used for validation is '[0-9]+%')",
    )])
}

pub(super) fn condition_reason(text: &str) -> Vec<String> {
    failing(&[(
        !is_made_of(text, "_,:")
            || !text.starts_with(|c: char| c.is_ascii_alphabetic())
            || text.ends_with([',', ':']),
        "a condition reason must start with alphabetic character, optionally followed by a string \
         of alphanumeric characters or '_,:', and must end with an alphanumeric character or '_' \
         (e.g. 'my_name',  or 'MY_NAME',  or 'MyName',  or 'ReasonA,ReasonB',  or \
         'ReasonA:ReasonB', regex used for validation is '[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?')",
    )])
}

/// Whether two of these addresses or ranges are of the same IP family.
pub(crate) fn repeat_a_family<'a>(addresses: impl Iterator<Item = &'a str>) -> bool {
    let mut families = std::collections::BTreeSet::new();
    !addresses.map(|address| address.contains(':')).all(|family| families.insert(family))
}

/// An address that others can send traffic to.
pub(crate) fn reachable_address(text: &str) -> Vec<String> {
    let Ok(address) = text.parse::<IpAddr>() else {
        return [ip_address(text), vec!["must be a valid IP address".to_owned()]].concat();
    };
    let is_link_local = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    failing(&[
        (address.is_unspecified(), &format!("may not be unspecified ({text})")),
        (address.is_loopback(), "may not be in the loopback range (127.0.0.0/8, ::1/128)"),
        (is_link_local, "may not be in the link-local range (169.254.0.0/16, fe80::/10)"),
    ])
}
