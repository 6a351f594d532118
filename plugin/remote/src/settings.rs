//! How to reach the server. Credentials come only from the environment, so nothing records them.

use crate::Address;
use bazel_remote_apis::build::bazel::remote::execution::v2::{Platform, platform::Property};
use fortmod_scanner::{Diagnostic, Result, environment::variable};
use std::{collections::BTreeSet, path::PathBuf, time::Duration};
use tonic::metadata::{AsciiMetadataKey, AsciiMetadataValue, MetadataMap};

pub struct Settings {
    pub address: Address,
    pub read_only: bool,
    pub platform: Platform,
    pub headers: MetadataMap,
    /// The certificate authority to trust in place of the system's.
    pub authority: Option<PathBuf>,
    /// The client's certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// How long the server may take to answer a call, apart from the time that its data needs.
    pub call_timeout: Duration,
    /// How long a compile may queue and run on the server.
    pub execute_timeout: Duration,
}

impl Settings {
    pub fn new(url: &str, read_only: bool, platform: &str) -> Result<Self> {
        let address: Address = url.parse()?;
        let file = |name| variable(name).map(PathBuf::from);
        let identity = match (file("FORTMOD_REMOTE_CERT"), file("FORTMOD_REMOTE_KEY")) {
            // One file may hold both.
            (Some(certificate), key) => Some((certificate.clone(), key.unwrap_or(certificate))),
            (None, None) => None,
            (None, Some(_)) => {
                return Err(Diagnostic::unable(
                    "FORTMOD_REMOTE_KEY is set, and FORTMOD_REMOTE_CERT is not",
                )
                .help("set it to the file of the certificate that belongs to the key"));
            }
        };
        Ok(Self {
            address,
            read_only,
            platform: parse_platform(platform)?,
            headers: parse_headers(&variable("FORTMOD_REMOTE_HEADERS").unwrap_or_default())?,
            authority: file("FORTMOD_REMOTE_CA"),
            identity,
            call_timeout: seconds("FORTMOD_REMOTE_TIMEOUT", 10)?,
            execute_timeout: seconds("FORTMOD_REMOTE_EXECUTE_TIMEOUT", 900)?,
        })
    }
}

fn seconds(name: &str, default: u64) -> Result<Duration> {
    const DAY: f64 = 86_400.0;
    let Some(text) = variable(name) else {
        return Ok(Duration::from_secs(default));
    };
    match text.trim().parse::<f64>() {
        Ok(seconds) if seconds > 0.0 && seconds <= DAY => Ok(Duration::from_secs_f64(seconds)),
        _ => Err(
            Diagnostic::unable(format!("{name} holds `{text}`, which is no timeout")).help(
                format!("write a number of seconds, above 0 and at most {DAY}"),
            ),
        ),
    }
}

/// The items of a list that commas or line ends separate.
fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', '\n'])
        .map(str::trim)
        .filter(|item| !item.is_empty())
}

fn parse_headers(list: &str) -> Result<MetadataMap> {
    let mut headers = MetadataMap::new();
    for (index, item) in items(list).enumerate() {
        let parsed = item.split_once(['=', ':']).and_then(|(name, value)| {
            let name: AsciiMetadataKey = name.trim().parse().ok()?;
            let value: AsciiMetadataValue = value.trim().parse().ok()?;
            Some((name, value))
        });
        // The text is a secret, so the message gives only its position.
        let (name, mut value) = parsed.ok_or_else(|| {
            Diagnostic::unable(format!(
                "item {} of FORTMOD_REMOTE_HEADERS is no header",
                index + 1
            ))
            .help("write NAME=VALUE, with commas between the headers: authorization=Bearer TOKEN")
        })?;
        value.set_sensitive(true);
        headers.append(name, value);
    }
    Ok(headers)
}

fn parse_platform(list: &str) -> Result<Platform> {
    // The protocol wants the properties sorted by name, then by value.
    let mut sorted = BTreeSet::new();
    for item in items(list) {
        match item.split_once('=') {
            Some((name, value)) if !name.is_empty() => sorted.insert((name.trim(), value.trim())),
            _ => {
                return Err(Diagnostic::unable(format!("FORTMOD_REMOTE_PLATFORM holds `{item}`, which is no property"))
                    .help("write NAME=VALUE, with commas between the properties: OSFamily=linux,Pool=large"));
            }
        };
    }
    let property = |(name, value): (&str, &str)| Property {
        name: name.into(),
        value: value.into(),
    };
    Ok(Platform {
        properties: sorted.into_iter().map(property).collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_may_be_written_as_for_bazel_or_as_for_curl() {
        let headers = parse_headers("Authorization: Bearer YQ==\r\nx-key=a:b,").unwrap();
        assert_eq!(headers.get("authorization").unwrap(), "Bearer YQ==");
        assert_eq!(headers.get("x-key").unwrap(), "a:b");
        assert!(!format!("{headers:?}").contains("YQ"));
    }

    #[test]
    fn a_wrong_header_is_not_quoted() {
        let error = parse_headers("a=b,Bearer secret").unwrap_err().to_string();
        assert!(
            error.contains("item 2") && !error.contains("secret"),
            "{error}"
        );
    }

    #[test]
    fn platform_properties_are_sorted() {
        let platform = parse_platform("pool=b, container-image=docker://x@sha256:1").unwrap();
        let values: Vec<_> = platform
            .properties
            .iter()
            .map(|property| &property.value)
            .collect();
        assert_eq!(values, ["docker://x@sha256:1", "b"]);
        assert!(parse_platform("linux").is_err());
    }
}
