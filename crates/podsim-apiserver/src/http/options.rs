//! The options of each verb, from the query or the body.

use std::time::Duration;

use http::header;
use serde_json::{Value, json};

use super::{Request, query::check_options};
use crate::{
    ApiError, DeleteOptions, ExecOptions, FieldError, FieldTest, FieldValidation, ListOptions,
    LogOptions, Op, WriteOp, WriteOptions, schema::Schema, validation::Field,
    write::read_delete_options,
};

const LONGEST_MANAGER: usize = 128;
const LONGEST_TIMEOUT_SECONDS: i64 = 365 * 24 * 60 * 60;
const MATCH: &str = "resourceVersionMatch";

impl Request<'_> {
    /// The options that say which objects are meant.
    pub(super) fn selectors(&self) -> Result<ListOptions, ApiError> {
        Ok(ListOptions {
            labels: self.query.text("labelSelector").parse().map_err(ApiError::bad_request)?,
            fields: parse_fields(self.query.text("fieldSelector"))?,
            limit: self.query.limit()?,
            ..ListOptions::default()
        })
    }

    pub(super) fn list_options(&self) -> Result<ListOptions, ApiError> {
        let (selectors, resource_version) = (self.selectors()?, self.query.resource_version()?);
        check_options("ListOptions", |root| self.check_list(root))?;
        let given = |key| self.query.get(key).filter(|text| !text.is_empty());
        Ok(ListOptions {
            resource_version,
            is_exact: given(MATCH).map(|matching| matching == "Exact"),
            continue_token: given("continue").map(str::to_owned),
            ..selectors
        })
    }

    fn check_list(&self, root: Field) {
        let (version, matching) = (self.query.text("resourceVersion"), self.query.text(MATCH));
        let field = root.get(MATCH);
        if !matching.is_empty() {
            if version.is_empty() {
                field.forbidden(
                    "resourceVersionMatch is forbidden unless resourceVersion is provided",
                );
            }
            if !self.query.text("continue").is_empty() {
                field.forbidden("resourceVersionMatch is forbidden when continue is provided");
            }
            field.holding(&matching.into()).one_of(&["Exact", "NotOlderThan", ""]);
            if matching == "Exact" && version == "0" {
                field.forbidden(
                    r#"resourceVersionMatch "exact" is forbidden for resourceVersion "0""#,
                );
            }
        }
        if self.query.get("sendInitialEvents").is_some() {
            root.get("sendInitialEvents").forbidden("sendInitialEvents is forbidden for list");
        }
    }

    pub(super) fn watch_options(&self) -> Result<ListOptions, ApiError> {
        let (selectors, resource_version) = (self.selectors()?, self.query.resource_version()?);
        let seconds = self.query.int("timeoutSeconds")?.filter(|seconds| *seconds > 0);
        let sends_initial_events = self.query.optional_flag("sendInitialEvents");
        check_options("ListOptions", |root| self.check_watch(root))?;
        Ok(ListOptions {
            resource_version,
            timeout: seconds
                .map(|it| Duration::from_secs(it.min(LONGEST_TIMEOUT_SECONDS).unsigned_abs())),
            allows_bookmarks: self.query.flag("allowWatchBookmarks"),
            sends_initial_events,
            ..selectors
        })
    }

    fn check_watch(&self, root: Field) {
        let (field, matching) = (root.get(MATCH), self.query.text(MATCH));
        let mentions_initial_events = self.query.get("sendInitialEvents").is_some();
        if mentions_initial_events && matching != "NotOlderThan" {
            field.forbidden(
                "sendInitialEvents requires setting resourceVersionMatch to NotOlderThan",
            );
        }
        if !matching.is_empty() {
            if !mentions_initial_events {
                let detail = "resourceVersionMatch is forbidden for watch unless sendInitialEvents is provided";
                field.forbidden(detail);
            }
            field.holding(&matching.into()).one_of(&["NotOlderThan"]);
        }
    }

    pub(super) fn log_options(&self) -> Result<LogOptions, ApiError> {
        let at_least = |key: &str, least: i64| match self.query.int(key)? {
            Some(number) if number < least => {
                let bound = if least == 0 { "or equal to 0" } else { "0" };
                let fault =
                    FieldError::invalid(key, number, format!("must be greater than {bound}"));
                Err(ApiError::invalid("", "PodLogOptions", &self.target.name, vec![fault]))
            }
            number => Ok(number),
        };
        let since_time = self.query.get("sinceTime").map(str::parse).transpose();
        let count = |number: Option<i64>| number.and_then(|number| usize::try_from(number).ok());
        Ok(LogOptions {
            container: self.query.text("container").to_owned(),
            previous: self.query.flag("previous"),
            follow: self.query.flag("follow"),
            timestamps: self.query.flag("timestamps"),
            since_time: since_time.map_err(ApiError::bad_request)?,
            since_seconds: at_least("sinceSeconds", 1)?,
            tail_lines: count(at_least("tailLines", 0)?),
            limit_bytes: count(at_least("limitBytes", 1)?),
        })
    }

    pub(super) fn exec_options(&self) -> ExecOptions {
        ExecOptions {
            container: self.query.text("container").to_owned(),
            command: self.query.all("command").map(str::to_owned).collect(),
            stdin: self.query.flag("stdin"),
            stdout: self.query.flag("stdout"),
            stderr: self.query.flag("stderr"),
            tty: self.query.flag("tty"),
        }
    }

    /// A create or an update, whose options are of this `kind`.
    pub(super) fn whole_write(&self, kind: &str, op: fn(Value) -> WriteOp) -> Result<Op, ApiError> {
        let options = self.write_options(kind, |_| {})?;
        let (content, flaws) = self.object()?;
        Ok(Op::Write(op(content), WriteOptions { flaws, ..options }))
    }

    pub(super) fn patch(&self) -> Result<Op, ApiError> {
        let (content, flaws) = self.patch_body()?;
        let options = self.write_options("PatchOptions", |root| {
            if self.is_apply() && self.query.text("fieldManager").is_empty() {
                root.get("fieldManager").required("is required for apply patch");
            } else if !self.is_apply() && self.query.get("force").is_some() {
                root.get("force").forbidden("may not be specified for non-apply patch");
            }
        })?;
        Ok(Op::Write(WriteOp::Patch(content), WriteOptions { flaws, ..options }))
    }

    /// `own_rules` are those of the verb, beside the ones that every write has.
    fn write_options(
        &self,
        kind: &str,
        own_rules: impl FnOnce(Field),
    ) -> Result<WriteOptions, ApiError> {
        let (given, validation) =
            (self.query.text("fieldManager"), self.query.text("fieldValidation"));
        let stages: Vec<_> = self.query.all("dryRun").collect();
        check_options(kind, |root| {
            own_rules(root);
            let manager = root.get("fieldManager");
            if given.len() > LONGEST_MANAGER {
                manager.too_long(LONGEST_MANAGER);
            }
            for (index, c) in given.char_indices().filter(|(_, c)| c.is_control()) {
                let code = u32::from(c);
                let detail = format!("invalid character U+{code:04X} (at position {index})");
                manager.invalid_value(given, detail);
            }
            if stages.iter().any(|stage| *stage != "All") {
                root.report(FieldError::unsupported("dryRun", &stages, &["All"]));
            }
            root.get("fieldValidation")
                .holding(&validation.into())
                .one_of(&["", "Ignore", "Strict", "Warn"]);
        })?;
        let field_validation = match validation {
            "Ignore" => FieldValidation::Ignore,
            "Strict" => FieldValidation::Strict,
            _ => FieldValidation::Warn,
        };
        let dry_run = !stages.is_empty();
        let program = self.header(header::USER_AGENT).split('/').next().unwrap_or_default();
        let manager =
            [given, program].into_iter().find(|name| !name.is_empty()).unwrap_or("unknown");
        let manager = manager[..manager.floor_char_boundary(LONGEST_MANAGER)].into();
        Ok(WriteOptions { manager, dry_run, field_validation, flaws: Default::default() })
    }

    /// A body, if there is one, holds all the options; the query is then not read.
    pub(super) fn delete(&self, op: impl FnOnce(DeleteOptions) -> WriteOp) -> Result<Op, ApiError> {
        let options = if self.http.body().is_empty() {
            json!({
                "gracePeriodSeconds": self.query.int("gracePeriodSeconds")?,
                "propagationPolicy": self.query.get("propagationPolicy"),
                "orphanDependents": self.query.optional_flag("orphanDependents"),
                "dryRun": self.query.all("dryRun").collect::<Vec<_>>(),
            })
        } else {
            let mut options = self.object()?.0;
            if let Some(schema) = Schema::builtin(self.version, "v1", "DeleteOptions") {
                schema.decode(&mut options).map_err(ApiError::bad_request)?;
            }
            options
        };
        let (deletion, dry_run) = read_delete_options(&options)?;
        Ok(Op::Write(op(deletion), WriteOptions { dry_run, ..WriteOptions::default() }))
    }
}

