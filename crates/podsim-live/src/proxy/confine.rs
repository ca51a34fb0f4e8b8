//! Keeps a run within its own namespace, and away from whatever else lacks its label.

use http::request::Parts;
use http::{Method, Request, Uri};
use podsim_apiserver::{ApiError, ResourceId, Subresource, Target, Verb};
use serde_json::Value;

/// On a run's namespaces, and on all that it makes outside them. The value names the run.
pub const RUN_LABEL: &str = "podsim.dev/run";

#[derive(Clone, Debug)]
pub struct RunScope {
    pub run: String,
    pub namespace: String,
    /// The namespace that the scenario believes it has.
    pub written_namespace: String,
    /// Whether the cluster was made for this scenario alone, so that its nodes may be changed.
    pub owns_nodes: bool,
    /// Picks the scenario's nodes, if the cluster has more.
    pub node_selector: Option<&'static str>,
}

/// Of the paths that name no known kind, only those that describe the API are open.
pub fn allow_discovery(parts: &Parts) -> Result<(), ApiError> {
    let segments: Vec<_> = parts.uri.path().split('/').filter(|it| !it.is_empty()).collect();
    match segments[..] {
        ["version"]
        | ["api"]
        | ["api", _]
        | ["apis"]
        | ["apis", _]
        | ["apis", _, _]
        | ["openapi", ..]
            if parts.method == Method::GET =>
        {
            Ok(())
        }
        _ => {
            Err(ApiError::new(404, "NotFound", "the server could not find the requested resource"))
        }
    }
}

impl RunScope {
    /// Where a request really goes. One for all namespaces goes to the run's.
    pub fn redirect(&self, verb: Verb, target: &Target, uri: &Uri) -> Result<Uri, ApiError> {
        let resource = &target.resource;
        let is_namespace = resource.id == ResourceId::NAMESPACES;
        let asked = if is_namespace { &target.name } else { &target.namespace };
        if !asked.is_empty() && *asked != self.written_namespace {
            return Err(refusal(target, "a live run keeps to its own namespace"));
        }
        let name = if is_namespace && !asked.is_empty() { &self.namespace } else { &target.name };
        if name.contains('/') || name == ".." {
            return Err(ApiError::bad_request(format!("{name:?} is no name")));
        }
        let subresource = target.subresource.map_or("", Subresource::name);
        let name: String = form_urlencoded::byte_serialize(name.as_bytes()).collect();
        let path = resource.path(&self.namespace, &name, subresource);
        format!("{path}?{}", self.query(verb, target, uri)).parse().map_err(ApiError::bad_request)
    }

    fn query(&self, verb: Verb, target: &Target, uri: &Uri) -> String {
        let query = uri.query().unwrap_or_default().as_bytes();
        let mut pairs: Vec<(String, String)> = form_urlencoded::parse(query).into_owned().collect();
        for (_, selector) in pairs.iter_mut().filter(|(key, _)| key == "fieldSelector") {
            let term = |term: &str| match term.strip_suffix(&self.written_namespace) {
                Some(test) if test.trim_end_matches(['=', '!']).ends_with(".namespace") => {
                    format!("{test}{}", self.namespace)
                }
                _ => term.to_owned(),
            };
            *selector = selector.split(',').map(term).collect::<Vec<_>>().join(",");
        }
        let narrowing = match (&target.resource.id, self.node_selector) {
            _ if !target.name.is_empty() || verb == Verb::Create => None,
            (id, _) if *id == ResourceId::NAMESPACES => {
                Some(format!("kubernetes.io/metadata.name={}", self.namespace))
            }
            (id, Some(selector)) if *id == ResourceId::NODES => Some(selector.to_owned()),
            _ => None,
        };
        if let Some(narrowing) = narrowing {
            let asked = pairs.extract_if(.., |(key, _)| key == "labelSelector").map(|(_, it)| it);
            let terms: Vec<_> = asked.filter(|it| !it.is_empty()).chain([narrowing]).collect();
            pairs.push(("labelSelector".to_owned(), terms.join(",")));
        }
        // In a scenario, no command but a signal does anything.
        let is_signal = pairs.iter().any(|(key, word)| key == "command" && word.contains("kill"));
        if target.subresource == Some(Subresource::Exec) && !is_signal {
            pairs.retain(|(key, _)| key != "command");
            pairs.push(("command".to_owned(), "true".to_owned()));
        }
        form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
    }

