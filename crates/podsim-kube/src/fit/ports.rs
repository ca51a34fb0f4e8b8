//! Ports of the node itself, which only one pod can have.

use k8s_openapi::api::core::v1::PodSpec;

use crate::pod;

const EVERY_ADDRESS: &str = "0.0.0.0";

/// A port that a pod opens on its node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostPort {
    number: i32,
    protocol: String,
    address: String,
}

impl HostPort {
    /// Whether the two cannot be open on one node.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.number == other.number
            && self.protocol == other.protocol
            && (self.address == other.address
                || self.address == EVERY_ADDRESS
                || other.address == EVERY_ADDRESS)
    }
}

/// The host ports of the containers that keep running: sidecars and app containers.
pub fn host_ports(spec: &PodSpec) -> Vec<HostPort> {
    let or = |field: &Option<String>, default: &str| {
        field.as_deref().filter(|text| !text.is_empty()).unwrap_or(default).to_owned()
    };
    let sidecars = spec.init_containers.iter().flatten().filter(|init| pod::is_sidecar(init));
    sidecars
        .chain(&spec.containers)
        .flat_map(|container| container.ports.iter().flatten())
        .filter_map(|port| {
            Some(HostPort {
                number: port.host_port.filter(|number| *number > 0)?,
                protocol: or(&port.protocol, "TCP"),
                address: or(&port.host_ip, EVERY_ADDRESS),
            })
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fit::parse;

    #[test]
    fn a_port_is_shared_only_across_protocols_or_named_addresses() {
        let ports = host_ports(&parse(json!({"containers": [{"name": "app", "ports": [
            {"containerPort": 1},
            {"containerPort": 2, "hostPort": 80},
            {"containerPort": 3, "hostPort": 80, "protocol": "UDP"},
            {"containerPort": 4, "hostPort": 80, "hostIP": "10.0.0.1"},
            {"containerPort": 5, "hostPort": 80, "hostIP": "10.0.0.2"},
        ]}]})));
        let [everywhere, udp, first, second] = &ports[..] else { panic!("{ports:?}") };
        assert!(everywhere.conflicts_with(first) && second.conflicts_with(everywhere));
        assert!(!everywhere.conflicts_with(udp) && !first.conflicts_with(second));
    }
}
