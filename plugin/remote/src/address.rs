//! The URL of a server.

use fortmod_scanner::Diagnostic;
use std::{fmt, str::FromStr};
use tonic::codegen::http::uri::Authority;

/// `grpc://HOST:PORT[/INSTANCE]`, or `grpcs://` for TLS.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub uses_tls: bool,
    authority: Authority,
    pub instance: String,
}

impl Address {
    /// The server as HTTP/2 names it.
    pub(crate) fn http_url(&self) -> String {
        let scheme = if self.uses_tls { "https" } else { "http" };
        format!("{scheme}://{}", self.authority)
    }

    /// The name of a ByteStream resource of this instance.
    pub(crate) fn resource(&self, name: &str) -> String {
        match self.instance.as_str() {
            "" => name.into(),
            instance => format!("{instance}/{name}"),
        }
    }
}

impl FromStr for Address {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let text = text.trim();
        if text.contains(['@', '?']) {
            // What stands before the `@` or after the `?` may be a secret, so it is not quoted.
            return Err(Diagnostic::unable(
                "the remote server's URL (FORTMOD_REMOTE) holds a user name or a query",
            )
            .help("build folders record the URL, so give tokens in FORTMOD_REMOTE_HEADERS"));
        }
        let wrong = |cause: &str| {
            Diagnostic::unable(format!(
                "the remote server's URL (FORTMOD_REMOTE) is `{text}`, which {cause}"
            ))
            .help("write grpc://HOST:PORT[/INSTANCE], or grpcs://HOST:PORT[/INSTANCE] for TLS")
        };
        let (uses_tls, rest) = match text.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("grpc") => (false, rest),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("grpcs") => (true, rest),
            _ => return Err(wrong("starts with neither grpc:// nor grpcs://")),
        };
        let (authority, instance) = rest.split_once('/').unwrap_or((rest, ""));
        let authority = match authority.parse::<Authority>() {
            Ok(authority) if !authority.host().is_empty() => authority,
            _ => return Err(wrong("has no valid host")),
        };
        let has_port = authority.as_str() != authority.host();
        if has_port && authority.port_u16().is_none_or(|port| port == 0) {
            return Err(wrong("has no valid port"));
        }
        Ok(Self {
            uses_tls,
            authority,
            instance: instance.trim_matches('/').into(),
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let scheme = if self.uses_tls { "grpcs" } else { "grpc" };
        let separator = if self.instance.is_empty() { "" } else { "/" };
        write!(
            f,
            "{scheme}://{}{separator}{}",
            self.authority, self.instance
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instance_may_have_several_parts() {
        let address: Address = " grpcs://[::1]:443/projects/a/instances/b/\r"
            .parse()
            .unwrap();
        assert_eq!(address.http_url(), "https://[::1]:443");
        assert_eq!(address.resource("blobs"), "projects/a/instances/b/blobs");
        assert_eq!(
            address.to_string(),
            "grpcs://[::1]:443/projects/a/instances/b"
        );
        assert_eq!(
            "grpc://cache/"
                .parse::<Address>()
                .unwrap()
                .resource("blobs"),
            "blobs"
        );
    }

    #[test]
    fn a_wrong_url_is_refused_with_its_cause() {
        let cause = |text: &str| text.parse::<Address>().unwrap_err().message;
        assert!(cause("http://cache:80").contains("neither grpc://"));
        assert!(cause("cache:80").contains("neither grpc://"));
        assert!(cause("grpc://:80").contains("host"));
        assert!(cause("grpc://a b:80").contains("host"));
        assert!(cause("grpc://cache:99999").contains("port"));
        assert!(cause("grpc://cache:").contains("port"));
        assert!(!cause("grpc://me:secret@cache:80").contains("secret"));
    }
}
