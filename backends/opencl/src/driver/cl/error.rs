use cl3::error_codes::{
    CL_BUILD_PROGRAM_FAILURE, CL_INVALID_BINARY, CL_MEM_OBJECT_ALLOCATION_FAILURE,
    CL_OUT_OF_HOST_MEMORY, error_text,
};
use ggbay_core::Error;

pub(crate) type ClResult<T> = Result<T, ClError>;

/// A driver call that failed.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{call} failed: {}", self.reason())]
pub(crate) struct ClError {
    pub(crate) call: &'static str,
    pub(crate) code: i32,
    /// The kernel or compiler log concerned, if any.
    pub(crate) detail: String,
}

impl ClError {
    pub(crate) fn about(mut self, detail: impl Into<String>) -> Self {
        self.detail = detail.into();
        self
    }

    pub(crate) fn is_out_of_memory(&self) -> bool {
        matches!(self.code, CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY)
    }

    /// Whether the compiler has judged the program itself.
    pub(crate) fn is_refusal_to_build(&self) -> bool {
        matches!(self.code, CL_BUILD_PROGRAM_FAILURE | CL_INVALID_BINARY)
    }

    fn reason(&self) -> String {
        if self.code == super::fork::FORKED {
            return "this process was forked after OpenCL had started, which drivers do not \
                    survive; fork first, or start a new program (Python's \"spawn\" method)"
                .into();
        }
        let separator = if self.detail.is_empty() { "" } else { ": " };
        format!("{} ({}){separator}{}", error_text(self.code), self.code, self.detail)
    }

    pub(crate) fn on(self, device: &str) -> Error {
        Error::Device { device: device.into(), call: self.call.into(), reason: self.reason() }
    }
}

/// Names the call that gave a status code.
pub(crate) trait Called<T> {
    fn called(self, call: &'static str) -> ClResult<T>;
}

impl<T> Called<T> for Result<T, i32> {
    fn called(self, call: &'static str) -> ClResult<T> {
        self.map_err(|code| ClError { call, code, detail: String::new() })
    }
}
