//! A split as bytes: a version byte, the split in that version's format, and a CRC-32 of both.

mod version1;

use pagehop_base::{Error, ErrorKind, Result};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Split;
use crate::error::{corrupt, unsupported};

const VERSION: u8 = 1;
const MAX_LEN: usize = 64 << 20;

impl Split {
    /// The split as bytes, for another process. Every later release reads them. The limit is 64 MiB.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![VERSION];
        version1::encode(self, &mut bytes)?;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        check_len(&bytes)?;
        Ok(bytes)
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    ///
    /// A split names the files to read, so take one only from a planner that you trust.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let damaged =
            |cause: &dyn std::fmt::Display| corrupt(format!("not a split, or a damaged one: {cause}"));
        check_len(bytes)?;
        let payload = match bytes.split_last_chunk() {
            Some((content @ [VERSION, payload @ ..], sum))
                if crc32fast::hash(content) == u32::from_le_bytes(*sum) =>
            {
                payload
            }
            Some(([VERSION, ..], _)) => return Err(damaged(&"its checksum does not match")),
            Some(([version, ..], _)) => {
                return Err(unsupported(format!("split format version {version}"))
                    .noting("this release reads version 1"));
            }
            _ => return Err(damaged(&"it is too short")),
        };
        version1::decode(payload).map_err(|error| damaged(&error))
    }
}

fn check_len(bytes: &[u8]) -> Result<()> {
    let cause = || format!("a split of {} bytes exceeds the limit of {} MiB", bytes.len(), MAX_LEN >> 20);
    if bytes.len() > MAX_LEN { Err(Error::new(ErrorKind::Limit, cause())) } else { Ok(()) }
}

impl Serialize for Split {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_bytes().map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Split {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_bytes(&Vec::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
