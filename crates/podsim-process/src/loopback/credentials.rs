//! The keys and the token of one endpoint. They come from the operating system, never from a seed.

use std::{error::Error, sync::Arc};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use subtle::ConstantTimeEq;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::ring},
};

pub(super) struct Credentials {
    pub tls: TlsAcceptor,
    pub authority_pem: String,
    pub token: String,
}

impl Credentials {
    /// An authority and a leaf, because rustls clients do not accept an authority's own certificate from a server.
    pub fn generate() -> Result<Self, Box<dyn Error + Send + Sync>> {
        let mut authority = CertificateParams::default();
        authority.distinguished_name.push(DnType::CommonName, "podsim-ca");
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

        let mut leaf = CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()])?;
        leaf.distinguished_name.push(DnType::CommonName, "podsim");
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python's strict verification asks for it.
        leaf.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let leaf = leaf.signed_by(&key, &authority)?;

        #[allow(
            deprecated,
            reason = "loopback needs no post-quantum key exchange, and kube uses ring"
        )]
        let tls = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![leaf.der().clone()], key.serialize_der().try_into()?)?;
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
