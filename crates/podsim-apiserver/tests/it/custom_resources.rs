//! Definitions and their objects.

use serde_json::{Value, json};

use crate::support::{DEFINITIONS, Server, names};

const WIDGETS: &str = "/apis/example.com/v1/namespaces/default/widgets";

fn version(name: &str, fields: &Value) -> Value {
    let schema =
        json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
    json!({"name": name, "served": true, "storage": name == "v1", "schema": {"openAPIV3Schema": schema}})
}

fn definition(plural: &str, versions: &[Value]) -> Value {
    json!({
        "metadata": {"name": format!("{plural}.example.com")},
        "spec": {"group": "example.com", "scope": "Namespaced", "names": {"plural": plural, "kind": "Widget"}, "versions": versions},
    })
}

fn widget(spec: Value) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "spec": spec})
}

async fn server_with(fields: Value) -> Server {
    let server = Server::start();
    server.post(DEFINITIONS, definition("widgets", &[version("v1", &fields)])).await.ok();
    server
}

#[tokio::test(start_paused = true)]
async fn unknown_fields_are_pruned_and_defaults_filled_in() {
    let server = server_with(json!({
        "size": {"type": "integer", "default": 3},
        "note": {"type": "string", "nullable": true},
        "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
    }))
    .await;
    let answer = server
        .post(WIDGETS, widget(json!({"size": null, "note": null, "free": {"a": 1}, "sise": 4})))
        .await;
    assert_eq!(answer.warnings, [r#"299 - "unknown field \"spec.sise\"""#]);
    assert_eq!(answer.ok()["spec"], json!({"size": 3, "note": null, "free": {"a": 1}}));
}

#[tokio::test(start_paused = true)]
async fn each_keyword_refuses_in_the_real_servers_words() {
    let cases = [
        (
            json!({"type": "string", "pattern": "^a"}),
            json!("b"),
            r#"Invalid value: "b": spec.x in body should match '^a'"#,
        ),
        (
            json!({"type": "integer", "maximum": 5, "exclusiveMaximum": true}),
            json!(5),
            "should be less than 5",
        ),
        (
            json!({"type": "string", "format": "date-time"}),
            json!("noon"),
            r#"must be of type date-time: "noon""#,
        ),
        (
            json!({"x-kubernetes-int-or-string": true}),
            json!(true),
            r#"must be of type integer,string: "boolean""#,
        ),
        (
            json!({"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set"}),
            json!(["a", "a"]),
            r#"spec.x[1]: Duplicate value: "a""#,
        ),
        (
            json!({"type": "integer", "not": {"enum": [3]}}),
            json!(3),
            "must not validate the schema (not)",
        ),
        (
            json!({"type": "integer", "x-kubernetes-validations": [{"rule": "self < 5"}]}),
            json!(5),
            "failed rule: self < 5",
        ),
    ];
    for (schema, value, ending) in cases {
        let server = server_with(json!({"x": schema})).await;
        let message = server.post(WIDGETS, widget(json!({"x": value}))).await.refused(422);
        assert!(message.ends_with(ending), "{message}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_transition_rule_pairs_list_items_by_their_key() {
    let item = json!({"type": "object", "required": ["name"], "properties": {
        "name": {"type": "string"},
        "size": {"type": "integer", "x-kubernetes-validations": [{"rule": "self >= oldSelf", "message": "cannot shrink"}]},
    }});
    let disks = json!({"type": "array", "items": item, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]});
    let server = server_with(json!({"disks": disks})).await;
    let (large, small) = (json!({"name": "large", "size": 9}), json!({"name": "small", "size": 1}));
    server.post(WIDGETS, widget(json!({"disks": [large, small]}))).await.ok();
    let set = async |disks| {
        server.merge(&format!("{WIDGETS}/a"), json!({"spec": {"disks": disks}})).await
    };
    set(json!([small, large])).await.ok();
    assert!(
        set(json!([{"name": "large", "size": 8}])).await.refused(422).ends_with("cannot shrink")
    );
}

#[tokio::test(start_paused = true)]
async fn a_changed_schema_defaults_old_objects_and_excuses_what_they_keep() {
    let server = server_with(json!({"size": {"type": "integer"}})).await;
    server.post(WIDGETS, widget(json!({"size": 1}))).await.ok();
    let watch = server.watch(&format!("{WIDGETS}?watch=true&timeoutSeconds=999999")).await;
    let fields = json!({"size": {"type": "integer", "minimum": 5}, "color": {"type": "string", "default": "red"}});
    server
        .merge(
            &format!("{DEFINITIONS}/widgets.example.com"),
            definition("widgets", &[version("v1", &fields)]),
        )
        .await
        .ok();
    let ended = tokio::time::timeout(std::time::Duration::from_secs(1), watch.rest()).await;
    assert!(ended.is_ok(), "a watch ends with its definition");

    let path = format!("{WIDGETS}/a");
    assert_eq!(server.get(&path).await.ok()["spec"], json!({"size": 1, "color": "red"}));
    server.merge(&path, json!({"spec": {"color": "blue"}})).await.ok();
    server.merge(&path, json!({"spec": {"size": 2}})).await.refused(422);
}

#[tokio::test(start_paused = true)]
async fn all_versions_show_the_same_objects() {
    let server = Server::start();
    let fields = json!({"size": {"type": "integer"}});
    let mut beta = version("v2beta1", &fields);
    beta["deprecated"] = true.into();
    server
        .post(
            DEFINITIONS,
            definition("widgets", &[version("v1", &fields), beta, version("v2", &fields)]),
        )
        .await
        .ok();
    server.post(WIDGETS, widget(json!({"size": 1}))).await.ok();

    let answer = server.get(&WIDGETS.replace("v1", "v2beta1")).await;
    assert_eq!(
        answer.warnings,
        [r#"299 - "example.com/v2beta1 Widget is deprecated; use example.com/v2 Widget""#]
    );
    assert_eq!(answer.ok()["items"][0]["apiVersion"], "example.com/v2beta1");
    assert_eq!(server.get("/apis/example.com").await.ok()["preferredVersion"]["version"], "v2");
}

#[tokio::test(start_paused = true)]
async fn a_deleted_definition_waits_for_its_objects_and_then_frees_its_names() {
    let server = server_with(json!({})).await;
    server.post(DEFINITIONS, definition("others", &[version("v1", &json!({}))])).await.ok();
    let others = WIDGETS.replace("widgets", "others");
    assert_eq!(server.get(&others).await.code, 404, "its kind is taken");
    let mut held = widget(json!({}));
    held["metadata"]["finalizers"] = json!(["example.com/hold"]);
    server.post(WIDGETS, held).await.ok();

    server.delete(&format!("{DEFINITIONS}/widgets.example.com")).await.ok();
    server.post(WIDGETS, widget(json!({}))).await.refused(403);
    server.merge(&format!("{WIDGETS}/a"), json!({"metadata": {"finalizers": null}})).await.ok();
    assert_eq!(names(&server.get(DEFINITIONS).await.ok()), ["others.example.com"]);
    assert_eq!(server.get(WIDGETS).await.code, 404);
    server.get(&others).await.ok();
}

#[tokio::test(start_paused = true)]
async fn a_wrong_schema_is_refused_with_its_path() {
    let rule =
        |rule: String| json!({"type": "integer", "x-kubernetes-validations": [{"rule": rule}]});
    let cases = [
        (json!({}), "properties[x].type: Required value"),
        (json!({"type": "integer", "default": "one"}), "properties[x].default: Invalid value"),
        (rule("self >".into()), "compilation failed"),
        (rule("(".repeat(1900)), "compilation failed"),
        (rule("!".repeat(100_000)), "compilation failed"),
    ];
    for (schema, part) in cases {
        let refusal = Server::start()
            .post(DEFINITIONS, definition("widgets", &[version("v1", &json!({"x": schema}))]))
            .await;
        let message = refusal.refused(422);
        assert!(message.contains(part), "{message}");
    }
}

#[tokio::test(start_paused = true)]
async fn rules_see_values_as_kubernetes_types_them() {
    let properties = json!({
        "share": {"type": "number"}, "namespace": {"type": "string"}, "note": {"type": "string", "nullable": true},
    });
    let rule = "self.share + 0.5 > 1.0 && self.namespace == 'shop' && !has(self.note)";
    let schema = json!({"type": "object", "properties": properties, "x-kubernetes-validations": [{"rule": rule}]});
    let server = server_with(json!({"x": schema})).await;
    let with_share =
        |share: i64| widget(json!({"x": {"share": share, "namespace": "shop", "note": null}}));
    assert!(server.post(WIDGETS, with_share(0)).await.refused(422).ends_with(rule));
    server.post(WIDGETS, with_share(2)).await.ok();
}

#[tokio::test(start_paused = true)]
async fn a_rule_that_cannot_run_is_warned_of_and_one_without_end_is_cut_short() {
    let rules =
        ["self[?0].orValue(0) > 5", "self.all(a, self.all(b, self.all(c, a + b + c >= 0)))"]
            .map(|rule| json!({"rule": rule}));
    let fields = json!({"x": {"type": "array", "items": {"type": "integer"}, "x-kubernetes-validations": rules}});
    let server = Server::start();
    let answer = server.post(DEFINITIONS, definition("widgets", &[version("v1", &fields)])).await;
    assert!(
        matches!(&answer.warnings[..], [only] if only.contains("does not check it")),
        "{answer:?}"
    );
    assert!(
        server
            .post(WIDGETS, widget(json!({"x": vec![1; 1000]})))
            .await
            .refused(422)
            .contains("cost budget")
    );
    server.post(WIDGETS, widget(json!({"x": [1, 2]}))).await.ok();
}

#[tokio::test(start_paused = true)]
async fn an_object_cannot_grow_past_what_etcd_holds() {
    let server = server_with(json!({"a": {"type": "string"}, "b": {"type": "string"}})).await;
    let text = "x".repeat(1 << 20);
    server.post(WIDGETS, widget(json!({"a": text}))).await.ok();
    let grown = server.merge(&format!("{WIDGETS}/a"), json!({"spec": {"b": text}})).await;
    assert_eq!(grown.refused(500), "etcdserver: request is too large");
}

#[tokio::test(start_paused = true)]
async fn a_terminating_kind_is_offered_only_for_reading_and_deleting() {
    let server = server_with(json!({})).await;
    let mut held = widget(json!({}));
    held["metadata"]["finalizers"] = json!(["example.com/hold"]);
    server.post(WIDGETS, held).await.ok();
    server.delete(&format!("{DEFINITIONS}/widgets.example.com")).await.ok();
    tokio::time::sleep(std::time::Duration::from_secs(10)).await;
    let verbs = server.get("/apis/example.com/v1").await.ok()["resources"][0]["verbs"].take();
    assert_eq!(verbs, json!(["delete", "deletecollection", "get", "list", "watch"]));
    server.merge(&format!("{WIDGETS}/a"), json!({"metadata": {"finalizers": null}})).await.ok();
}
