//! The cryptography behind every TLS client here.

/// Call it before building one.
#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds quickly"
)]
pub fn install_provider() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}
