//! The client for the addresses that an operator names.
//!
//! - Assumes: the system's roots of trust are the operator's.
//! - Does not trust: redirects.

use std::sync::Arc;
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, StatusCode};

use wardian_base::{Error, Result};

const MOST_REDIRECTS: usize = 3;

/// It trusts the system's roots, for a company's own, and Mozilla's, for a system that has none.
pub fn http_client() -> Result<Client> {
    let mut roots = rustls::RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.into() };
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let failed = |why: String| Error::config(format!("cannot set up HTTP: {why}"));
    let tls = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|why| failed(why.to_string()))?;
    // A redirect elsewhere could carry a key to a server that the operator never named.
    let redirects = Policy::custom(|attempt| {
        let keeps_the_body = [StatusCode::TEMPORARY_REDIRECT, StatusCode::PERMANENT_REDIRECT];
        let is_harmless = keeps_the_body.contains(&attempt.status())
            && attempt.previous().len() <= MOST_REDIRECTS
            && attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
        if is_harmless { attempt.follow() } else { attempt.stop() }
    });
    Client::builder()
        .tls_backend_preconfigured(tls.with_root_certificates(roots).with_no_client_auth())
        .redirect(redirects)
        .connect_timeout(Duration::from_secs(30))
        .build()
        .map_err(|why| failed(why.to_string()))
}

/// The innermost cause. The outer ones say little, and quote the address, which may hold a key.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |error| error.source()).last();
    let text = innermost.unwrap_or(error).to_string();
    text.split(" for url (").next().unwrap_or_default().into()
}
