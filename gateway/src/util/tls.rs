//! Trusting the certificates in an upstream's `ca_file`.

use std::{path::Path, sync::Arc};

use anyhow::{Context, ensure};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};

/// Builds a TLS configuration that trusts the system's roots and the certificates in `ca_file`.
pub(crate) fn trusting(ca_file: &Path) -> anyhow::Result<ClientConfig> {
    let unusable =
        || format!("`{}` must hold certificates in PEM form (`-----BEGIN`)", ca_file.display());
    let text = service::read_text(ca_file)?;
    let listed: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(text.as_bytes()).collect();
    let listed = listed.with_context(unusable)?;
    ensure!(!listed.is_empty(), unusable());

    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let roots =
        rustls_platform_verifier::Verifier::new_with_extra_roots(listed.clone(), provider.clone());
    let verifier = Verifier { roots: roots.with_context(unusable)?, listed };
    let mut config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(config)
}

/// The usual verifier, which also accepts a server whose own certificate is listed.
///
/// `openssl req -x509` marks a certificate as an authority's and gives it no alternative name.
/// Rustls refuses a server for either, while the SDKs' clients accept both.
#[derive(Debug)]
struct Verifier {
    roots: rustls_platform_verifier::Verifier,
    listed: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let verified = self.roots.verify_server_cert(
            end_entity,
            intermediates,
            server_name,
            ocsp_response,
            now,
        );
        match verified {
            Err(Error::InvalidCertificate(error))
                if self.listed.contains(end_entity) && !is_about_time(&error) =>
            {
                verify_name_if_any(end_entity, server_name)
            }
            verified => verified,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.roots.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.roots.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.roots.supported_verify_schemes()
    }
}

fn is_about_time(error: &CertificateError) -> bool {
    use CertificateError::{Expired, ExpiredContext, NotValidYet, NotValidYetContext};
    matches!(error, Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. })
}

fn verify_name_if_any(
    certificate: &CertificateDer<'_>,
    server_name: &ServerName<'_>,
) -> Result<ServerCertVerified, Error> {
    match verify_server_name(&ParsedCertificate::try_from(certificate)?, server_name) {
        Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext {
            presented,
            ..
        })) if presented.is_empty() => Ok(ServerCertVerified::assertion()),
        verified => verified.map(|()| ServerCertVerified::assertion()),
    }
}
