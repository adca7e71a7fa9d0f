//! Errors as one line of text.

/// Joins an error's contexts and causes. An error of pagehop's ends the line, since its message includes its cause.
pub(crate) fn describe(error: &anyhow::Error) -> String {
    let mut messages = Vec::new();
    for cause in error.chain() {
        messages.push(cause.to_string());
        if cause.is::<pagehop::Error>() {
            break;
        }
    }
    messages.join(": ")
}
