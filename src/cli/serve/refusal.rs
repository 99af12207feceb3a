//! Why a request gets no answer, with the statuses and names of text-embeddings-inference.

use std::fmt::Display;

use hyper::StatusCode;
use serde::Serialize;

/// A message may quote its request, and must not hold as much memory.
const LONGEST_MESSAGE: usize = 400;

/// It goes to the client, and never into a log.
#[derive(Debug, Clone, Serialize)]
pub struct Refusal {
    #[serde(skip)]
    pub status: StatusCode,
    error: String,
    error_type: &'static str,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        let error_type = match status {
            StatusCode::FAILED_DEPENDENCY => "Backend",
            StatusCode::TOO_MANY_REQUESTS => "Overloaded",
            StatusCode::SERVICE_UNAVAILABLE => "Unhealthy",
            _ => "Validation",
        };
        Self {
            status,
            error: message.to_string().chars().take(LONGEST_MESSAGE).collect(),
            error_type,
        }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, message)
    }

    pub fn tokenizer(message: impl Display) -> Self {
        Self {
            error_type: "Tokenizer",
            ..Self::invalid(message)
        }
    }

    pub fn too_large(message: impl Display) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    }

    pub fn backend(message: impl Display) -> Self {
        Self::new(StatusCode::FAILED_DEPENDENCY, message)
    }

    pub fn overloaded(what: &str) -> Self {
        let message = format!("{what}; try again shortly");
        Self::new(StatusCode::TOO_MANY_REQUESTS, message)
    }

    pub fn unhealthy() -> Self {
        let message = "the model's device has failed; start the server again";
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }
}
