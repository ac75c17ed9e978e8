//! Every failure is a status and `{"error": WHY}`.

use std::io::{self, ErrorKind};

use axum::{
    Json,
    body::to_bytes,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::Serialize;

pub(crate) type Result<T, E = Refusal> = std::result::Result<T, E>;

#[derive(Debug, Serialize, utoipa::ToSchema)]
pub(crate) struct Refusal {
    #[serde(skip)]
    pub status: StatusCode,
    /// What is wrong, and how to mend it.
    pub error: String,
}

impl Refusal {
    pub fn new(status: StatusCode, why: impl ToString) -> Self {
        Self { status, error: why.to_string() }
    }

    pub fn invalid(why: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, why)
    }

    pub fn missing(why: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, why)
    }

    pub fn internal(why: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, why)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}

impl From<pagu_crab::Error> for Refusal {
    fn from(error: pagu_crab::Error) -> Self {
        use pagu_crab::Error::{Invalid, Io, Memory, Missing, NoSuchCrab, Taken};
        match error {
            NoSuchCrab(_) | Missing(_) => Self::missing(error),
            Taken(_) => Self::new(StatusCode::CONFLICT, error),
            Invalid(_) => Self::invalid(error),
            Memory(error) => error.into(),
            Io(error) => error.into(),
            pagu_crab::Error::Unreachable(_) => Self::new(StatusCode::SERVICE_UNAVAILABLE, error),
            _ => Self::internal(error),
        }
    }
}

impl From<rusqlite::Error> for Refusal {
    fn from(error: rusqlite::Error) -> Self {
        Self::internal(pagu_store::Error::from(error))
    }
}

impl From<pagu_memory::Error> for Refusal {
    fn from(error: pagu_memory::Error) -> Self {
        match error {
            pagu_memory::Error::NoSuchMemory(_) => Self::missing(error),
            pagu_memory::Error::Invalid(_) => Self::invalid(error),
            _ => Self::internal(error),
        }
    }
}

impl From<pagu_hosts::Error> for Refusal {
    fn from(error: pagu_hosts::Error) -> Self {
        match error {
            pagu_hosts::Error::Memory(error) => error.into(),
            _ => Self::internal(error),
        }
    }
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => Self::missing(error),
            ErrorKind::PermissionDenied => Self::new(StatusCode::FORBIDDEN, error),
            ErrorKind::FileTooLarge => Self::new(StatusCode::PAYLOAD_TOO_LARGE, error),
            ErrorKind::IsADirectory | ErrorKind::InvalidInput | ErrorKind::InvalidFilename => Self::invalid(error),
            _ => Self::internal(error),
        }
    }
}

/// Gives the framework's own refusals, which are plain text or empty, the shape of ours.
pub(crate) async fn as_json(response: Response) -> Response {
    let kind = response.headers().get(header::CONTENT_TYPE);
    if !response.status().is_client_error() || kind.is_some_and(|kind| !kind.as_bytes().starts_with(b"text/plain")) {
        return response;
    }
    let (head, body) = response.into_parts();
    let why = match to_bytes(body, 4096).await {
        Ok(text) if !text.is_empty() => String::from_utf8_lossy(&text).into_owned(),
        _ => format!("{}. /api/openapi.json describes every route", head.status),
    };
    Refusal::new(head.status, why).into_response()
}
