//! Answers calls: authorizes each, and hands it to the handler of its verb.

mod discovery;
mod exec;
mod list;
mod logs;
mod present;
mod selection;
mod table;
mod watch;
mod writes;

use std::{
    convert::Infallible,
    task::{Context, Poll},
};

use futures::{FutureExt, future::BoxFuture};

use crate::{
    Answer, ApiError, ApiServer, Call, Caller, Form, Op, Reply, ResourceCall,
    conversion::Conversion, rbac, write::ServedTarget,
};

/// A call that is authorized, apart from what it does.
struct Handler<'a> {
    server: &'a ApiServer,
    caller: &'a Caller,
    target: ServedTarget<'a>,
    form: Form,
    conversion: Conversion,
    warnings: Vec<String>,
}

impl tower::Service<Call> for ApiServer {
    type Response = Reply;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Reply, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, call: Call) -> Self::Future {
        let server = self.clone();
        async move { Ok(server.answer(call).await) }.boxed()
    }
}

impl ApiServer {
    /// Answers one call.
    pub fn reply_to(&self, call: Call) -> BoxFuture<'_, Reply> {
        Box::pin(self.answer(call))
    }

    pub(crate) async fn answer(&self, call: Call) -> Reply {
        match call {
            Call::Resource(call) => {
                self.reply_for_resource(*call).await.unwrap_or_else(|error| Err(error).into())
            }
            Call::NonResource(call) => match call.refusal {
                Some(refusal) => Err(refusal).into(),
                None => discovery::answer(self, &call.http).map(Answer::Raw).into(),
            },
        }
    }

    async fn reply_for_resource(&self, call: ResourceCall) -> Result<Reply, ApiError> {
        let resource = {
            let state = self.state();
            rbac::authorize(&state.store, &call)?;
            state
                .registry
                .serving(&call.target.resource)
                .cloned()
                .ok_or_else(ApiError::no_such_path)?
        };
        let ResourceCall { caller, target, op, accept, http } = call;
        let (namespace, name) = (target.namespace.as_str(), target.name.as_str());
        let mut handler = Handler {
            server: self,
            caller: &caller,
            conversion: Conversion::of(self, &resource),
            target: ServedTarget { resource, namespace, name, subresource: target.subresource },
            form: accept.form,
            warnings: Vec::new(),
        };
        let result = match op {
            Op::Get { resource_version } => handler.get(resource_version).await,
            Op::List(options) => handler.list(options).await,
            Op::Watch(options) => handler.watch(options).await,
            Op::Log(options) => handler.logs(&options),
            Op::Exec(_, options) => Box::pin(handler.exec(&options, http)).await,
            Op::Write(op, options) => handler.write(op, &options).await,
            Op::Invalid(_, error) => Err(error),
        };
        handler.warnings.extend(handler.target.resource.deprecation.clone());
        Ok(Reply { result, warnings: handler.warnings })
    }
}
