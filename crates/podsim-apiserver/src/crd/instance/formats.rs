//! The formats that a schema can ask of a string.

use std::net::{Ipv4Addr, Ipv6Addr};

use base64::prelude::{BASE64_STANDARD, Engine};
use podsim_kube::{
    jiff::{Timestamp, civil::Date},
    names,
};

use crate::validation::formats;

/// Whether `text` has the format. As in Kubernetes, a format that is not known allows everything.
pub(super) fn allows(format: &str, text: &str) -> bool {
    match format.replace('-', "").as_str() {
        "datetime" => text.contains(['T', 't']) && text.parse::<Timestamp>().is_ok(),
        "date" => text.len() == "2000-01-01".len() && text.parse::<Date>().is_ok(),
        "duration" => {
            text.starts_with(|c: char| c.is_ascii_digit() || c == '-')
                && (text == "0" || text.ends_with(char::is_alphabetic))
        }
        "uuid" | "uuid3" | "uuid4" | "uuid5" => uuid::Uuid::try_parse(text).is_ok(),
        "byte" => BASE64_STANDARD.decode(text).is_ok(),
        "email" => {
            text.rsplit_once('@').is_some_and(|(user, host)| !user.is_empty() && !host.is_empty())
        }
        "hostname" => names::dns_subdomain(&text.to_lowercase()).is_empty(),
        "k8sshortname" => names::dns_label(text).is_empty(),
        "k8slongname" => names::dns_subdomain(text).is_empty(),
        "ipv4" => text.parse::<Ipv4Addr>().is_ok(),
        "ipv6" => text.parse::<Ipv6Addr>().is_ok(),
        "cidr" => formats::cidr(text).is_empty(),
        "uri" => {
            text.starts_with('/')
                || text
                    .split_once(':')
                    .is_some_and(|(scheme, _)| scheme.starts_with(char::is_alphabetic))
        }
        "mac" => {
            let groups: Vec<_> = text.split([':', '-', '.']).collect();
            groups.len() > 2
                && groups.iter().all(|group| {
                    matches!(group.len(), 2 | 4) && u16::from_str_radix(group, 16).is_ok()
                })
        }
        _ => true,
    }
}
