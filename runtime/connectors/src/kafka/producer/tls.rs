//! TLS for the producer, with the library that the consumer uses, so that each `ssl.` property means the same to both.

use std::error::Error;
use std::io;
use std::net::TcpStream;

use openssl::pkcs12::Pkcs12;
use openssl::pkey::PKey;
use openssl::ssl::{SslConnector, SslConnectorBuilder, SslMethod, SslStream, SslVerifyMode};
use openssl::x509::X509;
use openssl::x509::store::X509StoreBuilder;
use openssl::x509::verify::X509VerifyFlags;
use weir_record::Result;

use crate::kafka::cluster::Cluster;
use crate::kafka::faults::unusable_properties;

type Outcome = Result<(), Box<dyn Error>>;

pub(super) struct Tls {
    connector: SslConnector,
    checks_host: bool,
}

impl Tls {
    /// `None` unless `security.protocol` asks for it.
    pub fn of(cluster: &Cluster) -> Result<Option<Self>> {
        let build = || -> Result<_, Box<dyn Error>> {
            let mut builder = SslConnector::builder(SslMethod::tls_client())?;
            [trust, identify, restrict].iter().try_for_each(|step| step(&mut builder, cluster))?;
            let checks_host = cluster.get("ssl.endpoint.identification.algorithm") != Some("none");
            Ok(Self { connector: builder.build(), checks_host })
        };
        let is_wanted = cluster.get("security.protocol").is_some_and(|protocol| protocol.ends_with("ssl"));
        is_wanted.then(build).transpose().map_err(|error| unusable_properties(error.to_string()))
    }

    pub fn secure(&self, host: &str, socket: TcpStream) -> io::Result<SslStream<TcpStream>> {
        let session = self.connector.configure()?.verify_hostname(self.checks_host);
        // A certificate lacks the dot that ends a full name.
        session.connect(host.trim_end_matches('.'), socket).map_err(io::Error::other)
    }
}

fn trust(builder: &mut SslConnectorBuilder, cluster: &Cluster) -> Outcome {
    let authorities = match cluster.get("ssl.ca.pem") {
        Some(pem) => X509::stack_from_pem(pem.as_bytes())?,
        None => rustls_native_certs::load_native_certs().certs.iter().flat_map(|der| X509::from_der(der)).collect(),
    };
    let mut store = X509StoreBuilder::new()?;
    authorities.into_iter().try_for_each(|authority| store.add_cert(authority))?;
    builder.set_cert_store(store.build());
    if let Some(revoked) = cluster.get("ssl.crl.location") {
        builder.set_ca_file(revoked)?;
        builder.cert_store_mut().set_flags(X509VerifyFlags::CRL_CHECK)?;
    }
    if cluster.get("enable.ssl.certificate.verification") == Some("false") {
        builder.set_verify(SslVerifyMode::NONE);
    }
    Ok(())
}

/// Sets the client's own certificate and key, if it has any.
fn identify(builder: &mut SslConnectorBuilder, cluster: &Cluster) -> Outcome {
    let text = |name: &str| cluster.get(name).unwrap_or_default();
    let (chain, key) = match cluster.get("ssl.keystore.location") {
        Some(path) => {
            let store = Pkcs12::from_der(&std::fs::read(path)?)?.parse2(text("ssl.keystore.password"))?;
            (store.cert.into_iter().chain(store.ca.into_iter().flatten()).collect(), store.pkey)
        }
        None => {
            let open =
                |pem: &str| PKey::private_key_from_pem_passphrase(pem.as_bytes(), text("ssl.key.password").as_bytes());
            let chain = cluster.get("ssl.certificate.pem").map(|pem| X509::stack_from_pem(pem.as_bytes()));
            (chain.transpose()?.unwrap_or_default(), cluster.get("ssl.key.pem").map(open).transpose()?)
        }
    };
    let mut chain = chain.into_iter();
    chain.next().iter().try_for_each(|own| builder.set_certificate(own))?;
    chain.try_for_each(|issuer| builder.add_extra_chain_cert(issuer))?;
    Ok(key.iter().try_for_each(|key| builder.set_private_key(key))?)
}

