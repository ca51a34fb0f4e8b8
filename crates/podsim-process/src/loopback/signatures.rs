//! Keys whose signatures all have one length.
//!
//! An ECDSA signature takes 70 to 72 bytes, by chance. A client that allocates for it may then
//! collect its garbage at another point, and the seed would no longer decide the run.

use std::sync::Arc;

use rcgen::{KeyPair, PublicKeyData};
use tokio_rustls::rustls::{
    self, SignatureAlgorithm, SignatureScheme,
    sign::{Signer, SigningKey},
};

/// Half of all signatures on P-256 are this long.
const SIGNATURE_BYTES: usize = 71;
const SCHEME: SignatureScheme = SignatureScheme::ECDSA_NISTP256_SHA256;

#[derive(Clone, Debug)]
pub(super) struct SteadyKey(Arc<KeyPair>);

impl SteadyKey {
    pub fn generate() -> Result<Self, rcgen::Error> {
        Ok(Self(Arc::new(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?)))
    }
}

impl PublicKeyData for SteadyKey {
    fn der_bytes(&self) -> &[u8] {
        self.0.der_bytes()
    }

    fn algorithm(&self) -> &'static rcgen::SignatureAlgorithm {
        self.0.algorithm()
    }
}

impl rcgen::SigningKey for SteadyKey {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        loop {
            let signature = self.0.sign(message)?;
            if signature.len() == SIGNATURE_BYTES {
                return Ok(signature);
            }
        }
    }
}

impl SigningKey for SteadyKey {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        offered.contains(&SCHEME).then(|| Box::new(self.clone()) as _)
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl Signer for SteadyKey {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, rustls::Error> {
        rcgen::SigningKey::sign(self, message).map_err(|it| rustls::Error::General(it.to_string()))
    }

    fn scheme(&self) -> SignatureScheme {
        SCHEME
    }
}
