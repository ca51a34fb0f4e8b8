//! A schema's CEL rules. kube-cel evaluates one node's rules; pairing old and new values is done here.

use std::sync::{LazyLock, OnceLock};

use kube_cel::{CompiledSchema, ErrorKind, ValidationError, Validator, compile_schema};
use serde_json::{Value, json};

use super::dialect;
use super::shape::{Shape, Step, field_name};
use crate::{FieldError, json::Json};

const RULES: &str = "x-kubernetes-validations";
/// The parser recurses once for each operator or bracket, and a stack overflow cannot be caught.
const MOST_OPERATORS: usize = 2000;
const PARSER_STACK_BYTES: usize = 256 << 20;

/// The engine has no cost limit of its own, and a rule runs under the server's lock.
const MOST_ITERATIONS: usize = 1_000_000;

static VALIDATOR: LazyLock<Validator> = LazyLock::new(Validator::new);

/// The rules of one node.
pub(super) struct Rules {
    /// The node's schema, which types `self`, without the rules of the nodes below.
    schema: Value,
    /// How deeply the rules nest loops.
    loops: u32,
    compiled: OnceLock<Option<CompiledSchema>>,
}

impl Rules {
    pub fn of(schema: &Value) -> Option<Self> {
        let rules: Vec<_> =
            schema.get(RULES)?.items().iter().filter(|rule| dialect::can_run(rule)).collect();
        let loops = rules.iter().map(|rule| dialect::loop_depth(rule["rule"].text())).max()?;
        let mut schema = types_only(schema);
        schema.set(RULES, rules.into_iter().map(dialect::rule).collect::<Value>());
        Some(Self { schema, loops, compiled: OnceLock::new() })
    }

    fn is_too_costly(&self, value: &Value) -> bool {
        self.loops > 1
            && dialect::largest_collection(value).saturating_pow(self.loops) > MOST_ITERATIONS
    }

    fn failures(&self, value: &Value, old: Option<&Value>) -> Vec<ValidationError> {
        let typed = |value| dialect::value(value, &self.schema);
        let compiled = self.compiled.get_or_init(|| compile(&self.schema)).as_ref();
        let result = compiled.map(|compiled| {
            VALIDATOR.validate_compiled(compiled, &typed(value), old.map(typed).as_ref())
        });
        result.and_then(Result::err).map(|errors| errors.into_vec()).unwrap_or_default()
    }
}

/// Compiles on a stack of its own, where a panic of the parser also stays.
fn compile(schema: &Value) -> Option<CompiledSchema> {
    std::thread::scope(|scope| {
        let parser = std::thread::Builder::new().stack_size(PARSER_STACK_BYTES);
        parser.spawn_scoped(scope, || compile_schema(schema)).ok()?.join().ok()
    })
}

fn types_only(schema: &Value) -> Value {
    let keep = |(keyword, value): (&String, &Value)| {
        let value = match keyword.as_str() {
            "properties" => {
                value.entries().map(|(name, child)| (name.clone(), types_only(child))).collect()
            }
            "items" | "additionalProperties" if value.is_object() => types_only(value),
            RULES | "description" | "default" | "allOf" | "anyOf" | "oneOf" | "not" => return None,
            _ => value.clone(),
        };
        Some((keyword.clone(), value))
    };
    schema.entries().filter_map(keep).collect()
}

/// The index of each of a node's rules that does not parse, and why.
pub(in crate::crd) fn compile_errors(schema: &Value) -> Vec<(usize, String)> {
    let error = |rule: &Value| {
        let operators =
            |key: &str| rule[key].text().bytes().filter(u8::is_ascii_punctuation).count();
        if operators("rule").max(operators("messageExpression")) > MOST_OPERATORS {
            return Some(format!(
                "podsim reads at most {MOST_OPERATORS} operators and brackets in a rule"
            ));
        }
        match compile(&json!({RULES: [rule]})) {
            Some(compiled) => compiled.compilation_errors().first().map(ToString::to_string),
            None => Some("the rule cannot be parsed".to_owned()),
        }
    };
    schema[RULES]
        .items()
        .iter()
        .enumerate()
        .filter(|(_, rule)| dialect::can_run(rule))
        .filter_map(|(index, rule)| Some((index, error(rule)?)))
        .collect()
}

impl Shape {
    pub(super) fn has_rules(&self) -> bool {
        let mut children =
            self.properties.values().chain(self.additional.as_deref()).chain(self.items.as_deref());
        self.rules.is_some() || children.any(Self::has_rules)
    }

    /// Runs the rules at and below this node.
    pub(super) fn check_rules(
        &self,
        value: &Value,
        old: Option<&Value>,
        path: &str,
        errors: &mut Vec<FieldError>,
    ) {
        if value.is_null() {
            return;
        }
        let old = old.filter(|old| !old.is_null());
        if self.rules.as_ref().is_some_and(|rules| rules.is_too_costly(value)) {
            let detail = "validation failed due to running out of cost budget";
            return errors.push(FieldError::invalid(
                field_name(path),
                self.keywords["type"].text(),
                detail,
            ));
        }
        for failure in self.rules.iter().flat_map(|rules| rules.failures(value, old)) {
            // An unchanged value is excused, except from the rules that are about change.
            if old != Some(value) || failure.rule.contains("oldSelf") {
                errors.push(self.rule_error(&failure, path));
            }
        }
        for child in self.children(value, old) {
            let path = match child.step {
                Step::Key(key) => format!("{path}[{key}]"),
                step => step.below(path),
            };
            child.shape.check_rules(child.value, child.old, &path, errors);
        }
    }

    fn rule_error(&self, failure: &ValidationError, path: &str) -> FieldError {
        let (type_, message) = (self.keywords["type"].text(), &failure.message);
        if failure.kind != ErrorKind::ValidationFailure {
            let cause = message
                .trim_start_matches("rule evaluation error: ")
                .replace("No such key", "no such key");
            let mut rules = self.keywords[RULES].items().iter();
            let own_message = rules
                .find(|rule| rule["rule"] == failure.rule)
                .and_then(|rule| rule["message"].as_str());
            let detail =
                format!("{cause} evaluating rule: {}", own_message.unwrap_or(&failure.rule));
            return FieldError::invalid(field_name(path), type_, detail);
        }
        let path = format!("{path}{}", failure.field_path);
        let field = field_name(path.trim_start_matches('.'));
        match failure.reason.as_deref() {
            Some("FieldValueForbidden") => FieldError::forbidden(field, message),
            Some("FieldValueRequired") => FieldError::required(field, message),
            Some("FieldValueDuplicate") => FieldError::duplicate(field, type_),
            _ => FieldError::invalid(field, type_, message),
        }
    }
}
