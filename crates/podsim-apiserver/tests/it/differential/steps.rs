//! Sequences of requests about two objects of one kind.

use std::fmt;

use proptest::{prelude::*, sample::select, strategy::Union};
use serde_json::{Value, json};

use super::objects::{GROUP, Kind, Style, Values, one_of};

pub const JSON: &str = "application/json";
pub const MERGE: &str = "application/merge-patch+json";
pub const APPLY: &str = "application/apply-patch+yaml";

#[derive(Clone)]
pub struct Step {
    pub method: &'static str,
    /// What follows the collection's path, up to the query.
    pub path: String,
    pub query: String,
    pub content_type: &'static str,
    pub body: Value,
    /// If set, `body` is a merge patch to what the path answered this many answers before its last.
    pub edits_answer: Option<usize>,
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { method, path, query, content_type, body, edits_answer } = self;
        write!(f, "{method} {path}?{query} {content_type} {body}")?;
        edits_answer.map_or(Ok(()), |age| write!(f, " as an edit, {age} answers old"))
    }
}

impl Step {
    pub fn new(method: &'static str, path: &str, content_type: &'static str, body: Value) -> Self {
        Self {
            method,
            path: path.to_owned(),
            query: String::new(),
            content_type,
            body,
            edits_answer: None,
        }
    }

    pub fn with_query(self, query: &str) -> Self {
        Self { query: query.to_owned(), ..self }
    }
}

impl Kind {
    fn api_version(self) -> String {
        match self {
            Self::ConfigMap | Self::Pod => "v1".to_owned(),
            Self::Deployment => "apps/v1".to_owned(),
            Self::Widget => format!("{GROUP}/v1"),
        }
    }

    pub fn collection(self, namespace: &str) -> String {
        let root = if self.api_version() == "v1" { "api" } else { "apis" };
        let plural = format!("{self:?}s").to_lowercase();
        format!("/{root}/{}/namespaces/{namespace}/{plural}", self.api_version())
    }
}

/// Where a request goes.
#[derive(Clone, Copy)]
struct Endpoint {
    kind: Kind,
    name: &'static str,
    /// Empty, or with its slash.
    subresource: &'static str,
}

impl Endpoint {
    fn content(self, style: Style) -> Values {
        match self.subresource {
            "/scale" => one_of(json!([0, 1, 2, 3]))
                .prop_map(|count| json!({"spec": {"replicas": count}}))
                .boxed(),
            other => style.of(self.kind, other == "/status"),
        }
    }

    fn named(self, style: Style) -> Values {
        let name = move |mut object: Value| {
            let (api_version, kind) = match self.subresource {
                "/scale" => ("autoscaling/v1".to_owned(), "Scale".to_owned()),
                _ => (self.kind.api_version(), format!("{:?}", self.kind)),
            };
            object["apiVersion"] = api_version.into();
            object["kind"] = kind.into();
            object["metadata"]["name"] = self.name.into();
            object
        };
        self.content(style).prop_map(name).boxed()
    }

    fn write(
        self,
        method: &'static str,
        content_type: &'static str,
        bodies: Values,
    ) -> BoxedStrategy<Step> {
        let path = if method == "POST" {
            String::new()
        } else {
            format!("/{}{}", self.name, self.subresource)
        };
        let force = prop::bool::weighted(if content_type == APPLY { 0.4 } else { 0.0 });
        let option = prop_oneof![18 => Just(""), 1 => Just("&dryRun=All"), 1 => Just("&fieldValidation=Strict")];
        let step = move |(body, manager, force, option)| {
            let query =
                format!("fieldManager={manager}{}{option}", if force { "&force=true" } else { "" });
            Step::new(method, &path, content_type, body).with_query(&query)
        };
        (bodies, select(&["one", "two", "three"][..]), force, option).prop_map(step).boxed()
    }

    fn create(self) -> BoxedStrategy<Step> {
        prop_oneof![
            self.write("POST", JSON, self.named(Style::Whole)),
            self.write("PATCH", APPLY, self.named(Style::Whole))
        ]
        .boxed()
    }

