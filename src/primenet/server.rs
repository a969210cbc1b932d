//! The server's addresses, and the rule for where a proof may be sent.

use std::net::IpAddr;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use ureq::http::Uri;
use ureq::http::uri::Scheme;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Server {
    Official,
    /// One address for the transactions and the proofs alike. It ends in a slash.
    Other(Uri),
}

impl FromStr for Server {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let address = web_address(&format!("{}/", text.trim().trim_end_matches('/')));
        let address = address.filter(|address| address.query().is_none() && address.path().ends_with('/'));
        address.map(Self::Other).ok_or_else(|| "give an address such as http://127.0.0.1:8000".into())
    }
}

impl Server {
    pub fn transactions(&self) -> Result<Uri> {
        self.address("v5", "v5server/")
    }

    pub fn page(&self, path: &str) -> Result<Uri> {
        self.address("www", path)
    }

    /// Checks the address that the server gives for a proof. A proof goes only by HTTPS, or to the user's own `-server`.
    pub fn upload_target(&self, text: &str) -> Result<Uri> {
        let target = web_address(text).context("the address for the upload is not a web address")?;
        if let Self::Other(base) = self {
            ensure!(origin(&target) == origin(base), "the upload is directed to another server");
            return Ok(target);
        }
        let mut parts = target.into_parts();
        parts.scheme = Some(Scheme::HTTPS);
        Ok(Uri::from_parts(parts)?)
    }

    pub fn is_local(&self) -> bool {
        let Self::Other(address) = self else { return false };
        let (_, host, _) = origin(address);
        host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }

    fn address(&self, official_host: &str, path: &str) -> Result<Uri> {
        Ok(match self {
            Self::Official => format!("https://{official_host}.mersenne.org/{path}").parse()?,
            Self::Other(base) => format!("{base}{path}").parse()?,
        })
    }
}

fn web_address(text: &str) -> Option<Uri> {
    let address: Uri = text.parse().ok()?;
    let after_host = address.authority()?.as_str().rsplit_once(address.host().filter(|host| !host.is_empty())?)?.1;
    // The parser accepts a port that is no number, and the request would then go to the default port.
    let has_good_port = after_host.is_empty() || address.port_u16().is_some();
    (has_good_port && matches!(address.scheme_str(), Some("http" | "https"))).then_some(address)
}

/// Whether the address uses HTTPS, its host in lower case, and its port.
fn origin(address: &Uri) -> (bool, String, u16) {
    let is_https = address.scheme() == Some(&Scheme::HTTPS);
    let port = address.port_u16().unwrap_or(if is_https { 443 } else { 80 });
    (is_https, address.host().unwrap_or_default().to_ascii_lowercase(), port)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn proofs_go_by_https_or_to_the_users_own_server() {
        let target = |server: &Server, text| server.upload_target(text).ok().map(|address| address.to_string());
        assert_eq!(target(&Server::Official, "http://a.invalid/u?id=7").unwrap(), "https://a.invalid/u?id=7");
        assert_eq!(target(&Server::Official, "ftp://a.invalid/"), None);
        let own = "http://127.0.0.1:8000/base".parse().unwrap();
        assert!(target(&own, "http://127.0.0.1:8000/u").is_some());
        for other in ["http://a.invalid/u", "http://127.0.0.1:8001/u", "http://127.0.0.1:8000@a.invalid/u", "/u"] {
            assert_eq!(target(&own, other), None, "{other}");
        }
        assert_eq!(own.transactions().unwrap(), "http://127.0.0.1:8000/base/v5server/");
    }

    #[test]
    fn addresses_are_read_as_people_type_them() {
        for text in ["http://127.0.0.1:8000/", " HTTP://LocalHost ", "https://[::1]:8000/a"] {
            assert!(text.parse::<Server>().unwrap().is_local(), "{text}");
        }
        assert!(!"http://localhost.invalid".parse::<Server>().unwrap().is_local());
        for text in ["localhost:8000", "http://", "http://a.invalid:80000", "http://a.invalid/?b", "http://a b"] {
            assert!(text.parse::<Server>().is_err(), "{text}");
        }
    }
}
