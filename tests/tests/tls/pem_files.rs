//! PEM files as people save them.

use ioratio_std::tls::{Tls, load_authorities, load_identity};
use std::fs;
use std::path::PathBuf;
use support::certificates::{AUTHORITY, SERVER, provider};

/// Writes a file into a folder of the test's own.
pub fn file(test: &str, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("tls").join(test);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(name), content).unwrap();
    folder.join(name)
}

#[test]
fn line_ends_marks_and_text_around_the_blocks_change_nothing() {
    let ways: [fn(&str) -> Vec<u8>; 7] = [
        |pem| pem.replace("\n-----BEGIN", "-----BEGIN").into(),
        |pem| pem.replace('\n', "\r\n").into(),
        |pem| format!("\u{feff}{pem}").into(),
        |pem| pem.replace("-----BEGIN", "\u{feff}-----BEGIN").into(),
        |pem| pem.replace("-----BEGIN", "subject=CN = test\n\n-----BEGIN").into(),
        |pem| [b"issuer=M\xfcller\n", pem.as_bytes()].concat(),
        |pem| pem.trim_end().into(),
    ];
    for save in ways {
        let both = file("saved", "both.pem", save(&(SERVER.chain_pem() + &SERVER.key_pem())));
        let identity = load_identity(&both, &both, &provider()).unwrap();
        let shown = rustls::client::ResolvesClientCert::resolve(&*identity, &[], &[]).unwrap();
        assert_eq!(shown.cert, SERVER.chain());
        assert_eq!(load_authorities(&both).unwrap().len(), 2);
    }
}

#[test]
fn a_file_of_no_use_is_one_line_that_names_it_and_the_cause() {
    let encrypted = "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\nAAAA\n-----END RSA PRIVATE KEY-----\n";
    let [chain, key, other_key, der, cut, locked, odd, wide] = [
        ("chain.pem", SERVER.chain_pem().into_bytes()),
        ("key.pem", SERVER.key_pem().into()),
        ("other.pem", AUTHORITY.key_pem().into()),
        ("cert.der", SERVER.chain()[0].to_vec()),
        ("cut.pem", SERVER.chain_pem()[..200].into()),
        ("locked.pem", encrypted.into()),
        ("odd.pem", "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n".into()),
        ("wide.pem", SERVER.chain_pem().encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ]
    .map(|(name, content)| file("useless", name, content));
    let missing = chain.with_file_name("missing.pem");
    for (certificates, private_key, blamed, cause) in [
        (&missing, &key, &missing, "os error 2"),
        (&chain, &missing, &missing, "os error 2"),
        (&chain, &other_key, &other_key, "does not match the first certificate in"),
        (&der, &key, &der, "holds no certificate in PEM form"),
        (&key, &chain, &key, "holds no certificate in PEM form"),
        (&chain, &chain, &chain, "holds no unencrypted private key in PEM form"),
        (&cut, &key, &cut, "has no END line"),
        (&chain, &locked, &locked, "with no password"),
        (&chain, &odd, &odd, "RSA of 2048 to 4096 bits"),
        (&wide, &key, &wide, "in ASCII or UTF-8"),
    ] {
        let error = Tls::server_from_pem(certificates, private_key, provider()).unwrap_err();
        let line = error.to_string();
        assert!(line.starts_with(blamed.to_str().unwrap()) && line.contains(cause), "{line}");
        assert_eq!((error.path(), line.lines().count()), (&**blamed, 1));
    }
}
