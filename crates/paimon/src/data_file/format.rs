//! The format of a data file, which goes by the extension of its name.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DataFormat {
    Parquet,
    Orc,
    Avro,
}

impl DataFormat {
    /// `None` for any other extension. Letter case is ignored.
    pub(crate) fn of(file_name: &str) -> Option<Self> {
        let extension = extension_of(file_name);
        let all = [Self::Parquet, Self::Orc, Self::Avro];
        all.into_iter().find(|format| format.name().eq_ignore_ascii_case(extension))
    }

    /// As errors spell it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Parquet => "PARQUET",
            Self::Orc => "ORC",
            Self::Avro => "AVRO",
        }
    }
}

/// Empty if the name has none.
pub(crate) fn extension_of(file_name: &str) -> &str {
    file_name.rsplit_once('.').map_or("", |(_, extension)| extension)
}

pub(crate) fn is_orc(file_name: &str) -> bool {
    DataFormat::of(file_name) == Some(DataFormat::Orc)
}
