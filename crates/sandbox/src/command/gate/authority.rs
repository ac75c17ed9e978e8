//! The certificates with which pagu stands in for a registry. Only commands trust them.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use pagu_config::Config;
use pagu_protocol::text::hex;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, ServerConfig, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime, pem::PemObject},
};
use sha2::{Digest, Sha256};

use crate::{Stamp, network::Place, workspace::at};

/// Each names a file of the certificates that a program trusts.
#[rustfmt::skip]
pub(in crate::command) const VARIABLES: &[&str] = &[
    "SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS", "NPM_CONFIG_CAFILE",
    "CARGO_HTTP_CAINFO", "GIT_SSL_CAINFO",
];
#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
];

pub(super) struct Authority {
    key: Vec<u8>,
    /// The files of the certificates that the system and the owner trust.
    trusted: Vec<PathBuf>,
    /// Those, and pagu's own.
    pub bundle: PathBuf,
}

impl Authority {
    /// `more` are the certificates that the owner's mirrors need.
    pub fn open(config: &Config, more: &[PathBuf]) -> io::Result<Self> {
        let folder = config.home.path().join("sandbox/trust");
        let key = folder.join("key");
        keep(&key, || Ok(KeyPair::generate().map_err(io::Error::other)?.serialize_der()))?;
        let key = fs::read(&key).map_err(|error| at(&key, error))?;

        let named = VARIABLES.iter().filter_map(|name| Some(PathBuf::from(config.variable(name)?.expose())));
        let files =
            SYSTEM.iter().map(PathBuf::from).chain(named).chain(more.iter().cloned()).flat_map(fs::canonicalize);
        let mut trusted: Vec<_> = files.filter(|file| file.is_file()).collect();
        trusted.sort();
        trusted.dedup();
        let stamps: Vec<_> = trusted.iter().map(|file| (file, Stamp::at(file))).collect();
        let name = hex(&Sha256::digest(format!("{stamps:?} {key:?}"))[..8]);
        let authority = Self { bundle: folder.join(name).with_extension("pem"), key, trusted };
        keep(&authority.bundle, || {
            let own = Self::describe().self_signed(&authority.key()?).map_err(io::Error::other)?;
            let all = authority.trusted().into_iter().chain([own.into()]);
            Ok(all.flat_map(|certificate| pem(&certificate).into_bytes()).collect())
        })?;
        Ok(authority)
    }

    /// Only certificates, as such a file may hold a client's key too.
    fn trusted(&self) -> Vec<CertificateDer<'static>> {
        let files = self.trusted.iter().flat_map(CertificateDer::pem_file_iter);
        files.flat_map(|file| file.map_while(Result::ok)).collect()
    }

    /// For pagu's own connections to the registries.
    pub fn client(&self) -> io::Result<ClientConfig> {
        let (trusted, mut roots) = (self.trusted(), RootCertStore::empty());
        roots.add_parsable_certificates(trusted.clone());
        let chains =
            WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build().map_err(io::Error::other)?;
        let settings = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let settings = settings.map_err(io::Error::other)?.dangerous();
        Ok(settings.with_custom_certificate_verifier(Arc::new(Verifier { trusted, chains })).with_no_client_auth())
    }

    pub fn server_for(&self, place: &Place) -> io::Result<ServerConfig> {
        let make = || -> Result<_, Box<dyn std::error::Error + Send + Sync>> {
            let (name, key) = (place.host.to_string().trim_matches(['[', ']']).to_owned(), KeyPair::generate()?);
            // Behind a proxy, npm takes any host that is an address for `localhost`.
            let mut server = CertificateParams::new([name, "localhost".into()])?;
            server.use_authority_key_identifier_extension = true;
            server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
            let certificate = server.signed_by(&key, &Issuer::new(Self::describe(), self.key()?))?;
            let settings = ServerConfig::builder_with_provider(provider());
            let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
            Ok(settings
                .with_safe_default_protocol_versions()?
                .with_no_client_auth()
                .with_single_cert(vec![certificate.into()], key)?)
        };
        make().map_err(io::Error::other)
    }

    fn key(&self) -> io::Result<KeyPair> {
        let damaged = |error| io::Error::other(format!("{error}. Delete sandbox/trust in pagu's home"));
        KeyPair::try_from(&self.key[..]).map_err(damaged)
    }

    fn describe() -> CertificateParams {
        let mut authority = CertificateParams::default();
        authority.distinguished_name.push(DnType::CommonName, "pagu's read-only registries");
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        authority
    }
}

/// Makes a file that only the user can read, unless another process has.
fn keep(path: &Path, content: impl FnOnce() -> io::Result<Vec<u8>>) -> io::Result<()> {
    let Some(folder) = path.parent().filter(|_| !path.exists()) else { return Ok(()) };
    let make = || {
        let mut draft = fs::create_dir_all(folder).and_then(|()| tempfile::NamedTempFile::new_in(folder))?;
        draft.write_all(&content()?).and_then(|()| draft.as_file().sync_data())?;
        draft.persist_noclobber(path).map(drop).or_else(|failed| if path.exists() { Ok(()) } else { Err(failed.error) })
    };
    make().map_err(|error| at(path, error))
}

fn pem(certificate: &[u8]) -> String {
    let lines: Vec<_> = certificate.chunks(48).map(|line| BASE64_STANDARD.encode(line)).collect();
    format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
}

fn provider() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "the other provider needs cmake to build")]
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Like pip, npm and cargo, and unlike rustls, it takes a mirror's self-signed certificate that the owner trusts.
#[derive(Debug)]
struct Verifier {
    trusted: Vec<CertificateDer<'static>>,
    chains: Arc<WebPkiServerVerifier>,
}

type Signed = Result<HandshakeSignatureValid, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.trusted.iter().any(|trusted| trusted == own) {
            true => {
                rustls::client::verify_server_name(&own.try_into()?, name).map(|()| ServerCertVerified::assertion())
            }
            false => self.chains.verify_server_cert(own, chain, name, ocsp, now),
        }
    }

    fn verify_tls12_signature(&self, message: &[u8], own: &CertificateDer, signed: &DigitallySignedStruct) -> Signed {
        self.chains.verify_tls12_signature(message, own, signed)
    }

    fn verify_tls13_signature(&self, message: &[u8], own: &CertificateDer, signed: &DigitallySignedStruct) -> Signed {
        self.chains.verify_tls13_signature(message, own, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
