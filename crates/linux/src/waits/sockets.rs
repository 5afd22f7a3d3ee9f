//! Tells a server's sockets from a client's, by the tables in `/proc/PID/net`.
//!
//! A thread that waits on an accepted socket has no request to serve. One that waits on a socket
//! that it connected is held up by another server.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::time::{Duration, Instant};

use hwtally_format::off_cpu::Subject;

/// The tables are read for at most one part in this many of the time.
const SHARE: u32 = 200;
const LEAST_PAUSE: Duration = Duration::from_millis(20);
const MOST_SOCKETS: usize = 1 << 16;
const TCP_LISTEN: &str = "0A";
const UNIX_ACCEPTS: &str = "00010000";

#[derive(Default)]
pub(super) struct Sockets {
    by_inode: HashMap<u64, Subject>,
    next_read: Option<Instant>,
}

impl Sockets {
    /// The role of a socket of process `pid`, or [`Subject::SOCKET`] if that is not known.
    pub(super) fn role(&mut self, pid: u32, inode: u64) -> Subject {
        let start = Instant::now();
        if !self.by_inode.contains_key(&inode) && self.next_read.is_none_or(|next| next <= start) {
            if self.by_inode.len() > MOST_SOCKETS {
                self.by_inode.clear();
            }
            let table = |name| {
                let bytes = fs::read(format!("/proc/{pid}/net/{name}")).unwrap_or_default();
                String::from_utf8_lossy(&bytes).into_owned()
            };
            self.by_inode.extend(unix_roles(&table("unix")));
            if !self.by_inode.contains_key(&inode) {
                self.by_inode.extend(tcp_roles(&(table("tcp") + &table("tcp6"))));
            }
            self.by_inode.entry(inode).or_insert(Subject::SOCKET);
            self.next_read =
                Some(start + (start.elapsed() * SHARE).clamp(LEAST_PAUSE, 100 * LEAST_PAUSE));
        }
        self.by_inode.get(&inode).copied().unwrap_or(Subject::SOCKET)
    }
}

/// An accepted connection has the local port of a listener.
fn tcp_roles(table: &str) -> Vec<(u64, Subject)> {
    let rows = table.lines().filter_map(|line| {
        let mut fields = line.split_ascii_whitespace();
        let port = fields.nth(1)?.rsplit(':').next()?;
        let listens = fields.nth(1)? == TCP_LISTEN;
        Some((fields.nth(5)?.parse().ok()?, port, listens))
    });
    let rows: Vec<(u64, &str, bool)> = rows.collect();
    let served: HashSet<_> = rows.iter().filter(|row| row.2).map(|row| row.1).collect();
    let role = |&(inode, port, listens): &(u64, &str, bool)| match listens {
        true => (inode, Subject::LISTENING_SOCKET),
        false if served.contains(port) => (inode, Subject::ACCEPTED_SOCKET),
        false => (inode, Subject::CONNECTED_SOCKET),
    };
    rows.iter().map(role).collect()
}

/// An accepted connection has its listener's path. A client's end and a socket pair have none.
fn unix_roles(table: &str) -> impl Iterator<Item = (u64, Subject)> {
    table.lines().filter_map(|line| {
        let mut fields = line.split_ascii_whitespace();
        let (flags, inode) = (fields.nth(3)?, fields.nth(2)?.parse().ok()?);
        Some(match fields.next() {
            _ if flags == UNIX_ACCEPTS => (inode, Subject::LISTENING_SOCKET),
            Some(_) => (inode, Subject::ACCEPTED_SOCKET),
            None => (inode, Subject::CONNECTED_SOCKET),
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_end_of_a_connection_has_its_role() {
        let roles = [
            (1, Subject::LISTENING_SOCKET),
            (2, Subject::ACCEPTED_SOCKET),
            (3, Subject::CONNECTED_SOCKET),
        ];
        let tcp = "sl local_address rem_address st tx_queue rx_queue tr tm->when retrnsmt uid timeout inode
            0: 00000000:1538 00000000:0000 0A 0:0 00:0 0 102 0 1 1
            1: 0100007F:1538 0100007F:9C40 01 0:0 00:0 0 102 0 2 1
            2: 0100007F:9C40 0100007F:1538 01 0:0 00:0 0 102 0 3 1";
        assert_eq!(tcp_roles(tcp), roles);
        let unix = "Num RefCount Protocol Flags Type St Inode Path
            0: 00000002 00000000 00010000 0001 01 1 /run/db
            0: 00000003 00000000 00000000 0001 03 2 /run/db
            0: 00000003 00000000 00000000 0001 03 3";
        assert_eq!(Vec::from_iter(unix_roles(unix)), roles);
    }
}
