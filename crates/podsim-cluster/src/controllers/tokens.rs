//! Fills in the Secrets that ask for a ServiceAccount's token, and deletes those without an account.

use std::{collections::BTreeMap, sync::Arc};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use podsim_apiserver::{Object, ResourceId};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{edit_list, service_account::AUTHORITY};
use crate::frame::{Client, Component, Context, Key, Observed, Queue, Sets, Worked};

const TYPE: &str = "kubernetes.io/service-account-token";
const ACCOUNT_NAME: &str = "kubernetes.io/service-account.name";
const ACCOUNT_UID: &str = "kubernetes.io/service-account.uid";

/// A token Secret, and the account that it is for.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Token {
    secret: Key,
    account: Key,
    /// Empty if any account of that name will do.
    account_uid: String,
}

impl Token {
    fn of(secret: &Object) -> Option<Self> {
        #[derive(Deserialize)]
        struct Metadata {
            annotations: BTreeMap<String, String>,
        }
        #[derive(Deserialize)]
        struct Fields {
            metadata: Metadata,
            #[serde(rename = "type")]
            type_: String,
        }
        let fields = secret.decode::<Fields>().ok().filter(|it| it.type_ == TYPE)?;
        let mut annotations = fields.metadata.annotations;
        Some(Self {
            secret: Key::of(secret),
            account: Key::new(&secret.meta.namespace, annotations.get(ACCOUNT_NAME)?),
            account_uid: annotations.remove(ACCOUNT_UID).unwrap_or_default(),
        })
    }

    fn account(&self, cx: &Context) -> Option<Arc<Object>> {
        let account = cx.get(&ResourceId::SERVICE_ACCOUNTS, &self.account)?;
        ["", &account.meta.uid].contains(&&*self.account_uid).then_some(account)
    }
}

#[derive(Default)]
pub(crate) struct Tokens {
    by_account: Sets<Key, Token>,
    queue: Queue<Token>,
}

impl Component for Tokens {
    type Task = Token;

    fn observe(&mut self, change: &Observed, cx: &Context) {
        if change.is(&ResourceId::SECRETS) {
            let Some(token) = Token::of(&change.object) else { return };
            let old = change.previous.as_deref().and_then(Token::of);
            let old = old.as_ref().unwrap_or(&token);
            self.by_account.remove(&old.account, old);
            if !change.is_deletion() {
                self.by_account.insert(token.account.clone(), token.clone());
            }
            self.queue.add(token, cx.now);
        } else if change.is(&ResourceId::SERVICE_ACCOUNTS) && change.is_deletion() {
            let tokens = self.by_account.get(&change.key()).into_iter().flatten();
            tokens.for_each(|token| self.queue.add(token.clone(), cx.now));
        }
    }

    fn queue(&mut self) -> &mut Queue<Token> {
        &mut self.queue
    }

    async fn work(&mut self, token: &Token, cx: &Client) -> Worked {
        match (cx.get(&ResourceId::SECRETS, &token.secret), token.account(cx)) {
            (None, None) => Ok(()),
            (None, Some(account)) => {
                let unlist =
                    |all: &mut Vec<Value>| all.retain(|it| it["name"] != *token.secret.name);
                cx.edit(&account, |account| edit_list(account, "secrets", unlist)).await
            }
            // What the Secret has become has a task of its own.
            (Some(secret), _) if Token::of(&secret).as_ref() != Some(token) => Ok(()),
            (Some(secret), None) => cx.delete(&secret, None).await,
            (Some(secret), Some(account)) => fill(cx, &secret, &account).await,
        }
    }
}

/// A token or a namespace that is there stays, whatever it says.
async fn fill(cx: &Client, secret: &Object, account: &Object) -> Worked {
    let held = secret.value()["data"].take();
    let lacks = |key: &str| held[key].as_str().is_none_or(str::is_empty);
    let authority = BASE64_STANDARD.encode(AUTHORITY);
    if held["ca.crt"] == authority && !lacks("namespace") && !lacks("token") {
        return Ok(());
    }
    let mut data = json!({"ca.crt": authority});
    for (key, text) in [("namespace", &secret.meta.namespace), ("token", &jwt(secret, account))] {
        if lacks(key) {
            data[key] = BASE64_STANDARD.encode(text).into();
        }
    }
    let annotations = json!({ACCOUNT_UID: account.meta.uid});
    cx.merge(secret, json!({"metadata": {"annotations": annotations}, "data": data})).await
}

