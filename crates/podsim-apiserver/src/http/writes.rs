//! The verbs that write: their options in, their answers out.

use http::header;
use serde_json::{Value, json};

use super::{Request, Response, answer, body::Parsed, header_text, query::check_options};
use crate::{
    ApiError, DeleteOptions, FieldError, Object,
    json::Json,
    schema::Schema,
    write::{Deleted, FieldValidation, Operation, Target, Updated, WriteOptions},
};

const LONGEST_MANAGER: usize = 128;

impl Request<'_> {
    pub(super) fn create(&self) -> Result<Response, ApiError> {
        let options = self.write_options("CreateOptions", Vec::new())?;
        let (options, object) = options.with(self.object()?);
        if self.target.subresource.is_some() {
            let success = json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "code": 201});
            let act = |operation: &mut Operation<'_>| operation.act(&self.target, object);
            return Ok(
                self.write(&options, act, |()| Ok(self.with_json(201, success.to_string().into())))
            );
        }
        Ok(self.write(
            &options,
            |operation| operation.create(&self.target, object),
            |object| self.with_object(201, &object),
        ))
    }

    pub(super) fn update(&self) -> Result<Response, ApiError> {
        let (options, object) =
            self.write_options("UpdateOptions", Vec::new())?.with(self.object()?);
        Ok(self.write(
            &options,
            |operation| operation.replace(&self.target, object),
            |updated| self.with_updated(&updated),
        ))
    }

    pub(super) fn patch(&self) -> Result<Response, ApiError> {
        let patch = self.patch_body()?;
        let mut errors = Vec::new();
        if self.is_apply() && self.query.text("fieldManager").is_empty() {
            errors.push(FieldError::required("fieldManager", "is required for apply patch"));
        } else if !self.is_apply() && self.query.get("force").is_some() {
            errors.push(FieldError::forbidden("force", "may not be specified for non-apply patch"));
        }
        let (options, patch) = self.write_options("PatchOptions", errors)?.with(patch);
        Ok(self.write(
            &options,
            |operation| operation.patch(&self.target, patch),
            |updated| self.with_updated(&updated),
        ))
    }

    pub(super) fn delete(&self) -> Result<Response, ApiError> {
        let (options, deletion) = self.delete_options()?;
        let answer = |Deleted { object, is_gone }| {
            if is_gone && !self.target.resource.strategy.rules().returns_deleted_object {
                Ok(self.with_json(200, self.gone(&object).to_string().into()))
            } else {
                self.with_object(200, &object)
            }
        };
        Ok(self.write(&options, |operation| operation.delete(&self.target, &deletion), answer))
    }

    pub(super) fn delete_collection(&self) -> Result<Response, ApiError> {
        let selection = self.selection()?;
        let limit = self.query.limit()?.unwrap_or(usize::MAX);
        let (options, deletion) = self.delete_options()?;
        let delete_all = |operation: &mut Operation<'_>| {
            let revision = operation.state.store.revision();
            let objects = operation.list(&self.target.resource.stored_as, selection.namespace());
            let objects: Vec<_> =
                objects.filter(|object| selection.matches(object)).take(limit).cloned().collect();
            for object in &objects {
                operation.delete(
                    &Target { name: &object.meta.name, ..self.target.clone() },
                    &deletion,
                )?;
            }
            Ok((revision, objects))
        };
        Ok(self.write(&options, delete_all, |(revision, objects)| {
            let metadata = json!({"resourceVersion": revision.to_string()});
            Ok(self.with_json(
                200,
                self.presenter()?.list(&objects, metadata, self.server.clock().now()),
            ))
        }))
    }

    /// Warnings go out with a refusal too.
    fn write<T>(
        &self,
        options: &WriteOptions,
        write: impl FnOnce(&mut Operation<'_>) -> Result<T, ApiError>,
        answer: impl FnOnce(T) -> Result<Response, ApiError>,
    ) -> Response {
        let (result, warnings) = self.server.write(options, write);
        answer::with_warnings(
            result.and_then(answer).unwrap_or_else(ApiError::into_response),
            &warnings,
        )
    }

    fn with_updated(&self, updated: &Updated) -> Result<Response, ApiError> {
        self.with_object(if updated.created { 201 } else { 200 }, &updated.object)
    }

    fn gone(&self, object: &Object) -> Value {
        let id = &self.target.resource.id;
        let mut details =
            json!({"name": object.meta.name, "kind": id.plural(), "uid": object.meta.uid});
        details.set("group", Some(id.group()).filter(|group| !group.is_empty()));
        json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Success", "details": details})
    }

    fn write_options(
        &self,
        kind: &str,
        mut errors: Vec<FieldError>,
    ) -> Result<WriteOptions, ApiError> {
        let given = self.query.text("fieldManager");
        if given.len() > LONGEST_MANAGER {
            errors.push(FieldError::too_long("fieldManager", LONGEST_MANAGER));
        }
        for (index, c) in given.char_indices().filter(|(_, c)| c.is_control()) {
            let detail = format!("invalid character U+{:04X} (at position {index})", u32::from(c));
            errors.push(FieldError::invalid("fieldManager", given, detail));
        }
        let dry_run = read_dry_run(&self.query.all("dryRun").collect::<Vec<_>>(), &mut errors);
        let field_validation = match self.query.text("fieldValidation") {
            "Ignore" => FieldValidation::Ignore,
            "Strict" => FieldValidation::Strict,
            "" | "Warn" => FieldValidation::Warn,
            other => {
                errors.push(FieldError::unsupported(
                    "fieldValidation",
                    other,
                    &["", "Ignore", "Strict", "Warn"],
                ));
                FieldValidation::Warn
            }
        };
        check_options(kind, errors)?;
        let program = header_text(&self.parts.headers, header::USER_AGENT)
            .split('/')
            .next()
            .unwrap_or_default();
        let manager =
            [given, program].into_iter().find(|name| !name.is_empty()).unwrap_or("unknown");
        let manager = manager[..manager.floor_char_boundary(LONGEST_MANAGER)].to_owned();
        Ok(WriteOptions { manager, dry_run, field_validation, flaws: Default::default() })
    }

    /// A body, if there is one, holds all the options; the query is then not read.
    fn delete_options(&self) -> Result<(WriteOptions, DeleteOptions), ApiError> {
        let options = if self.body.is_empty() {
            json!({
                "gracePeriodSeconds": self.query.int("gracePeriodSeconds")?,
                "propagationPolicy": self.query.get("propagationPolicy"),
                "orphanDependents": self.query.optional_flag("orphanDependents"),
                "dryRun": self.query.all("dryRun").collect::<Vec<_>>(),
            })
        } else {
            let mut options = self.object()?.content;
            if let Some(schema) = Schema::builtin("", "v1", "DeleteOptions") {
                schema.decode(&mut options).map_err(ApiError::bad_request)?;
            }
            options
        };
        let deletion = DeleteOptions::read(&options)?;
        let mut errors = Vec::new();
        let dry_run = read_dry_run(
            &options["dryRun"].items().iter().map(Json::text).collect::<Vec<_>>(),
            &mut errors,
        );
        check_options("DeleteOptions", errors)?;
        Ok((WriteOptions { dry_run, ..WriteOptions::default() }, deletion))
    }
}

impl WriteOptions {
    fn with<T>(self, Parsed { content, flaws }: Parsed<T>) -> (Self, T) {
        (Self { flaws, ..self }, content)
    }
}

fn read_dry_run(values: &[&str], errors: &mut Vec<FieldError>) -> bool {
    if values.iter().any(|value| *value != "All") {
        errors.push(FieldError::unsupported("dryRun", values, &["All"]));
    }
    !values.is_empty()
}