    fn change(self) -> BoxedStrategy<Step> {
        let edit = (
            self.write("PUT", JSON, self.content(Style::Merge)),
            prop_oneof![4 => Just(0), 1 => Just(1)],
        );
        let strategic =
            self.content(if self.kind == Kind::Widget { Style::Merge } else { Style::Strategic });
        let mut choices = vec![
            (3, self.write("PATCH", APPLY, self.named(Style::Whole))),
            (4, self.write("PATCH", APPLY, self.named(Style::Partial))),
            (2, self.write("PATCH", MERGE, self.content(Style::Merge))),
            (2, self.write("PATCH", "application/json-patch+json", operations())),
            (1, self.write("PUT", JSON, self.named(Style::Whole))),
            (2, edit.prop_map(|(step, age)| Step { edits_answer: Some(age), ..step }).boxed()),
        ];
        let weight = if self.kind == Kind::Widget { 1 } else { 4 };
        choices.push((
            weight,
            self.write("PATCH", "application/strategic-merge-patch+json", strategic),
        ));
        Union::new_weighted(choices).boxed()
    }

    fn delete(self) -> BoxedStrategy<Step> {
        let options = one_of(json!([
            {}, {"gracePeriodSeconds": 0}, {"gracePeriodSeconds": 20}, {"dryRun": ["All"]}, {"preconditions": {"uid": "other"}},
            {"propagationPolicy": "Foreground"}, {"propagationPolicy": "Orphan"}, {"propagationPolicy": "Background"},
        ]));
        options
            .prop_map(move |options| Step::new("DELETE", &format!("/{}", self.name), JSON, options))
            .boxed()
    }

    fn any(self) -> BoxedStrategy<Step> {
        let mut choices = vec![(1, self.create()), (10, self.change()), (2, self.delete())];
        if self.kind != Kind::ConfigMap {
            choices.push((4, Self { subresource: "/status", ..self }.change()));
        }
        if matches!(self.kind, Kind::Deployment | Kind::Widget) {
            choices.push((2, Self { subresource: "/scale", ..self }.change()));
        }
        Union::new_weighted(choices).boxed()
    }
}

fn operations() -> Values {
    let operation = one_of(json!([
        {"op": "add", "path": "/metadata/labels", "value": {"x": "1"}},
        {"op": "add", "path": "/metadata/labels/y", "value": "2"},
        {"op": "replace", "path": "/metadata/labels/x", "value": "2"},
        {"op": "test", "path": "/metadata/labels/x", "value": "1"},
        {"op": "copy", "from": "/metadata/labels", "path": "/metadata/annotations"},
        {"op": "move", "from": "/metadata/labels/x", "path": "/metadata/labels/z"},
        {"op": "remove", "path": "/metadata/finalizers/0"},
        {"op": "add", "path": "/metadata/finalizers", "value": []},
        {"op": "add", "path": "/metadata/finalizers/-", "value": "example.com/f"},
        {"op": "add", "path": "/metadata/managedFields", "value": [{}]},
        {"op": "add", "path": "/spec/replicas", "value": 3},
    ]));
    prop::collection::vec(operation, 1..3).prop_map(Value::from).boxed()
}

fn collection_step() -> impl Strategy<Value = Step> {
    let selectors = [
        "",
        "labelSelector=x",
        "labelSelector=!y",
        "labelSelector=x%3D1,y!%3D2",
        "labelSelector=z+in+(1,2)",
        "labelSelector=x+notin+(1)",
        "fieldSelector=metadata.name!%3Da",
    ];
    let method = prop_oneof![5 => Just("GET"), 1 => Just("DELETE")];
    (method, select(selectors.to_vec()))
        .prop_map(|(method, query)| Step::new(method, "", JSON, Value::Null).with_query(query))
}

/// Each starts with a creation and ends with a list, which shows what was stored.
pub fn sequences(kind: Kind) -> impl Strategy<Value = Vec<Step>> {
    let [a, b] = ["a", "b"].map(|name| Endpoint { kind, name, subresource: "" });
    let step = prop_oneof![16 => a.any(), 1 => b.create(), 1 => b.any(), 2 => collection_step()];
    (a.create(), prop::collection::vec(step, 0..20)).prop_map(|(first, rest)| {
        [first].into_iter().chain(rest).chain([Step::new("GET", "", JSON, Value::Null)]).collect()
    })
}
