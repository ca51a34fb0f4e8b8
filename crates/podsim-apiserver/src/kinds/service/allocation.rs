//! Handing out cluster IPs and node ports. What is taken is read off the stored services.

use std::{collections::BTreeSet, net::Ipv4Addr, ops::RangeInclusive};

use rand::RngExt;
use serde_json::{Value, json};

use super::{has_cluster_ip, has_health_check, has_node_ports, validation};
use crate::{ApiError, FieldError, ResourceId, json::Json, validation::check, write::WriteContext};

const NETWORK: &str = "10.96.0.0/16";
const ADDRESSES: RangeInclusive<u32> =
    Ipv4Addr::new(10, 96, 0, 1).to_bits()..=Ipv4Addr::new(10, 96, 255, 254).to_bits();
const NODE_PORTS: RangeInclusive<u32> = 30000..=32767;
/// The bottom of each range is left to those who ask for a value, for as long as possible.
const STATIC_ADDRESSES: u32 = 256;
const STATIC_NODE_PORTS: u32 = 86;

/// Gives the service what its type needs and `old`, its former spec, did not have.
pub(super) fn allocate(
    service: &mut Value,
    old: &Value,
    cx: &mut WriteContext<'_>,
) -> Result<(), ApiError> {
    let name = service["metadata"]["name"].text().to_owned();
    let invalid = |faults| ApiError::invalid("", "Service", &name, faults);
    if has_cluster_ip(&service["spec"]) {
        let faults = check(service, |root| validation::addresses(root.get("spec")));
        if !faults.is_empty() {
            return Err(invalid(faults));
        }
    }
    let mut taken = Taken::by_others(&service["metadata"], cx);
    let spec = &mut service["spec"];
    if has_cluster_ip(spec) {
        families(spec).map_err(|fault| invalid(vec![fault]))?;
        if old["clusterIP"].is_null() {
            address(spec, &mut taken, cx).map_err(|fault| invalid(vec![fault]))?;
        }
    }
    node_ports(spec, &mut taken, cx).map_err(|fault| invalid(vec![fault]))
}

#[derive(Default)]
struct Taken {
    addresses: BTreeSet<u32>,
    ports: BTreeSet<u32>,
}

impl Taken {
    fn by_others(meta: &Value, cx: &WriteContext<'_>) -> Self {
        let mut taken = Self::default();
        let others =
            cx.list(&ResourceId::SERVICES, None).filter(|other| meta["uid"] != *other.meta.uid);
        others.filter_map(|other| other.spec().ok()).for_each(|spec| taken.add(&spec));
        taken
    }

    fn add(&mut self, spec: &Value) {
        self.addresses.extend(spec["clusterIP"].text().parse().map(Ipv4Addr::to_bits));
        let ports = spec["ports"].items().iter().map(|port| &port["nodePort"]);
        self.ports.extend(ports.chain([&spec["healthCheckNodePort"]]).filter_map(number));
    }
}

pub(super) fn is_taken_by_others(service: &Value, cx: &WriteContext<'_>) -> bool {
    let (others, mut own) = (Taken::by_others(&service["metadata"], cx), Taken::default());
    own.add(&service["spec"]);
    !(own.addresses.is_disjoint(&others.addresses) && own.ports.is_disjoint(&others.ports))
}

