//! The library's one error type.

/// What went wrong, worded for the person who has to fix it.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument, shape or option that cannot work.
    #[error("{0}")]
    Invalid(String),
    /// A file that cannot be read or written, or whose content cannot be used.
    #[error("{}: {problem}", path.display())]
    File {
        /// The file or folder.
        path: std::path::PathBuf,
        /// The place in it, the cause and the way out.
        problem: String,
    },
}

impl Error {
    pub(crate) fn file(path: impl Into<std::path::PathBuf>, problem: impl ToString) -> Self {
        Self::File {
            path: path.into(),
            problem: problem.to_string(),
        }
    }
}

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;
