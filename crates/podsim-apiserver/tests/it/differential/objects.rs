//! Objects and patches, drawn from so few names and values that requests often meet.

use proptest::{prelude::*, sample};
use serde_json::{Map, Value, json};

pub type Values = BoxedStrategy<Value>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    ConfigMap,
    Pod,
    Deployment,
    Widget,
}

/// What a drawn object is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// It has all that its kind requires.
    Whole,
    /// It has any few fields.
    Partial,
    /// It may have nulls too.
    Merge,
    /// It may have nulls and directives too.
    Strategic,
}

pub const GROUP: &str = "differential.podsim.dev";

pub fn widget_definition() -> Value {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let keyed = |key: &str| {
        json!({
            "type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [key],
            "items": {"type": "object", "required": [key], "properties": {key: text, "value": text}},
        })
    };
    let spec = json!({
        "replicas": {"type": "integer", "minimum": 0},
        "colour": {"type": "string", "default": "red"},
        "parts": keyed("name"),
        "tags": {"type": "array", "items": text, "x-kubernetes-list-type": "set"},
        "args": {"type": "array", "items": text},
        "notes": {"type": "object", "additionalProperties": text},
        "sealed": {"type": "object", "additionalProperties": text, "x-kubernetes-map-type": "atomic"},
        "free": {"x-kubernetes-preserve-unknown-fields": true},
    });
    let properties = json!({
        "spec": {"type": "object", "properties": spec},
        "status": {"type": "object", "properties": {"replicas": number, "conditions": keyed("type")}},
    });
    let scale =
        json!({"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("widgets.{GROUP}")},
        "spec": {
            "group": GROUP, "scope": "Namespaced", "names": {"plural": "widgets", "kind": "Widget"},
            "versions": [{
                "name": "v1", "served": true, "storage": true, "subresources": {"status": {}, "scale": scale},
                "schema": {"openAPIV3Schema": {"type": "object", "properties": properties}},
            }],
        },
    })
}

pub fn one_of(choices: Value) -> Values {
    sample::select(choices.as_array().unwrap().clone()).boxed()
}

fn some_of(choices: Value) -> Values {
    let choices = choices.as_array().unwrap().clone();
    let most = choices.len();
    sample::subsequence(choices, 0..=most).prop_shuffle().prop_map(Value::from).boxed()
}

/// The chance of a field that a whole object must have.
const NEEDED: f64 = 1.0;