fn number(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

/// Takes a free value: a random one, so that a service that is made again gets another.
fn draw(
    range: RangeInclusive<u32>,
    reserved: u32,
    taken: &mut BTreeSet<u32>,
    cx: &mut WriteContext<'_>,
) -> Option<u32> {
    let (first, last) = range.into_inner();
    let start = cx.rng().random_range(first + reserved..=last);
    (start..=last).chain((first..start).rev()).find(|value| taken.insert(*value))
}

fn families(spec: &mut Value) -> Result<(), FieldError> {
    // Nothing is allocated to a headless service without a selector, so it may be of any family.
    let is_unbound = spec["clusterIP"] == "None" && spec["selector"].is_null();
    spec.set_default("ipFamilyPolicy", if is_unbound { "RequireDualStack" } else { "SingleStack" });
    spec.set_default("ipFamilies", json!(["IPv4"]));
    if is_unbound {
        if spec["ipFamilyPolicy"] != "SingleStack" && spec["ipFamilies"].items().len() == 1 {
            let other = if spec["ipFamilies"][0] == "IPv4" { "IPv6" } else { "IPv4" };
            crate::kinds::push(spec, "ipFamilies", other);
        }
        return Ok(());
    }
    if spec["clusterIP"].text().contains(':') {
        let detail = "IPv6 is not configured on this cluster";
        return Err(FieldError::invalid("spec.clusterIPs[0]", &spec["clusterIPs"], detail));
    }
    if spec["ipFamilyPolicy"] == "RequireDualStack" {
        let detail = "this cluster is not configured for dual-stack services";
        return Err(FieldError::invalid("spec.ipFamilyPolicy", "RequireDualStack", detail));
    }
    match spec["ipFamilies"].items().iter().position(|family| family == "IPv6") {
        Some(index) => Err(FieldError::invalid(
            format!("spec.ipFamilies[{index}]"),
            "IPv6",
            "not configured on this cluster",
        )),
        None => Ok(()),
    }
}

fn address(
    spec: &mut Value,
    taken: &mut Taken,
    cx: &mut WriteContext<'_>,
) -> Result<(), FieldError> {
    let asked = spec["clusterIP"].text();
    let refuse = |why: String| {
        FieldError::invalid(
            "spec.clusterIPs",
            [asked],
            format!("failed to allocate IP {asked}: {why}"),
        )
    };
    let address = match asked.parse().map(Ipv4Addr::to_bits) {
        _ if asked == "None" => return Ok(()),
        _ if asked.is_empty() => draw(ADDRESSES, STATIC_ADDRESSES, &mut taken.addresses, cx)
            .ok_or_else(|| refuse("range is full".to_owned()))?,
        Ok(address) if taken.addresses.contains(&address) => {
            return Err(refuse("provided IP is already allocated".to_owned()));
        }
        Ok(address) if ADDRESSES.contains(&address) => address,
        _ => {
            return Err(refuse(format!(
                "the provided IP ({asked}) is not in the valid range. The range of valid IPs is {NETWORK}"
            )));
        }
    };
    let address = Ipv4Addr::from_bits(address).to_string();
    spec.set("clusterIPs", json!([address]));
    spec.set("clusterIP", address);
    Ok(())
}

fn node_ports(
    spec: &mut Value,
    taken: &mut Taken,
    cx: &mut WriteContext<'_>,
) -> Result<(), FieldError> {
    if !has_node_ports(spec) {
        return Ok(());
    }
    let asked: Vec<_> = spec["ports"]
        .items()
        .iter()
        .map(|port| &port["nodePort"])
        .chain([&spec["healthCheckNodePort"]])
        .collect();
    let is_health_check_too =
        |index: usize, port: u32| index + 1 < asked.len() && spec["healthCheckNodePort"] == port;
    for (index, port) in asked.iter().enumerate().filter(|(_, port)| port.is_number()) {
        let problem = match number(port).filter(|port| NODE_PORTS.contains(port)) {
            None => {
                "provided port is not in the valid range. The range of valid ports is 30000-32767"
            }
            Some(port) if taken.ports.contains(&port) || is_health_check_too(index, port) => {
                "provided port is already allocated"
            }
            Some(_) => continue,
        };
        let field = if index + 1 == asked.len() {
            "spec.healthCheckNodePort".to_owned()
        } else {
            format!("spec.ports[{index}].nodePort")
        };
        return Err(FieldError::invalid(field, port, problem));
    }
    taken.ports.extend(asked.into_iter().filter_map(number));
    let mut draw = || {
        draw(NODE_PORTS, STATIC_NODE_PORTS, &mut taken.ports, cx).ok_or_else(|| {
            FieldError::invalid_without_value(
                "spec.ports",
                "failed to allocate a nodePort: range is full",
            )
        })
    };
    let is_wanted = spec["allocateLoadBalancerNodePorts"] != false;
    for index in 0..spec["ports"].items().len() {
        let ports = spec["ports"].items();
        if is_wanted && ports[index]["nodePort"].is_null() {
            // One port number keeps one node port across protocols.
            let twin = ports
                .iter()
                .filter(|twin| twin["port"] == ports[index]["port"])
                .find_map(|twin| number(&twin["nodePort"]));
            let port = twin.map_or_else(&mut draw, Ok)?;
            spec["ports"][index].set("nodePort", port);
        }
    }
    if has_health_check(spec) && spec["healthCheckNodePort"].is_null() {
        spec.set("healthCheckNodePort", draw()?);
    }
    Ok(())
}