fn parse_fields(selector: &str) -> Result<Vec<FieldTest>, ApiError> {
    let mut is_escaped = false;
    let terms = selector.split(|c| {
        let ends_term = c == ',' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        ends_term
    });
    let parse = |term: &str| {
        let (label, rest) = term.split_once('=').ok_or_else(|| {
            ApiError::bad_request(format!(
                "invalid selector: '{selector}'; can't understand '{term}'"
            ))
        })?;
        let (label, value, equals) = match label.strip_suffix('!') {
            Some(label) => (label, rest, false),
            None => (label, rest.strip_prefix('=').unwrap_or(rest), true),
        };
        Ok(FieldTest { label: label.to_owned(), value: unescape(value)?, equals })
    };
    terms.filter(|term| !term.is_empty()).map(parse).collect()
}

fn unescape(value: &str) -> Result<String, ApiError> {
    let (mut plain, mut chars) = (String::new(), value.chars());
    let refuse = |cause| Err(ApiError::bad_request(format!("invalid field selector: {cause}")));
    while let Some(c) = chars.next() {
        plain.push(match c {
            '\\' => match chars.next() {
                Some(escaped @ ('\\' | ',' | '=')) => escaped,
                other => {
                    return refuse(format!(
                        "invalid escape sequence: \\{}",
                        String::from_iter(other)
                    ));
                }
            },
            '=' => return refuse(format!("unescaped character in value: {}", u32::from(c))),
            other => other,
        });
    }
    Ok(plain)
}
