//! HTTP, and the text of PrimeNet's replies. No address reaches a message, because it holds the computer's GUID.

use std::collections::HashMap;
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, fmt};

use anyhow::{Result, anyhow, bail, ensure};
use ureq::http::{Response, Uri};
use ureq::tls::TlsConfig;
use ureq::{Agent, Body, Proxy, SendBody};

use super::server::Server;
use crate::files::{PROGRAM_NAME, PROGRAM_VERSION, excerpt};
use crate::stop::Stopped;
use crate::troubles::without_ids;

pub const MAX_REPLY_BYTES: u64 = 64 << 10;

const MAX_REDIRECTS: u32 = 5;

/// Proofs and start values are megabytes long, so their time-out is longer by this factor.
const BULK_TIMEOUT_FACTOR: u32 = 4;

pub type Fields = Vec<(&'static str, String)>;

/// Lists a request's fields. Values are anything that can be displayed.
macro_rules! fields {
    ($($name:literal = $value:expr),* $(,)?) => { vec![$(($name, $value.to_string())),*] };
}
pub(super) use fields;

/// A field that is sent only if it has a value.
pub fn optional(name: &'static str, value: Option<impl ToString>) -> Fields {
    value.map(|value| (name, value.to_string())).into_iter().collect()
}

pub struct Transport {
    agent: Agent,
    timeout: Duration,
    is_closed: AtomicBool,
}

impl Transport {
    pub fn new(server: &Server, timeout: Duration) -> Self {
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange; docs/internals/architecture.md says why it will do"
        )]
        let cryptography = Arc::new(rustls::crypto::ring::default_provider());
        let config = Agent::config_builder()
            .user_agent(format!("{PROGRAM_NAME}/{PROGRAM_VERSION}"))
            .tls_config(TlsConfig::builder().unversioned_rustls_crypto_provider(cryptography).build())
            .http_status_as_error(false)
            // Requests hold the computer's credential, so no redirect may lead from HTTPS to plain HTTP.
            .https_only(server.transactions().is_ok_and(|address| address.scheme_str() == Some("https")))
            .max_redirects(MAX_REDIRECTS)
            // Calls are minutes apart, and a connection that has died meanwhile looks like a lost reply.
            .max_idle_connections(0)
            .proxy(proxy_for(server, Proxy::try_from_env(), |name| env::var(name).ok()))
            .build();
        Self { agent: config.into(), timeout, is_closed: AtomicBool::new(false) }
    }

    /// Makes every later request fail at once.
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Relaxed)
    }

    /// Returns the body whatever the HTTP status is, because PrimeNet's errors are in the body.
    pub fn get(&self, url: Uri, query: &Fields, limit: u64) -> Result<Vec<u8>> {
        let timeout = self.timeout * if limit > MAX_REPLY_BYTES { BULK_TIMEOUT_FACTOR } else { 1 };
        let request = self.agent.get(self.address(url, query)?).config().timeout_global(Some(timeout)).build();
        read_body(request.call(), limit)
    }

    /// Sends a body, and follows no redirect, because the address has been checked and a proof may go nowhere else.
    /// `rate` is the most bytes to send in a second.
    pub fn post(
        &self,
        url: Uri,
        query: &Fields,
        content_type: &str,
        body: &[u8],
        rate: Option<u64>,
    ) -> Result<Vec<u8>> {
        let paced_time = Duration::from_secs(rate.map_or(0, |rate| body.len() as u64 / rate));
        let request =
            self.agent.post(self.address(url, query)?).content_type(content_type).header("Content-Length", body.len());
        let request =
            request.config().max_redirects(0).timeout_global(Some(self.timeout * BULK_TIMEOUT_FACTOR + paced_time));
        read_body(request.build().send(SendBody::from_reader(&mut Paced { rest: body, rate })), MAX_REPLY_BYTES)
    }

    fn address(&self, url: Uri, query: &Fields) -> Result<String> {
        ensure!(!self.is_closed(), Stopped);
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
        Ok(format!("{url}{}{query}", if url.query().is_some() { '&' } else { '?' }))
    }
}

