//! What an entry holds of a provider's response: its message, or that the method is unimplemented.

use bytes::Bytes;
use tfrelay_wire::grpc::{self, Code, Response};
use tfrelay_wire::{Method, Role, digest_message};

/// No message starts so, since protobuf has no field 0. The status's text follows.
const UNIMPLEMENTED: &[u8] = b"\0unimplemented ";

/// None of an error or a deferral.
pub fn storable(method: &Method, response: &Response) -> Option<Bytes> {
    // That a package lacks an optional method is as lasting as its schema.
    let is_optional = matches!(method.role, Role::IdentitySchemas | Role::Metadata);
    if is_optional && grpc::code(response) == Some(Code::Unimplemented) {
        let headers = response.body().trailers().unwrap_or(response.headers());
        let status = tonic::Status::from_header_map(headers)?;
        return Some([UNIMPLEMENTED, status.message().as_bytes()].concat().into());
    }
    method.storable(grpc::message(response)?)
}

/// None for an ordinary message.
pub fn status_in(stored: &[u8]) -> Option<Response> {
    let text = String::from_utf8_lossy(stored.strip_prefix(UNIMPLEMENTED)?);
    Some(grpc::failure(Code::Unimplemented, &text))
}

/// As values: providers fill messages from Go maps, in any order.
pub fn are_equal(method: &Method, one: &[u8], other: &[u8]) -> bool {
    let value = |message| digest_message(method.response, message).ok();
    one == other || value(one).is_some_and(|one| Some(one) == value(other))
}
