//! The formats of Linux's `/proc`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::evidence::probe::{Process, Socket};

/// What is seen inside one pod.
#[derive(Default)]
pub struct Inside {
    pub sockets: Option<Vec<Socket>>,
    pub processes: Vec<Process>,
}

impl Inside {
    /// Under a process's folder.
    pub const FILES: [&str; 6] = ["status", "uid_map", "net/tcp", "net/tcp6", "net/udp", "net/udp6"];

    /// Takes in one process of a container, by its [files](Self::FILES) as they read from outside.
    pub fn add(&mut self, container: &str, [status, uid_map, tables @ ..]: [String; 6]) {
        // For a moment each exec probe is the runtime's own process, as root and outside the pod's network.
        let Some(mut process) = process(container, &status).filter(|it| !it.program.starts_with("runc")) else {
            return;
        };
        process.uid = uid_inside(process.uid, &uid_map);
        if let Err(place) = self.processes.binary_search(&process) {
            self.processes.insert(place, process);
        }
        if self.sockets.is_none() && tables.iter().any(|table| !table.is_empty()) {
            self.sockets = Some(listeners(&tables.concat()));
        }
    }
}

/// The tables of sockets, under a process's folder.
pub const SOCKET_TABLES: [&str; 4] = ["net/tcp", "net/tcp6", "net/udp", "net/udp6"];

/// The listening sockets in any of those tables, one after another. Other lines are skipped.
pub fn listeners(tables: &str) -> Vec<Socket> {
    let mut sockets: Vec<_> = tables.lines().filter_map(listener).collect();
    sockets.sort();
    sockets.dedup();
    sockets
}

fn listener(line: &str) -> Option<Socket> {
    let mut columns = line.split_whitespace();
    let (address, port) = columns.nth(1)?.split_once(':')?;
    let udp = match columns.nth(1)? {
        "0A" => false,
        // An unconnected UDP socket is in TCP's state "closed", in which no TCP socket is listed.
        "07" => true,
        _ => return None,
    };
    // An address is printed as 32-bit words, each in the machine's byte order.
    let mut bytes = hex::decode(address).ok()?;
    if cfg!(target_endian = "little") {
        bytes.chunks_mut(4).for_each(<[u8]>::reverse);
    }
    let address = match <[u8; 4]>::try_from(bytes) {
        Ok(four) => IpAddr::from(Ipv4Addr::from(four)),
        Err(bytes) => Ipv6Addr::from(<[u8; 16]>::try_from(bytes).ok()?).to_canonical(),
    };
    Some(Socket { address, port: u16::from_str_radix(port, 16).ok()?, udp })
}

/// The process that a `status` file describes.
pub fn process(container: &str, status: &str) -> Option<Process> {
    let entry = |key: &str| status.lines().find_map(|line| line.strip_prefix(key));
    let uid = entry("Uid:")?.split_whitespace().nth(1)?.parse().ok()?;
    Some(Process { container: container.into(), program: entry("Name:")?.trim().into(), uid })
}

/// What a UID of this machine is called in the user namespace that a `uid_map` describes.
fn uid_inside(uid: u32, map: &str) -> u32 {
    let translated = map.lines().find_map(|line| {
        let numbers: Vec<u32> = line.split_whitespace().filter_map(|number| number.parse().ok()).collect();
        let [inside, outside, count] = numbers[..] else { return None };
        uid.checked_sub(outside).filter(|offset| *offset < count)?.checked_add(inside)
    });
    translated.unwrap_or(uid)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listening_sockets_are_read() {
        let tables = "  sl  local_address rem_address   st tx_queue
            0: 0100007F:1F90 00000000:0000 0A 00000000:00000000
            1: 0500F40A:24E3 0100F40A:C350 01 00000000:00000000
            0: 00000000000000000000000000000000:24E3 00000000000000000000000000000000:0000 0A 0
            1: 0000000000000000FFFF00000100007F:0050 00000000000000000000000000000000:0000 0A 0
            7: 00000000:0035 00000000:0000 07 00000000:00000000";
        let shown: Vec<_> = listeners(tables).iter().map(ToString::to_string).collect();
        assert_eq!(shown, ["0.0.0.0:53/UDP", "127.0.0.1:80", "127.0.0.1:8080", "[::]:9443"]);
    }

    #[test]
    fn the_effective_uid_is_the_one_that_counts() {
        let process = process("app", "Name:\tserver\nUid:\t1000\t0\t0\t0\n").unwrap();
        assert_eq!((process.program.as_str(), process.uid), ("server", 0));
    }

    #[test]
    fn a_uid_is_told_as_a_rootless_container_sees_it() {
        let map = "0 1000 1\n1 100000 65536\n";
        assert_eq!([1000, 100_032, 7].map(|uid| uid_inside(uid, map)), [0, 33, 7]);
    }
}