    /// Refuses a write to what is not the run's. Otherwise gives it the real namespace and the label.
    pub async fn admit(
        &self,
        real: &kube::Client,
        verb: Verb,
        target: &Target,
        redirected: &Parts,
        mut object: Option<&mut Value>,
    ) -> Result<(), ApiError> {
        object.iter_mut().for_each(|object| self.move_into_namespace(object));
        let id = &target.resource.id;
        if target.resource.namespaced {
            return Ok(());
        } else if *id == ResourceId::NODES {
            let refused = || refusal(target, "a live run changes only the nodes that it made");
            return self.owns_nodes.then_some(()).ok_or_else(refused);
        } else if verb == Verb::DeleteCollection
            || (*id == ResourceId::NAMESPACES && verb == Verb::Create)
        {
            return Err(refusal(target, "a live run keeps to its own namespace"));
        } else if verb != Verb::Create && self.is_anothers(real, target, redirected).await? {
            return Err(refusal(target, &format!("it lacks the label {RUN_LABEL}={}", self.run)));
        }
        let metadata = object.and_then(|object| object.get_mut("metadata")?.as_object_mut());
        if let Some(metadata) = metadata {
            if *id == ResourceId::NAMESPACES {
                metadata.entry("name").and_modify(|name| *name = self.namespace.as_str().into());
            }
            let labels = metadata.entry("labels").or_insert(Value::Null);
            if labels.is_null() || labels.is_object() {
                labels[RUN_LABEL] = self.run.as_str().into();
            }
        }
        Ok(())
    }

    async fn is_anothers(
        &self,
        real: &kube::Client,
        target: &Target,
        parts: &Parts,
    ) -> Result<bool, ApiError> {
        let below = target.subresource.map(|it| format!("/{}", it.name())).unwrap_or_default();
        let path = parts.uri.path().strip_suffix(&below).unwrap_or_default();
        let request = Request::get(path).body(Vec::new()).map_err(ApiError::bad_request)?;
        match real.request::<Value>(request).await {
            Ok(object) => Ok(object["metadata"]["labels"][RUN_LABEL] != self.run),
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(false),
            Err(cause) => Err(super::unreachable(cause)),
        }
    }

    /// Changes references too, such as an Event's `involvedObject` and a RoleBinding's subjects.
    fn move_into_namespace(&self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|it| self.move_into_namespace(it)),
            Value::Object(fields) => {
                for (key, field) in fields {
                    if key == "namespace" && *field == self.written_namespace {
                        *field = self.namespace.as_str().into();
                    }
                    self.move_into_namespace(field);
                }
            }
            _ => {}
        }
    }
}

fn refusal(target: &Target, cause: &str) -> ApiError {
    ApiError::forbidden(&target.resource.id, &target.name, cause)
}

#[cfg(test)]
mod tests {
    use podsim_apiserver::Call;

    use super::*;

    fn redirected(uri: &str) -> Option<String> {
        let scope = RunScope {
            run: "r".into(),
            namespace: "real".into(),
            written_namespace: "shop".into(),
            owns_nodes: false,
            node_selector: Some("worker"),
        };
        let request = Request::get(uri).body(Default::default()).unwrap();
        let kinds = podsim_apiserver::built_in_kinds(Default::default());
        let Call::Resource(it) = podsim_apiserver::decode(kinds, &Default::default(), request)
        else {
            panic!("{uri} names no resource");
        };
        scope.redirect(it.verb(), &it.target, &uri.parse().unwrap()).ok().map(|uri| uri.to_string())
    }

    #[test]
    fn every_request_goes_to_the_runs_namespace_or_nowhere() {
        for (asked, sent) in [
            ("/api/v1/pods?watch=true", Some("/api/v1/namespaces/real/pods?watch=true")),
            ("/api/v1/namespaces/shop/pods/a/log", Some("/api/v1/namespaces/real/pods/a/log?")),
            ("/api/v1/namespaces/kube-system/pods", None),
            ("/api/v1/namespaces/shop", Some("/api/v1/namespaces/real?")),
            ("/api/v1/namespaces/default", None),
            ("/api/v1/nodes?labelSelector=a", Some("/api/v1/nodes?labelSelector=a%2Cworker")),
            (
                "/api/v1/events?fieldSelector=involvedObject.namespace%3Dshop",
                Some(
                    "/api/v1/namespaces/real/events?fieldSelector=involvedObject.namespace%3Dreal",
                ),
            ),
            (
                "/api/v1/namespaces/shop/pods/a/exec?command=rm&command=x",
                Some("/api/v1/namespaces/real/pods/a/exec?command=true"),
            ),
        ] {
            assert_eq!(redirected(asked).as_deref(), sent, "{asked}");
        }
    }
}
