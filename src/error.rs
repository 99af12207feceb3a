//! The library's one error type.

/// What went wrong, worded for the person who has to fix it.
///
/// Where a setting is the way out, its field's name stands in backticks, so that a program can put its
/// own name for it there.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument, shape or option that cannot work.
    #[error("{0}")]
    Invalid(String),
    /// A device without a feature that was asked for.
    #[error("{0}")]
    Unsupported(String),
    /// A device that is missing, computes wrongly, ran out of memory or was lost.
    #[error("{0}")]
    Device(String),
    /// A gradient was not a finite number. The weights are those from before that step.
    #[error(
        "training diverged: a gradient was NaN or infinite at step {step}; try a lower learning rate"
    )]
    Diverged {
        /// The first such step, counted from 1.
        step: u32,
    },
    /// A run's observer asked it to stop.
    #[error("stopped after step {step}")]
    Stopped {
        /// The steps that were done.
        step: usize,
    },
    /// A file that cannot be read or written, or whose content cannot be used.
    #[error("{}: {problem}", path.display())]
    File {
        /// The file or folder.
        path: std::path::PathBuf,
        /// The place in it, the cause and the way out.
        problem: String,
    },
}

#[cfg(feature = "classifier")]
impl Error {
    pub(crate) fn file(path: impl Into<std::path::PathBuf>, problem: impl ToString) -> Self {
        Self::File {
            path: path.into(),
            problem: problem.to_string(),
        }
    }

    /// Blames a file for what was wrong with its content.
    pub(crate) fn within(self, path: &std::path::Path) -> Self {
        match self {
            Self::Invalid(problem) => Self::file(path, problem),
            other => other,
        }
    }
}

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns [`Error::Invalid`] with the message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
