//! The keys and the token of one endpoint. They come from the operating system, never from a seed.

use std::{sync::Arc, thread};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyUsagePurpose,
};
use subtle::ConstantTimeEq;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::ring,
        sign::{CertifiedKey, SingleCertAndKey},
    },
};

use super::signatures::SteadyKey;
use crate::AnyError;

pub(crate) struct Credentials {
    pub tls: TlsAcceptor,
    pub authority_pem: String,
    pub token: String,
}

impl Credentials {
    /// The certificate is for loopback, and for these other `names`.
    pub fn generate(names: &[&str]) -> Result<Self, AnyError> {
        // A run's own thread has seeded randomness.
        thread::scope(|scope| {
            let made = thread::Builder::new().spawn_scoped(scope, || Self::make(names))?.join();
            made.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// An authority and a leaf, because rustls clients do not accept an authority's own certificate from a server.
    fn make(names: &[&str]) -> Result<Self, AnyError> {
        let mut authority = CertificateParams::default();
        authority.distinguished_name.push(DnType::CommonName, "podsim-ca");
        authority.serial_number = Some(1.into());
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(authority, SteadyKey::generate()?)?;

        let names = ["127.0.0.1", "localhost"].iter().chain(names).map(|name| name.to_string());
        let mut leaf = CertificateParams::new(Vec::from_iter(names))?;
        leaf.serial_number = Some(2.into());
        leaf.distinguished_name.push(DnType::CommonName, "podsim");
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python's strict verification asks for it.
        leaf.use_authority_key_identifier_extension = true;
        let key = SteadyKey::generate()?;
        let leaf = leaf.signed_by(&key, &authority)?;
        let certified = CertifiedKey::new(vec![leaf.der().clone()], Arc::new(key));

        #[allow(
            deprecated,
            reason = "loopback needs no post-quantum key exchange, and kube uses ring"
        )]
        let tls = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(certified)));
        let mut secret = [0; 32];
        getrandom::fill(&mut secret).map_err(|error| error.to_string())?;
        Ok(Self {
            tls: Arc::new(tls).into(),
            authority_pem: authority.pem(),
            token: BASE64_URL_SAFE_NO_PAD.encode(secret),
        })
    }

    /// Whether the request carries the token.
    pub fn admit<B>(&self, request: &http::Request<B>) -> bool {
        let header = request
            .headers()
            .get(http::header::AUTHORIZATION)
            .and_then(|header| header.to_str().ok());
        header.and_then(|header| header.split_once(' ')).is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("Bearer")
                && token.as_bytes().ct_eq(self.token.as_bytes()).into()
        })
    }
}