fn restrict(builder: &mut SslConnectorBuilder, cluster: &Cluster) -> Outcome {
    cluster.get("ssl.cipher.suites").into_iter().try_for_each(|list| builder.set_cipher_list(list))?;
    cluster.get("ssl.curves.list").into_iter().try_for_each(|list| builder.set_groups_list(list))?;
    Ok(cluster.get("ssl.sigalgs.list").into_iter().try_for_each(|list| builder.set_sigalgs_list(list))?)
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpListener;

    use openssl::pkey::Private;
    use openssl::ssl::SslAcceptor;
    use openssl::symm::Cipher;
    use serde_json::json;

    use super::*;

    fn identity(name: &str) -> (X509, PKey<Private>) {
        let (key, mut subject) =
            (rcgen::KeyPair::generate().unwrap(), rcgen::CertificateParams::new([name.into()]).unwrap());
        subject.distinguished_name.push(rcgen::DnType::CommonName, name);
        let certificate = X509::from_der(subject.self_signed(&key).unwrap().der()).unwrap();
        (certificate, PKey::private_key_from_der(&key.serialize_der()).unwrap())
    }

    fn pem(certificate: &X509) -> String {
        String::from_utf8(certificate.to_pem().unwrap()).unwrap()
    }

    /// Whether a client gets through to a server that has an identity, and that may ask for a client's.
    fn connects(server: &(X509, PKey<Private>), client: Option<&X509>, host: &str, own: &[(&str, &str)]) -> bool {
        let mut acceptor = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server()).unwrap();
        acceptor.set_certificate(&server.0).and(acceptor.set_private_key(&server.1)).unwrap();
        if let Some(client) = client {
            acceptor.cert_store_mut().add_cert(client.clone()).unwrap();
            acceptor.set_verify(SslVerifyMode::PEER | SslVerifyMode::FAIL_IF_NO_PEER_CERT);
        }
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let socket = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        std::thread::spawn(move || acceptor.build().accept(listener.accept().unwrap().0).map(|mut it| it.write(b"!")));
        let properties = [own, &[("security.protocol", "ssl")]].concat();
        let cluster = serde_json::from_value(json!({ "brokers": "", "properties": properties })).unwrap();
        let stream = Tls::of(&cluster).unwrap().unwrap().secure(host, socket);
        stream.and_then(|mut stream| stream.read_exact(&mut [0])).is_ok()
    }

    #[test]
    fn a_broker_needs_a_trusted_certificate_for_its_name_unless_a_property_waives_that() {
        let (broker, stranger) = (identity("broker"), identity("stranger"));
        let [own, other] = [&broker, &stranger].map(|(certificate, _)| pem(certificate));
        let (any_host, anyone) =
            (("ssl.endpoint.identification.algorithm", "none"), ("enable.ssl.certificate.verification", "false"));
        for (host, properties, expected) in [
            ("broker", &[("ssl.ca.pem", &(other.clone() + &own)[..])][..], true),
            ("broker", &[("ssl.ca.pem", &other)], false),
            ("broker.", &[("ssl.ca.pem", &own)], true),
            ("broker", &[], false),
            ("127.0.0.1", &[("ssl.ca.pem", &own)], false),
            ("another", &[("ssl.ca.pem", &own)], false),
            ("another", &[("ssl.ca.pem", &own), any_host], true),
            ("another", &[any_host], false),
            ("another", &[anyone], true),
            ("broker", &[anyone, ("ssl.sigalgs.list", "ed25519")], false),
        ] {
            assert_eq!(connects(&broker, None, host, properties), expected, "{host} with {properties:?}");
        }
    }

    #[test]
    fn a_clients_certificate_comes_from_pem_files_or_a_key_store() {
        let (broker, (certificate, key)) = (identity("broker"), identity("client"));
        let sealed = key.private_key_to_pem_pkcs8_passphrase(Cipher::aes_256_cbc(), b"secret").unwrap();
        let [open, sealed] = [key.private_key_to_pem_pkcs8().unwrap(), sealed].map(|it| String::from_utf8(it).unwrap());
        let mut store = tempfile::NamedTempFile::new().unwrap();
        store
            .write_all(&Pkcs12::builder().cert(&certificate).pkey(&key).build2("secret").unwrap().to_der().unwrap())
            .unwrap();
        let (authority, own) = (pem(&broker.0), pem(&certificate));
        for properties in [
            &[][..],
            &[("ssl.certificate.pem", &own[..]), ("ssl.key.pem", &open)],
            &[("ssl.certificate.pem", &own), ("ssl.key.pem", &sealed), ("ssl.key.password", "secret")],
            &[("ssl.keystore.location", store.path().to_str().unwrap()), ("ssl.keystore.password", "secret")],
        ] {
            let all = [properties, &[("ssl.ca.pem", &authority)]].concat();
            assert_eq!(connects(&broker, Some(&certificate), "broker", &all), !properties.is_empty(), "{properties:?}");
        }
    }
}
