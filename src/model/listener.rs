//! The addresses on which a container is told to listen.

use std::net::IpAddr;

use super::{Field, Workload, flags::Flag};

/// Words that say that an option holds an address, and not whose.
const ADDRESS: [&str; 11] =
    ["addr", "address", "bind", "binding", "host", "hostname", "interface", "ip", "listen", "listening", "port"];

/// Words for what a program serves itself. An option with any other word, such as `--smtp-port`, may
/// as well tell it where to connect.
const SERVED: [&str; 28] = [
    "admin",
    "admission",
    "app",
    "check",
    "debug",
    "diagnostics",
    "grpc",
    "health",
    "healthcheck",
    "healthz",
    "http",
    "https",
    "insecure",
    "liveness",
    "metrics",
    "monitoring",
    "pprof",
    "probe",
    "probes",
    "readiness",
    "secure",
    "server",
    "serving",
    "ssl",
    "telemetry",
    "tls",
    "web",
    "webhook",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Every address of the pod.
    Everywhere,
    Loopback,
    /// One address that is not loopback, or that is only known at run time.
    Particular,
}

/// A TCP port that a container's options tell it to listen on.
#[derive(Clone, Debug)]
pub struct Listener<'a> {
    pub container: Field<'a>,
    pub port: i64,
    pub reach: Reach,
    /// The option that gives the port.
    pub flag: Flag<'a>,
    /// Where the host is written, which may be another option.
    pub host: Field<'a>,
}

impl<'a> Listener<'a> {
    pub fn all(workload: &Workload<'a>) -> Vec<Self> {
        workload.containers().flat_map(|container| Self::of(&container)).collect()
    }

    pub fn of(container: &Field<'a>) -> Vec<Self> {
        let declared: Vec<_> = container.get("ports").items().filter_map(|p| p.get("containerPort").int()).collect();
        let mut flags = Flag::of(container);
        flags.retain(|flag| flag.has_any(&ADDRESS) && !is_of_client(flag));
        let hosts: Vec<_> = flags.iter().filter_map(|flag| Some((flag, bare_host(flag)?))).collect();
        let listener = |flag: &Flag<'a>, port, reach, host: &Flag<'a>| Self {
            container: container.clone(),
            port,
            reach,
            flag: flag.clone(),
            host: host.field.clone(),
        };
        let mut listeners = Vec::new();
        for flag in &flags {
            let Some((host, port)) = flag.value.as_deref().and_then(split_address) else { continue };
            let paired = hosts.iter().find(|(other, _)| host.is_none() && subject(other) == subject(flag));
            let reach = host.map(reach_of).or(paired.map(|(_, reach)| *reach)).unwrap_or(Reach::Everywhere);
            let is_own = match (host, reach) {
                (Some(_), Reach::Everywhere) => true,
                (Some(_), Reach::Particular) => says_listen(flag),
                (None, _) if !flag.has("port") => says_listen(flag),
                _ => is_about_itself(flag) || declared.contains(&port),
            };
            if is_own {
                listeners.push(listener(flag, port, reach, paired.map_or(flag, |(host, _)| host)));
            }
        }
        // A program with one port needs no option for it: `--host 127.0.0.1` says all.
        if let ([], &[port]) = (listeners.as_slice(), declared.as_slice()) {
            let host = hosts.iter().find(|(flag, _)| subject(flag).is_empty());
            listeners.extend(host.map(|(flag, reach)| listener(flag, port, *reach, flag)));
        }
        listeners
    }
}

fn says_listen(flag: &Flag<'_>) -> bool {
    flag.has_any(&["bind", "binding", "listen", "listening"])
}

/// A URL on loopback tells a client in the pod where to connect.
fn is_of_client(flag: &Flag<'_>) -> bool {
    let url = flag.value.as_deref().filter(|value| value.starts_with("http://") || value.starts_with("https://"));
    let host = url.and_then(split_address).and_then(|(host, _)| host);
    !says_listen(flag) && host.map(reach_of) == Some(Reach::Loopback)
}

fn is_about_itself(flag: &Flag<'_>) -> bool {
    says_listen(flag) || flag.words.iter().all(|word| ADDRESS.contains(&&**word) || SERVED.contains(&&**word))
}

/// What an option is about, so that `--bind-address` finds `--secure-port`, and `--metrics-host` `--metrics-port`.
fn subject<'f>(flag: &'f Flag<'_>) -> Vec<&'f str> {
    flag.words.iter().map(String::as_str).filter(|word| !ADDRESS.contains(word) && *word != "secure").collect()
}

/// Reads `8080`, `:8080`, `[::1]:8080` or `tcp://0.0.0.0:8080`.
fn split_address(value: &str) -> Option<(Option<&str>, i64)> {
    let value = value.split_once("://").map_or(value, |(_, rest)| rest).trim_end_matches('/');
    let (host, port) = value.rsplit_once(':').map_or((None, value), |(host, port)| (Some(host), port));
    let port = port.parse::<u16>().ok().filter(|&port| port > 1 && value.parse::<IpAddr>().is_err())?;
    Some((host, port.into()))
}

fn bare_host(flag: &Flag<'_>) -> Option<Reach> {
    let value = flag.value.as_deref()?;
    (value == "localhost" || value.parse::<IpAddr>().is_ok()).then(|| reach_of(value))
}

fn reach_of(host: &str) -> Reach {
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) if address.is_unspecified() => Reach::Everywhere,
        Ok(address) if address.is_loopback() => Reach::Loopback,
        _ if host.is_empty() || host == "*" => Reach::Everywhere,
        _ if host == "localhost" => Reach::Loopback,
        _ => Reach::Particular,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::{Reach::*, *};
    use crate::model::Object;

    #[rstest]
    #[case("--port=80", Some((80, Everywhere)))]
    #[case("--anything-addr=:80", Some((80, Everywhere)))]
    #[case("--metrics-bind-address=[::1]:81", Some((81, Loopback)))]
    #[case("--bind-address 127.0.0.1 --secure-port 82", Some((82, Loopback)))]
    #[case("--host=localhost", Some((7000, Loopback)))]
    #[case("--ledger-port=7000", Some((7000, Everywhere)))]
    #[case("--listen=$(POD_IP):83", Some((83, Particular)))]
    #[case("--smtp-port=25", None)]
    #[case("--cache-addr=localhost:6379", None)]
    #[case("--server-address=other.example:443", None)]
    #[case("--upstream=http://127.0.0.1:8080/", None)]
    #[case("--metrics-bind-address=0", None)]
    fn listeners_are_told_from_peers(#[case] line: &str, #[case] expected: Option<(i64, Reach)>) {
        let container = Object::new(json!({"args": [line], "ports": [{"containerPort": 7000}]}));
        let listeners = Listener::of(&container.at(""));
        assert_eq!(listeners.iter().map(|l| (l.port, l.reach)).collect::<Vec<_>>(), Vec::from_iter(expected));
    }
}
