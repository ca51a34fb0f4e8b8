//! Keeps credentials out of the texts that are passed on.
//!
//! Kubelets, runtimes and apps quote URLs, headers and variables in their messages. The watcher may
//! not read Secrets, so it goes by the form of a credential, and by what a pod's spec shows.

use std::ops::Range;

use k8s_openapi::api::core::v1::{Container, HTTPHeader, Pod};
use podsim_kube::pod;

const MASK: &str = "[redacted]";
/// A shorter value would be found in any text.
const SHORTEST_VALUE: usize = 4;
/// How the name of a credential ends, in lower case and without its punctuation.
const NAMES: [&str; 14] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "credential",
    "credentials",
    "authorization",
    "cookie",
    "signature",
];
const SCHEMES: [&str; 4] = ["bearer ", "basic ", "token ", "digest "];

#[derive(Default)]
pub(crate) struct Secrets<'a> {
    values: Vec<&'a str>,
    /// The variables that come from a Secret.
    names: Vec<&'a str>,
}

impl<'a> Secrets<'a> {
    pub fn of(pod: &'a Pod) -> Self {
        let containers = || pod::app_containers(pod).iter().chain(pod::init_containers(pod));
        let variables = || containers().flat_map(|container| container.env.iter().flatten());
        let literals = variables().filter_map(|it| Some((&it.name, it.value.as_ref()?)));
        let headers = containers().flat_map(headers).map(|it| (&it.name, &it.value));
        let credentials = literals.chain(headers).filter(|(name, _)| names_a_credential(name));
        let referred = variables()
            .filter(|it| it.value_from.as_ref().is_some_and(|from| from.secret_key_ref.is_some()));
        Self {
            names: referred.map(|variable| &*variable.name).collect(),
            ..Self::among(credentials.map(|(_, value)| &**value))
        }
    }

    /// These values, each also without a scheme such as `Bearer`.
    pub fn among(values: impl IntoIterator<Item = &'a str>) -> Self {
        let values = values.into_iter().flat_map(|value| [value, &value[scheme_length(value)..]]);
        Self { values: values.filter(|it| it.len() >= SHORTEST_VALUE).collect(), names: Vec::new() }
    }

    /// `text` with a mask in the place of each credential. Cut it only afterwards.
    pub fn conceal(&self, text: &str) -> String {
        let known = self.values.iter().flat_map(|value| text.match_indices(value));
        let mut spans: Vec<_> = known.map(|(at, value)| at..at + value.len()).collect();
        spans.extend(text.match_indices("://").flat_map(|(at, _)| in_url(text, at)).flatten());
        spans.extend(text.match_indices(['=', ':']).filter_map(|(at, _)| self.assigned(text, at)));
        let bearers = text.match_indices("Bearer ").map(|(at, it)| word(text, at + it.len()));
        // A challenge, `Bearer realm="…"`, is no token.
        spans.extend(bearers.filter(|span| span.len() > "realm=".len()));
        spans.retain(|span| !span.is_empty());
        spans.sort_by_key(|span| span.start);

        let (mut shown, mut done) = (String::new(), 0);
        for span in spans {
            if span.start > done || shown.is_empty() {
                shown.extend([&text[done..span.start], MASK]);
            }
            done = done.max(span.end);
        }
        shown + &text[done..]
    }

    /// The value after the `=` or `:` at `sign`, if the name before it is that of a credential.
    fn assigned(&self, text: &str, sign: usize) -> Option<Range<usize>> {
        let before = text[..sign].trim_end_matches(is_quote);
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let name = &before[before.trim_end_matches(is_in_name).len()..];
        let is_referred = self.names.contains(&name);
        if !is_referred && !names_a_credential(name) {
            return None;
        }
        let (after, is_colon) = (&text[sign + 1..], text[sign..].starts_with(':'));
        let spaced = if is_colon { after.trim_start_matches([' ', '[']) } else { after };
        let value = spaced.trim_start_matches(is_quote);
        let (start, quotes) = (text.len() - value.len(), &spaced[..spaced.len() - value.len()]);
        let is_name_quoted = before.len() < sign;
        // Prose has colons too, as in `cannot fetch token: timed out`, and so has an image's tag.
        let is_field = match is_name_quoted {
            true => !quotes.is_empty(),
            false => spaced.len() < after.len() && (is_referred || is_field_name(name)),
        };
        (!is_colon || is_field).then(|| match quotes {
            "" => start..word(text, start + scheme_length(value)).end,
            _ => start..start + value.find(quotes).unwrap_or(value.len()),
        })
    }
}

fn headers(container: &Container) -> impl Iterator<Item = &HTTPHeader> {
    let probes = [&container.startup_probe, &container.readiness_probe, &container.liveness_probe];
    let hooks = container.lifecycle.iter().flat_map(|it| it.post_start.iter().chain(&it.pre_stop));
    let gets = probes.into_iter().flatten().map(|probe| &probe.http_get);
    let gets = gets.chain(hooks.map(|hook| &hook.http_get)).flatten();
    gets.flat_map(|get| get.http_headers.iter().flatten())
}

fn names_a_credential(name: &str) -> bool {
    let letters = name.to_ascii_lowercase().replace(['-', '_', '.'], "");
    NAMES.iter().any(|ending| letters.ends_with(ending))
}

/// Whether it is written as a header or a variable is, and a word or an object's name is not.
fn is_field_name(name: &str) -> bool {
    name.contains(|c: char| c.is_ascii_uppercase() || c == '_')
        || name.starts_with("x-")
        || matches!(name, "password" | "authorization" | "cookie")
}

/// The user and password, and the query, of the URL whose `://` is at `at`.
fn in_url(text: &str, at: usize) -> [Option<Range<usize>>; 2] {
    let Range { start, end } = word(text, at + "://".len());
    let url = &text[start..end];
    let authority = url.split(['/', '?']).next().unwrap_or_default();
    // `docker://render@sha256:…` names no user.
    let user = authority.rfind('@').filter(|&sign| !authority[sign..].starts_with("@sha256:"));
    [user.map(|sign| start..start + sign), url.find('?').map(|mark| start + mark + 1..end)]
}

fn word(text: &str, start: usize) -> Range<usize> {
    let rest = &text[start..];
    let end = rest.find(|c: char| c.is_whitespace() || c == '"').unwrap_or(rest.len());
    start..start + rest[..end].trim_end_matches(is_quote).len()
}

fn scheme_length(value: &str) -> usize {
    let has =
        |it: &&&str| value.get(..it.len()).is_some_and(|start| start.eq_ignore_ascii_case(it));
    SCHEMES.iter().find(has).map_or(0, |scheme| scheme.len())
}

/// A quote that is itself quoted has a backslash.
fn is_quote(c: char) -> bool {
    matches!(c, '"' | '\'' | '\\')
}