impl Style {
    /// An object that has each field with the given chance.
    fn object(self, fields: Vec<(&'static str, f64, Values)>) -> Values {
        let field = |(key, chance, values): (&'static str, f64, Values)| {
            let values = match self {
                Self::Merge | Self::Strategic => {
                    prop_oneof![7 => values, 1 => Just(Value::Null)].boxed()
                }
                _ => values,
            };
            let values = match (chance == NEEDED, self) {
                (true, Self::Whole) => values.prop_map(Some).boxed(),
                _ => prop::option::weighted(chance.min(0.7), values).boxed(),
            };
            values.prop_map(move |value| Some((key.to_owned(), value?)))
        };
        let directive = ("$patch", 0.03, one_of(json!(["replace", "delete"])));
        let fields = fields.into_iter().chain((self == Self::Strategic).then_some(directive));
        let fields: Vec<_> = fields.map(field).collect();
        fields.prop_map(|fields| fields.into_iter().flatten().collect::<Map<_, _>>().into()).boxed()
    }

    fn text_map(self) -> Values {
        self.object(["x", "y", "z"].map(|key| (key, 0.4, one_of(json!(["1", "2"])))).into())
    }

    /// A list whose items differ in `key`, where `names` do.
    fn keyed(
        self,
        key: &'static str,
        names: Value,
        fields: Vec<(&'static str, f64, Values)>,
    ) -> Values {
        let count = names.as_array().unwrap().len();
        let deleted = prop::bool::weighted(if self == Self::Strategic { 0.2 } else { 0.0 });
        let items = prop::collection::vec((self.object(fields), deleted), count);
        let names =
            sample::subsequence(names.as_array().unwrap().clone(), 1..=count).prop_shuffle();
        let name = move |(name, (item, is_deleted))| {
            let mut item = if is_deleted { json!({"$patch": "delete"}) } else { item };
            item[key] = name;
            item
        };
        (names, items)
            .prop_map(move |(names, items)| names.into_iter().zip(items).map(name).collect())
            .boxed()
    }

    /// Fields that only a strategic merge patch has.
    fn directives(
        self,
        fields: Vec<(&'static str, f64, Values)>,
    ) -> Vec<(&'static str, f64, Values)> {
        if self == Self::Strategic { fields } else { Vec::new() }
    }

    fn metadata(self) -> Values {
        let finalizers = || some_of(json!(["example.com/f", "example.com/g", "example.com/h"]));
        let owner =
            |uid| json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": uid});
        let fields = vec![
            ("labels", 0.5, self.text_map()),
            ("annotations", 0.2, self.text_map()),
            ("finalizers", 0.25, finalizers()),
            ("ownerReferences", 0.1, some_of(json!([owner("u"), owner("v")]))),
        ];
        // The real server takes a list and its deletions in no fixed order, so they name different items.
        let directives = self.directives(vec![
            (
                "$deleteFromPrimitiveList/finalizers",
                0.1,
                some_of(json!(["orphan", "foregroundDeletion"])),
            ),
            ("$setElementOrder/finalizers", 0.1, finalizers()),
        ]);
        self.object([fields, directives].concat())
    }

    fn container(self) -> Vec<(&'static str, f64, Values)> {
        let env = self.keyed(
            "name",
            json!(["X", "Y", "Z"]),
            vec![("value", 0.7, one_of(json!(["1", "2"])))],
        );
        // Ports sort alike as text and as numbers, or a real server would now and then rewrite their owners.
        let ports = self.keyed(
            "containerPort",
            json!([80, 81]),
            vec![("protocol", 0.3, one_of(json!(["TCP", "UDP"])))],
        );
        let limits = self.object(vec![("cpu", 0.7, one_of(json!(["1000m", 1, "0.5"])))]);
        vec![
            ("image", NEEDED, one_of(json!(["app:1", "app:2"]))),
            ("args", 0.15, some_of(json!(["-a", "-b"]))),
            ("env", 0.3, env),
            ("ports", 0.15, ports),
            ("resources", 0.15, self.object(vec![("limits", 0.7, limits)])),
        ]
    }

    fn pod_spec(self, kind: Kind) -> Values {
        // Little of a pod can change, so its requests would nearly all be refused if they varied as much.
        let containers = match kind {
            Kind::Pod => prop_oneof![
                4 => self.keyed("name", json!(["a"]), self.container().drain(..1).collect()),
                1 => self.keyed("name", json!(["a", "b"]), self.container()),
            ]
            .boxed(),
            _ => self.keyed("name", json!(["a", "b", "c"]), self.container()),
        };
        let own = match kind {
            Kind::Pod => vec![
                ("nodeName", 0.4, one_of(json!(["n"]))),
                ("activeDeadlineSeconds", 0.1, one_of(json!([50, 90]))),
            ],
            _ => vec![("nodeSelector", 0.2, self.text_map())],
        };
        let order = some_of(json!([{"name": "a"}, {"name": "b"}, {"name": "c"}]));
        let directives = self.directives(vec![("$setElementOrder/containers", 0.25, order)]);
        self.object([vec![("containers", NEEDED, containers)], own, directives].concat())
    }

    fn deployment_spec(self) -> Values {
        let labels = json!({"app": "web"});
        let template = self.object(vec![
            ("metadata", NEEDED, one_of(json!([{"labels": labels}]))),
            ("spec", NEEDED, self.pod_spec(Kind::Deployment)),
        ]);
        let mut strategies =
            vec![json!({"type": "Recreate"}), json!({"rollingUpdate": {"maxSurge": 1}})];
        strategies.extend(
            (self == Self::Strategic).then(|| json!({"$retainKeys": ["type"], "type": "Recreate"})),
        );
        self.object(vec![
            ("replicas", 0.5, one_of(json!([0, 1, 2]))),
            ("paused", 0.1, one_of(json!([true, false]))),
            ("strategy", 0.15, one_of(strategies.into())),
            ("selector", NEEDED, one_of(json!([{"matchLabels": labels}]))),
            ("template", NEEDED, template),
        ])
    }

    fn widget_spec(self) -> Values {
        let free =
            one_of(json!([1, "x", [1], {}, {"a": 1}, {"a": {"b": 2}}, {"a": {"c": [3]}, "d": 4}]));
        self.object(vec![
            ("replicas", 0.5, one_of(json!([0, 1, 2]))),
            ("colour", 0.2, one_of(json!(["red", "blue"]))),
            (
                "parts",
                0.4,
                self.keyed(
                    "name",
                    json!(["a", "b", "c", "d"]),
                    vec![("value", 0.5, one_of(json!(["1", "2"])))],
                ),
            ),
            ("tags", 0.3, some_of(json!(["a", "b", "c", "d"]))),
            ("args", 0.2, some_of(json!(["-a", "-b"]))),
            ("notes", 0.3, self.text_map()),
            ("sealed", 0.2, self.text_map()),
            ("free", 0.3, free),
        ])
    }

    fn status(self, kind: Kind) -> Values {
        let condition = |field| {
            self.keyed(
                "type",
                json!(["Ready", "Other"]),
                vec![(field, NEEDED, one_of(json!(["True", "False"])))],
            )
        };
        let replicas = ("replicas", 0.5, one_of(json!([0, 1, 2])));
        self.object(match kind {
            Kind::Pod => vec![
                ("phase", 0.5, one_of(json!(["Running", "Failed"]))),
                ("conditions", 0.5, condition("status")),
            ],
            Kind::Widget => vec![replicas, ("conditions", 0.5, condition("value"))],
            _ => vec![replicas, ("conditions", 0.5, condition("status"))],
        })
    }

    /// An object with no name and no type. It is likely to have a status if `is_status`.
    pub fn of(self, kind: Kind, is_status: bool) -> Values {
        let spec_chance = if is_status && self != Self::Whole { 0.15 } else { NEEDED };
        let status = ("status", if is_status { NEEDED } else { 0.1 }, self.status(kind));
        let mut fields = match kind {
            Kind::ConfigMap => vec![
                ("data", 0.7, self.text_map()),
                ("immutable", 0.03, one_of(json!([true, false]))),
            ],
            Kind::Pod => vec![("spec", spec_chance, self.pod_spec(kind)), status],
            Kind::Deployment => vec![("spec", spec_chance, self.deployment_spec()), status],
            Kind::Widget => vec![("spec", spec_chance, self.widget_spec()), status],
        };
        fields.extend([("metadata", 0.6, self.metadata()), ("unknown", 0.02, one_of(json!([1])))]);
        self.object(fields)
    }
}
