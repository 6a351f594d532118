//! A deployment with TLS, client certificates and a token.

use super::{
    front::{Nginx, answer},
    server::setting,
    *,
};

/// Writes NAME.pem and NAME.key for `ca`, and for `server` and `client`, which it signs.
fn certificates() -> Space {
    let space = Space::new();
    let signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    for (name, options) in [("ca", ""), ("server", signed), ("client", signed)] {
        let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
        space.sh(&format!("openssl req -x509 {key} -subj /CN={name} -keyout {name}.key -out {name}.pem {options}")).ok();
    }
    space
}

#[test]
fn each_credential_is_used_and_each_refusal_names_its_setting() {
    let (server, space, certificates) = (Server::start(), project(), certificates());
    let folder = certificates.root.display();
    let nginx = Nginx::start(
        &server,
        "ssl",
        &format!(
            "ssl_certificate {folder}/server.pem; ssl_certificate_key {folder}/server.key;
        ssl_client_certificate {folder}/ca.pem; ssl_verify_client on;
        if ($http_authorization != 'Bearer sesame') {{ rewrite ^ /refused; }}
        location = /refused {{ {} }}",
            answer(16)
        ),
    );
    let url = setting(&format!("grpcs://127.0.0.1:{}", nginx.listening.port));
    let authority = format!("FORTMOD_REMOTE_CA={folder}/ca.pem");
    let identity =
        format!("FORTMOD_REMOTE_CERT={folder}/client.pem FORTMOD_REMOTE_KEY={folder}/client.key");
    let token = "FORTMOD_REMOTE_HEADERS='authorization=Bearer sesame'";
    let build = |settings: &[&str]| {
        build_anew(&space, &format!("{url} {}", settings.join(" "))).lacks("sesame")
    };

    build(&[
        &authority,
        &identity,
        token,
        "FORTMOD_REMOTE_EXECUTE=1 FORTMOD_LOG=trace",
    ])
    .lacks(WARNING);
    assert_eq!(count(&space, &url, "executions"), FILES);
    space.sh("grep -r sesame build").exits(1);
    // SSL_CERT_FILE replaces the system's roots.
    build(&[&format!("SSL_CERT_FILE={folder}/ca.pem"), &identity, token]).restored(FILES);

    build(&[&identity, token]).warned_once("FORTMOD_REMOTE_CA");
    build(&[&authority, token]).warned_once("FORTMOD_REMOTE_CERT");
    build(&[&authority, &identity]).warned_once("refuses the credentials");
    build(&["FORTMOD_REMOTE_CA=/missing.pem"]).warned_once("cannot read /missing.pem");
    let plain = server.cache.replace("grpc:", "grpcs:");
    build(&[&plain, &authority]).warned_once("grpc:// or grpcs://");
}