/// The bytes of a request, given out no faster than `rate` in a second.
struct Paced<'a> {
    rest: &'a [u8],
    rate: Option<u64>,
}

impl Read for Paced<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(rate) = self.rate else { return self.rest.read(buffer) };
        // Pieces of a tenth of a second leave the line free for others in between.
        let count = (&mut self.rest).take(rate.div_ceil(10)).read(buffer)?;
        std::thread::sleep(Duration::from_secs_f64(count as f64 / rate as f64));
        Ok(count)
    }
}

fn read_body(response: Result<Response<Body>, ureq::Error>, limit: u64) -> Result<Vec<u8>> {
    let body = response.and_then(|response| response.into_body().into_with_config().limit(limit + 1).read_to_vec());
    body.map_err(|error| anyhow!("no proper reply ({})", for_log(&error.to_string())))
}

/// The proxy for the server's address. As in other programs, the variable for its scheme wins over `ALL_PROXY`.
fn proxy_for(server: &Server, general: Option<Proxy>, variable: impl Fn(&str) -> Option<String>) -> Option<Proxy> {
    let address = server.transactions().ok().filter(|_| !server.is_local())?;
    let general = general.filter(|proxy| !proxy.is_no_proxy(&address))?;
    let name = format!("{}_proxy", address.scheme_str()?);
    let special = variable(&name).or_else(|| variable(&name.to_uppercase()));
    Some(special.and_then(|url| Proxy::new(&url).ok()).unwrap_or(general))
}

/// Shortens text from the network to one line, without anything that could be a GUID.
pub fn for_log(text: &str) -> String {
    excerpt(without_ids(&text.replace(char::is_whitespace, " ")).trim())
}

/// PrimeNet's error codes, as far as they are told apart.
pub mod code {
    pub const BUSY: u32 = 3;
    pub const BAD_PARAMETER: u32 = 7;
    pub const ACCESS_DENIED: u32 = 9;
    pub const DATABASE_FAULT: u32 = 11;
    pub const DATABASE_FULL: u32 = 13;
    pub const UNKNOWN_USER: u32 = 21;
    pub const UNREGISTERED: u32 = 30;
    pub const OBSOLETE_CLIENT: u32 = 31;
    pub const STALE_COMPUTER: u32 = 32;
    pub const OTHER_HARDWARE: u32 = 33;
    pub const OPTIONS_MISMATCH: u32 = 34;
    pub const NO_ASSIGNMENT: u32 = 40;
    pub const UNKNOWN_AID: u32 = 43;
    pub const BAD_ASSIGNMENT_TYPE: u32 = 44;
    pub const BAD_RESULT_TYPE: u32 = 45;
    pub const BAD_WORK_PREFERENCE: u32 = 46;
    pub const NO_LONGER_NEEDED: u32 = 47;
    pub const IMPOSSIBLE_RESIDUE: u32 = 48;
}

/// The server understood a request and said no.
#[derive(Debug)]
pub struct Refused {
    code: u32,
    detail: String,
}

impl Refused {
    pub fn new(code: u32, detail: String) -> Self {
        Self { code, detail }
    }

    pub fn code_of(error: &anyhow::Error) -> Option<u32> {
        error.downcast_ref::<Self>().map(|refused| refused.code)
    }

    /// Whether asking again soon would only get the same answer.
    pub fn is_lasting(error: &anyhow::Error) -> bool {
        Self::code_of(error)
            .is_some_and(|code| !matches!(code, code::BUSY | code::DATABASE_FAULT | code::DATABASE_FULL))
    }
}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let remedy = match self.code {
            code::UNKNOWN_USER => "; correct -user",
            code::BAD_WORK_PREFERENCE => "; correct -workPref",
            code::OBSOLETE_CLIENT => "; update prpll",
            _ => "",
        };
        write!(f, "the server answers \"{}\" (code {}){remedy}", self.detail, self.code)
    }
}

