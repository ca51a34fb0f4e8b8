//! Endpoints and EndpointSlices.

use std::collections::BTreeSet;

use podsim_kube::names::{dns_label, dns_subdomain};
use serde_json::Value;

use super::{
    default_text,
    printer::{self, AGE, NAME, Printer},
    simple::Simple,
};
use crate::{
    json::Json,
    strategy::Rules,
    validation::{Field, formats, metadata},
};

pub(super) const ENDPOINTS: Simple = Simple {
    rules: Rules { creates_on_update: true, ..Rules::NONE },
    defaults: |endpoints| {
        let ports =
            endpoints.items_mut("subsets").iter_mut().flat_map(|subset| subset.items_mut("ports"));
        ports.for_each(|port| default_text(port, "protocol", "TCP"));
    },
    create: endpoints,
    update: |root, old| {
        metadata::core_update(root, old);
        endpoints(root);
    },
    table: &[NAME, Printer::text("Endpoints", sockets), AGE],
    ..Simple::STORED
};

pub(super) const SLICES: Simple = Simple {
    rules: Rules { has_generation: true, ..Rules::NONE },
    defaults: |slice| {
        for port in slice.items_mut("ports") {
            port.set_default("name", "");
            port.set_default("protocol", "TCP");
        }
    },
    create: slice,
    update: |root, old| {
        slice(root);
        root.unchanged_text("addressType", old);
    },
    desired_state: &["/endpoints", "/ports", "/metadata/labels"],
    table: &[
        NAME,
        Printer::at("AddressType", "/addressType"),
        Printer::text("Ports", |slice| {
            let port = |port: &Value| printer::plain(port.get("port").unwrap_or(&port["name"]));
            printer::or(printer::abridged(slice["ports"].items().iter().map(port)), "<unset>")
        }),
        Printer::text("Endpoints", |slice| {
            let addresses = slice["endpoints"]
                .items()
                .iter()
                .flat_map(|endpoint| endpoint["addresses"].items());
            printer::or(printer::abridged(addresses.map(printer::plain)), "<unset>")
        }),
        AGE,
    ],
    ..Simple::STORED
};

fn endpoints(root: Field) {
    metadata::core_object(root, dns_subdomain);
    for subset in root.get("subsets").items() {
        if subset.count_set(&["addresses", "notReadyAddresses"]) == 0 {
            subset.required("must specify `addresses` or `notReadyAddresses`");
        }
        for address in
            subset.get("addresses").items().chain(subset.get("notReadyAddresses").items())
        {
            address.get("ip").check(formats::reachable_address);
            address.get("hostname").check_unless_empty(dns_label);
        }
        for port in subset.get("ports").items() {
            if subset.get("ports").len() > 1 {
                port.get("name").present();
            }
            port.get("name").check_unless_empty(dns_label);
            port.get("port").port_number();
            port.get("protocol").one_of(formats::PROTOCOLS);
        }
    }
}

fn slice(root: Field) {
    metadata::core_object(root, dns_subdomain);
    let address_type = root.get("addressType");
    address_type.required_one_of(&["FQDN", "IPv4", "IPv6"]);
    root.get("endpoints").at_most_items(1000);
    for endpoint in root.get("endpoints").items() {
        let addresses = endpoint.get("addresses");
        if addresses.is_empty() {
            addresses.required("must contain at least 1 address");
        }
        addresses.at_most_items(100);
        if address_type.str().starts_with("IPv") {
            addresses
                .items()
                .filter(|address| address.passes(formats::ip_address))
                .for_each(|address| address.check(formats::reachable_address));
        }
        endpoint.get("nodeName").if_set(|name| name.check(dns_subdomain));
        endpoint.get("hostname").if_set(|name| name.check(dns_label));
    }
    let mut names = BTreeSet::new();
    for port in root.get("ports").items() {
        port.get("name").check_unless_empty(dns_label);
        port.get("name").unique(&mut names);
        port.get("protocol").one_of(formats::PROTOCOLS);
    }
}

fn sockets(endpoints: &Value) -> String {
    let mut sockets = Vec::new();
    for subset in endpoints["subsets"].items() {
        let addresses = || subset["addresses"].items().iter().map(|address| address["ip"].text());
        if subset["ports"].is_null() {
            sockets.extend(addresses().map(str::to_owned));
        }
        for port in subset["ports"].items() {
            sockets.extend(addresses().map(|ip| format!("{ip}:{}", port["port"])));
        }
    }
    if endpoints["subsets"].is_null() { "<none>".to_owned() } else { printer::abridged(sockets) }
}
