//! The rules for names, label keys and label values. Each check returns what is wrong, in the API
//! server's words, and nothing for a valid text.

const LABEL_PATTERN: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";

/// Checks an RFC 1123 label, such as the name of a namespace or a container.
pub fn dns_label(text: &str) -> Vec<String> {
    let mut problems = too_long(text, 63);
    if is_dns_label(text) {
        return problems;
    }
    problems.push(if text.split('.').all(is_dns_label) {
        "must not contain dots".to_owned()
    } else {
        format!(
            "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', and must start and \
             end with an alphanumeric character (e.g. 'my-name',  or '123-abc', regex used for validation is \
             '{LABEL_PATTERN}')"
        )
    });
    problems
}

/// Checks an RFC 1123 subdomain, the name of most objects.
pub fn dns_subdomain(text: &str) -> Vec<String> {
    let mut problems = too_long(text, 253);
    if !text.split('.').all(is_dns_label) {
        problems.push(format!(
            "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and must \
             start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is \
             '{LABEL_PATTERN}(\\.{LABEL_PATTERN})*')"
        ));
    }
    problems
}

/// Checks an RFC 1035 label, such as the name of a service.
pub fn dns_1035_label(text: &str) -> Vec<String> {
    let mut problems = too_long(text, 63);
    if !is_dns_label(text) || text.starts_with(|c: char| c.is_ascii_digit()) {
        problems.push(
            "a DNS-1035 label must consist of lower case alphanumeric characters or '-', start with an alphabetic \
             character, and end with an alphanumeric character (e.g. 'my-name',  or 'abc-123', regex used for \
             validation is '[a-z]([-a-z0-9]*[a-z0-9])?')"
                .to_owned(),
        );
    }
    problems
}

/// Checks a name with an optional prefix, such as a label's key or a finalizer.
pub fn qualified_name(text: &str) -> Vec<String> {
    const RULE: &str = "must consist of alphanumeric characters, '-', '_' or '.', and must start and end with an \
        alphanumeric character (e.g. 'MyName',  or 'my.name',  or '123-abc', regex used for validation is \
        '([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]')";
    let (mut problems, name) = match text.split_once('/') {
        None => (Vec::new(), text),
        Some((_, name)) if name.contains('/') => {
            return vec![format!(
                "a qualified name {RULE} with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')"
            )];
        }
        Some(("", name)) => (vec!["prefix part must be non-empty".to_owned()], name),
        Some((prefix, name)) => {
            (dns_subdomain(prefix).iter().map(|p| format!("prefix part {p}")).collect(), name)
        }
    };
    if name.is_empty() {
        problems.push("name part must be non-empty".to_owned());
    }
    problems.extend(too_long(name, 63).iter().map(|problem| format!("name part {problem}")));
    if !is_word(name) {
        problems.push(format!("name part {RULE}"));
    }
    problems
}

/// Checks a label's value.
pub fn label_value(text: &str) -> Vec<String> {
    let mut problems = too_long(text, 63);
    if !text.is_empty() && !is_word(text) {
        problems.push(
            "a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or '.', and must \
             start and end with an alphanumeric character (e.g. 'MyValue',  or 'my_value',  or '12345', regex used \
             for validation is '(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?')"
                .to_owned(),
        );
    }
    problems
}

/// Whether kubectl takes `word` for a kind with these names: one of them, alone or before `.GROUP`
/// or `.VERSION.GROUP`.
pub fn refers_to_kind<'a>(
    word: &str,
    mut names: impl Iterator<Item = &'a str>,
    group: &str,
    version: &str,
) -> bool {
    let (name, qualifier) = word.split_once('.').unwrap_or((word, ""));
    // The first labels of a group stand for the whole of it.
    let in_group = |text: &str| {
        group.strip_prefix(text).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let with_version =
        qualifier.split_once('.').is_some_and(|(first, rest)| first == version && in_group(rest));
    names.any(|known| known.eq_ignore_ascii_case(name))
        && (qualifier.is_empty() || in_group(qualifier) || with_version)
}

fn too_long(text: &str, limit: usize) -> Vec<String> {
    if text.len() > limit {
        vec![format!("must be no more than {limit} characters")]
    } else {
        Vec::new()
    }
}

fn is_dns_label(text: &str) -> bool {
    is_framed(text, |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit(), b"-")
}

fn is_word(text: &str) -> bool {
    is_framed(text, u8::is_ascii_alphanumeric, b"-_.")
}

/// Whether `text` is made of letters, with `punctuation` allowed anywhere but at its ends.
fn is_framed(text: &str, is_letter: fn(&u8) -> bool, punctuation: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(is_letter)
        && bytes.last().is_some_and(is_letter)
        && bytes.iter().all(|byte| is_letter(byte) || punctuation.contains(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_has_its_own_alphabet() {
        assert!(dns_subdomain("a.b-c").is_empty());
        assert_eq!(dns_label("a.b"), ["must not contain dots"]);
        assert_eq!(dns_1035_label("1a").len(), 1);
        assert!(qualified_name("example.com/My_Name").is_empty());
        assert!(qualified_name("Example.com/name")[0].starts_with("prefix part"));
        assert!(label_value("").is_empty());
        assert_eq!(label_value(&"a".repeat(64)), ["must be no more than 63 characters"]);
    }
}
