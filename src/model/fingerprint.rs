use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// 128 bits of the SHA-256 of a value's JSON.
///
/// Fingerprints are stored, so changing how a fingerprinted type serializes changes the record format.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Fingerprint(String);

impl Fingerprint {
    pub fn of(value: &impl Serialize) -> Self {
        // Serializing fails only for maps whose keys are not strings, and the model has none.
        let json = serde_json::to_vec(value).unwrap_or_default();
        Self(hex::encode(&Sha256::digest(json)[..16]))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