impl std::error::Error for Refused {}

/// The answer to a transaction that succeeded.
#[derive(Debug)]
pub struct Reply(HashMap<String, String>);

impl Reply {
    pub fn parse(body: &[u8]) -> Result<Self> {
        let text = String::from_utf8_lossy(body);
        let is_whole = text.lines().any(|line| line.trim() == "==END==");
        let pairs = text.lines().take_while(|line| line.trim() != "==END==").filter_map(|line| line.split_once('='));
        let reply = Self(pairs.map(|(name, value)| (name.to_owned(), value.trim().to_owned())).collect());
        match reply.number("pnErrorResult") {
            None => bail!("the reply is not PrimeNet's: \"{}\"", for_log(&text)),
            Some(_) if !is_whole => bail!("the reply is cut short"),
            Some(0) => Ok(reply),
            Some(code) => bail!(Refused { code, detail: reply.message().unwrap_or_default() }),
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        self.get(name)?.parse().ok()
    }

    /// The server's message for the user, if it has one.
    pub fn message(&self) -> Option<String> {
        self.get("pnErrorDetail").filter(|&detail| detail != "SUCCESS").map(for_log)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_a_whole_reply_counts() {
        let reply = b"pnErrorResult=0\r\npnErrorDetail=two\rlines\nk=a=b\n==END==\nn=1\n";
        let whole = Reply::parse(reply).unwrap();
        assert_eq!((whole.message().unwrap(), whole.get("k"), whole.get("n")), ("two lines".into(), Some("a=b"), None));
        for length in 0..reply.len() - "\nn=1\n".len() {
            assert_eq!(Refused::code_of(&Reply::parse(&reply[..length]).unwrap_err()), None);
        }
        assert_eq!(Refused::code_of(&Reply::parse(b"pnErrorResult=43\n==END==").unwrap_err()), Some(43));
    }

    #[test]
    fn an_https_address_gets_a_tls_handshake() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let server: Server = format!("https://{}", listener.local_addr().unwrap()).parse().unwrap();
        let transport = Transport::new(&server, Duration::from_secs(60));
        let call = std::thread::spawn(move || transport.get(server.transactions()?, &fields!["g" = 1], 100));
        let mut record_header = [0; 2];
        listener.accept().unwrap().0.read_exact(&mut record_header).unwrap();
        assert_eq!(record_header, [22, 3], "a handshake record of TLS");
        assert!(call.join().unwrap().is_err());
    }

    #[test]
    fn the_proxy_for_https_wins_and_the_loopback_has_none() {
        let port = |server: &Server, special: &str| {
            let variable = |name: &str| (name == special).then(|| "http://proxy.invalid:2".to_owned());
            proxy_for(server, Proxy::new("socks5://proxy.invalid:1").ok(), variable).map(|proxy| proxy.port())
        };
        assert_eq!(["HTTPS_PROXY", "HTTP_PROXY"].map(|name| port(&Server::Official, name)), [Some(2), Some(1)]);
        assert_eq!(port(&"https://127.0.0.1".parse().unwrap(), "HTTPS_PROXY"), None);
    }

    #[test]
    fn a_paced_body_comes_whole_in_pieces_of_a_tenth_of_a_second() {
        let (body, mut buffer) = ([7; 2500], [0; 4096]);
        let mut paced = Paced { rest: &body, rate: Some(10_000) };
        assert_eq!([(); 4].map(|()| paced.read(&mut buffer).unwrap()), [1000, 1000, 500, 0]);
    }

    proptest! {
        #![proptest_config(crate::files::testing::seeded())]

        #[test]
        fn no_guid_and_no_control_character_reaches_the_log(before: String, guid in "[0-9a-fA-F]{32}", after: String) {
            let message = Reply::parse(format!("{before}{guid}{after}").as_bytes()).unwrap_err().to_string();
            prop_assert!(!message.contains(&guid[..16]) && !message.contains(char::is_control));
        }
    }
}