/// It has the real claims and no signature. It opens nothing, and so may repeat with the seed.
fn jwt(secret: &Object, account: &Object) -> String {
    let (namespace, name) = (&account.meta.namespace, &account.meta.name);
    let claims = json!({
        "iss": "kubernetes/serviceaccount",
        "kubernetes.io/serviceaccount/namespace": namespace,
        "kubernetes.io/serviceaccount/secret.name": secret.meta.name,
        "kubernetes.io/serviceaccount/service-account.name": name,
        "kubernetes.io/serviceaccount/service-account.uid": account.meta.uid,
        "sub": format!("system:serviceaccount:{namespace}:{name}"),
    });
    let [header, claims] = [json!({"alg": "none"}), claims]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
    format!("{header}.{claims}.")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{BuiltIn, harness::Harness};

    const SECRETS: ResourceId = ResourceId::SECRETS;
    const ACCOUNTS: ResourceId = ResourceId::SERVICE_ACCOUNTS;

    fn robot() -> Harness {
        let harness = Harness::only(&[BuiltIn::ServiceAccount]);
        let secrets = json!([{"name": "key"}, {"name": "other"}]);
        harness.create(
            json!({"kind": "ServiceAccount", "metadata": {"name": "robot"}, "secrets": secrets}),
        );
        ask(&harness, "key", json!({ACCOUNT_NAME: "robot"}));
        harness
    }

    fn ask(harness: &Harness, name: &str, annotations: Value) {
        harness.create(json!({"kind": "Secret", "type": TYPE, "metadata": {"name": name, "annotations": annotations}}));
    }

    async fn data(harness: &Harness) -> [String; 3] {
        harness.pass(5).await;
        let data = harness.get(&SECRETS, "key")["data"].take();
        let bytes = |key| BASE64_STANDARD.decode(data[key].as_str().unwrap()).unwrap();
        ["ca.crt", "namespace", "token"].map(|key| String::from_utf8(bytes(key)).unwrap())
    }

    #[tokio::test(start_paused = true)]
    async fn a_secret_gets_what_it_lacks_and_always_the_authority() {
        let harness = robot();
        let [authority, namespace, token] = data(&harness).await;
        assert_eq!([&authority, &namespace], [AUTHORITY, "default"]);
        let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap()).unwrap();
        let claims: Value = serde_json::from_slice(&claims).unwrap();
        assert_eq!(claims["sub"], "system:serviceaccount:default:robot");

        let own = json!({"stringData": {"ca.crt": "own", "namespace": "own", "token": ""}});
        harness.patch(&SECRETS, "key", own);
        assert_eq!(data(&harness).await, [AUTHORITY, "own", &token]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_secret_lasts_only_as_long_as_its_very_account() {
        let harness = robot();
        ask(&harness, "early", json!({ACCOUNT_NAME: "nobody"}));
        ask(&harness, "stale", json!({ACCOUNT_NAME: "robot", ACCOUNT_UID: "1"}));
        harness.pass(5).await;
        assert_eq!(harness.column(&SECRETS, "/metadata/name"), ["key"]);
        harness.delete(&ACCOUNTS, "robot");
        harness.create(json!({"kind": "ServiceAccount", "metadata": {"name": "robot"}}));
        harness.pass(5).await;
        assert!(harness.list(&SECRETS).is_empty());
    }

    #[tokio::test(start_paused = true)]
    async fn an_account_stops_listing_a_deleted_token() {
        let harness = robot();
        harness.delete(&SECRETS, "key");
        harness.pass(5).await;
        assert_eq!(harness.get(&ACCOUNTS, "robot")["secrets"], json!([{"name": "other"}]));
    }
}
