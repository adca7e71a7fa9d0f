/// The result of reading or decoding a page.
pub type Result<T, E = Fault> = std::result::Result<T, E>;

/// Why a page cannot be read. The caller knows the place and adds it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Fault {
    /// The sort of fault.
    pub kind: FaultKind,
    /// What is wrong, in words.
    pub cause: Box<str>,
}

/// The sorts of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// The bytes break the format or contradict the metadata.
    Corrupt,
    /// The bytes use a feature that is not implemented.
    Unsupported,
    /// The bytes may be sound, but exceed a stated limit or the type asked for.
    Limit,
}

impl Fault {
    /// A [`FaultKind::Corrupt`] fault.
    #[cold]
    pub fn corrupt(cause: impl Into<Box<str>>) -> Self {
        Self { kind: FaultKind::Corrupt, cause: cause.into() }
    }

    /// A [`FaultKind::Unsupported`] fault for the named feature.
    #[cold]
    pub fn unsupported(feature: impl std::fmt::Display) -> Self {
        Self { kind: FaultKind::Unsupported, cause: format!("{feature} is not supported").into() }
    }

    /// A [`FaultKind::Limit`] fault.
    #[cold]
    pub fn limit(cause: impl Into<Box<str>>) -> Self {
        Self { kind: FaultKind::Limit, cause: cause.into() }
    }
}
