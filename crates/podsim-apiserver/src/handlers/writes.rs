//! Hands a write to the write path, as often as others overtake it, and presents what was stored.

use std::pin::pin;

use serde_json::json;

use super::Handler;
use crate::{
    Answer, ApiError, DeleteOptions, ListOptions, WriteOp, WriteOptions,
    write::{Attempt, ServedTarget, Write},
};

impl Handler<'_> {
    pub(super) async fn write(
        &mut self,
        op: WriteOp,
        options: &WriteOptions,
    ) -> Result<Answer, ApiError> {
        let mut write = Write::new(self.server, self.caller, options, &self.target);
        let written = self.server.serially(pin!(self.until_stored(&mut write, op))).await;
        self.warnings = write.into_warnings();
        let returns_object = self.target.resource.strategy.rules().returns_deleted_object;
        Ok(match written? {
            Answer::Created(stored) => Answer::Created(self.present(stored).await?),
            Answer::Deleted(stored) if !returns_object => {
                Answer::Deleted(self.target.resource.object_of(&stored))
            }
            Answer::Object(stored) | Answer::Deleted(stored) if self.is_about_one_object() => {
                Answer::Object(self.present(stored).await?)
            }
            presented => presented,
        })
    }

    fn is_about_one_object(&self) -> bool {
        !self.target.name.is_empty()
    }

    async fn until_stored(&self, write: &mut Write<'_>, op: WriteOp) -> Result<Answer, ApiError> {
        let (target, mut attempts) = (&self.target, write.attempts());
        // The last attempt, which is the only one of most writes, needs no copy of the body.
        while !attempts.is_last() {
            let attempt = Box::pin(self.attempt(write, op.clone())).await;
            if let Some(result) = attempts.conclude(target, attempt) {
                return result;
            }
        }
        self.attempt(write, op).await.map_err(|error| error.refusal(target))
    }

    async fn attempt(&self, write: &mut Write<'_>, op: WriteOp) -> Attempt<Answer> {
        let target = &self.target;
        match op {
            WriteOp::Create(body) => write.post(target, body).await,
            WriteOp::Update(object) => write.replace(target, object).await,
            // The status is meant for the version that is stored now, so it does not start again.
            WriteOp::UpdateStatus(status) => {
                Ok(write.replace_status(target, status).await.map_err(|it| it.refusal(target))?)
            }
            WriteOp::Patch(patch) => write.patch(target, patch).await,
            WriteOp::Delete(options) => Ok(write.delete(target, &options).await?),
            WriteOp::DeleteCollection(selected, options) => {
                Ok(self.delete_collection(write, selected, &options).await?)
            }
        }
    }

    async fn delete_collection(
        &self,
        write: &mut Write<'_>,
        selected: ListOptions,
        options: &DeleteOptions,
    ) -> Result<Answer, ApiError> {
        let limit = selected.limit.unwrap_or(usize::MAX);
        let selection = self.selection(selected)?;
        let (revision, mut objects) = self.snapshot(None, None).await?;
        objects.retain(|object| selection.matches(object));
        objects.truncate(limit);
        for object in &objects {
            let target = ServedTarget { name: &object.meta.name, ..self.target.clone() };
            match write.delete_as(&self.target, &target, options).await {
                Err(error) if error.code != 404 => return Err(error),
                _ => {}
            }
        }
        Ok(self.presenter().list(objects, json!({"resourceVersion": revision.to_string()})))
    }
}
