//! Fetching binaries and debug files by build id from debuginfod servers.
//!
//! `curl` does the transfer. It knows the machine's certificates, proxies and name service, which
//! a static binary cannot load.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::build_id::BuildId;
use crate::bytes::Bytes;
use crate::cache::{Artifact, Cache, CacheError, cache_home, home};
use crate::identity::identity;

/// A larger file is refused.
const MAX_BYTES: u64 = 4 << 30;
const CONNECT_SECONDS: u32 = 10;
/// A transfer ends when it has been slower than 1 KiB a second for this long. Servers may have to
/// unpack a package before they answer.
const STALL_SECONDS: u32 = 90;

/// Why a server that may have had a file did not supply it.
#[derive(Debug, thiserror::Error)]
enum DebuginfodError {
    /// There is no `curl`, or nowhere to put the download.
    #[error("cannot run curl to fetch from {server}: {cause}")]
    NoClient {
        /// The server's URL.
        server: String,
        /// What the system said.
        cause: io::Error,
    },
    /// The transfer failed.
    #[error("cannot fetch from {server}, so it was not asked again: {reason}")]
    Unreachable {
        /// The server's URL.
        server: String,
        /// What curl said.
        reason: String,
    },
    /// The server sent something else.
    #[error("{server} sent a file that is not build {id}, so it was not asked again")]
    WrongFile {
        /// The server's URL.
        server: String,
        /// What was asked for.
        id: BuildId,
    },
}

#[derive(Debug)]
struct Server {
    url: String,
    failure: OnceLock<DebuginfodError>,
}

/// The servers that the user has allowed.
#[derive(Debug)]
pub struct Debuginfod {
    servers: Vec<Server>,
    cache: Cache,
    not_kept: Mutex<Vec<(BuildId, CacheError)>>,
}

impl Debuginfod {
    /// Asks the servers in `urls`, which spaces or commas separate, and keeps what they send.
    pub fn new(urls: &str, cache: Cache) -> Self {
        // Some distributions' lists also hold settings, such as `ima:enforcing`.
        let urls = urls.split([' ', '\t', '\r', '\n', ',']);
        let urls = urls.filter(|url| !url.is_empty() && !url.starts_with("ima:"));
        let server = |url: &str| Server {
            url: url.trim_end_matches('/').to_owned(),
            failure: OnceLock::new(),
        };
        Self { servers: urls.map(server).collect(), cache, not_kept: Mutex::default() }
    }

    /// Whether there is no server to ask.
    pub fn is_empty(&self) -> bool {
        self.servers.is_empty()
    }

    /// What has gone wrong so far. A server's not having a file is no failure.
    pub fn failures(&self) -> Vec<String> {
        let servers = self.servers.iter().filter_map(|server| server.failure.get());
        let not_kept = self.not_kept.lock().unwrap_or_else(PoisonError::into_inner);
        let not_kept = not_kept.iter().map(|(id, why)| format!("build {id} was not kept: {why}"));
        servers.map(ToString::to_string).chain(not_kept).collect()
    }

    /// A file of build `id`, and what to call it.
    pub(crate) fn fetch(&self, id: &BuildId, artifact: Artifact) -> Option<(PathBuf, Bytes)> {
        if id.is_content_hash() {
            return None;
        }
        let mut working = self.servers.iter().filter(|server| server.failure.get().is_none());
        let (url, bytes) = working.find_map(|server| {
            server.download(id, artifact).unwrap_or_else(|error| {
                server.failure.get_or_init(|| error);
                None
            })
        })?;
        let path = self.cache.keep_bytes(&bytes, id, artifact).unwrap_or_else(|error| {
            self.not_kept.lock().unwrap_or_else(PoisonError::into_inner).push((id.clone(), error));
            url.into()
        });
        Some((path, bytes))
    }
}

impl Server {
    fn download(
        &self,
        id: &BuildId,
        artifact: Artifact,
    ) -> Result<Option<(String, Bytes)>, DebuginfodError> {
        let server = || self.url.clone();
        let no_client = |cause| DebuginfodError::NoClient { server: server(), cause };
        for spelling in id.spellings() {
            let url = format!("{}/buildid/{spelling}/{}", self.url, artifact.file_name());
            let file = tempfile::tempfile().map_err(no_client)?;
            let outcome =
                curl(&url, file.try_clone().map_err(no_client)?).output().map_err(no_client)?;
            let said = String::from_utf8_lossy(&outcome.stderr);
            let (message, status) = said.rsplit_once('\n').unwrap_or(("", &said));
            if status == "404" {
                continue;
            }
            if !outcome.status.success() {
                let reason = message.lines().next().unwrap_or("curl was stopped").to_owned();
                return Err(DebuginfodError::Unreachable { server: server(), reason });
            }
            if !identity(&file).is_some_and(|found| found.matches(id)) {
                return Err(DebuginfodError::WrongFile { server: server(), id: id.clone() });
            }
            return Ok(Some((url, Bytes::map(&file).map_err(no_client)?)));
        }
        Ok(None)
    }
}

/// The last line of its standard error is the HTTP status.
fn curl(url: &str, destination: File) -> Command {
    let mut command = Command::new("curl");
    command
        .args(["--disable", "--silent", "--show-error", "--fail", "--location", "--globoff"])
        .args(["--proto", "=http,https", "--write-out", "%{stderr}\n%{http_code}"])
        .args(["--connect-timeout", &CONNECT_SECONDS.to_string()])
        .args(["--speed-limit", "1024", "--speed-time", &STALL_SECONDS.to_string()])
        .args(["--max-filesize", &MAX_BYTES.to_string(), "--url", url])
        .stdin(Stdio::null())
        .stdout(destination);
    command
}

/// Where elfutils' client, which gdb and perf use, may keep what it has fetched.
pub(crate) fn client_caches() -> impl Iterator<Item = PathBuf> {
    let named = std::env::var_os("DEBUGINFOD_CACHE_PATH").map(PathBuf::from);
    let old = home().map(|home| home.join(".debuginfod_client_cache"));
    let usual = cache_home().map(|caches| caches.join("debuginfod_client"));
    [named, old, usual].into_iter().flatten()
}
