//! The Services that a workload's options tell it to connect to.

use std::sync::LazyLock;

use regex::Regex;

use crate::{
    check::Facts,
    model::{Field, Object, ObjectId, Workload, flags::Flag, wiring},
};

/// Words of an option whose value is an address even with no scheme.
const OF_PEERS: [&str; 14] = [
    "addr",
    "address",
    "addresses",
    "backend",
    "broker",
    "brokers",
    "endpoint",
    "endpoints",
    "host",
    "hosts",
    "server",
    "servers",
    "upstream",
    "url",
];
/// Words of an option that holds a name to hand on, to put in a certificate or to compare with.
const OF_NAMES: [&str; 19] = [
    "inject",
    "sans",
    "sni",
    "dns",
    "advertise",
    "advertised",
    "allow",
    "allowed",
    "audience",
    "audiences",
    "external",
    "image",
    "issuer",
    "no",
    "origin",
    "origins",
    "public",
    "redirect",
    "san",
];

static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    let label = "[a-z0-9][a-z0-9-]*";
    let host = format!(r"(?<name>{label})(\.(?<namespace>{label})(?<suffix>\.svc(\.cluster\.local\.?)?)?)?");
    Regex::new(&format!(r"^((?<scheme>[a-z0-9+:]+):///?([^@/]*@)?)?{host}(:(?<port>[0-9]{{1,5}}))?([/?].*)?$"))
        .expect("a valid pattern")
});

pub struct Call<'a> {
    pub caller: Workload<'a>,
    /// Where the address is written.
    pub field: Field<'a>,
    /// It need not exist.
    pub service: ObjectId,
    pub port: Option<i64>,
    /// Whether the host ends in `.svc`, and so can be nothing but a Service.
    pub is_qualified: bool,
}

pub fn all<'a>(facts: &Facts<'a>) -> impl Iterator<Item = Call<'a>> {
    facts.workloads().flat_map(|caller| of(facts, &caller))
}

pub fn of<'a>(facts: &Facts<'a>, caller: &Workload<'a>) -> Vec<Call<'a>> {
    let flags = caller.all_containers().flat_map(|it| [Flag::of(&it), from_config_maps(facts, &it)].concat());
    let mut calls = Vec::new();
    for flag in flags.filter(|flag| !flag.has_any(&OF_NAMES)) {
        let addresses = flag.value.iter().flat_map(|value| value.split(','));
        calls.extend(addresses.filter_map(|address| call(facts, caller, &flag, address.trim())));
    }
    calls
}

/// The variables that name one key of a ConfigMap. One that is taken whole is mostly shared, and says little.
fn from_config_maps<'a>(facts: &Facts<'a>, container: &Field<'a>) -> Vec<Flag<'a>> {
    let variable = |entry: Field<'a>| {
        let from = entry.at("/valueFrom/configMapKeyRef");
        let map = facts.stack.find("ConfigMap", container.object.namespace(), from.get("name").str()?)?;
        Some(Flag::variable(entry.get("name").text(), map.at("/data").get(from.get("key").text())))
    };
    container.get("env").items().filter_map(variable).collect()
}

fn call<'a>(facts: &Facts<'a>, caller: &Workload<'a>, flag: &Flag<'a>, address: &str) -> Option<Call<'a>> {
    let parts = ADDRESS.captures(address)?;
    let part = |name| parts.name(name).map(|found| found.as_str());
    let service = ObjectId::core("Service", part("namespace").unwrap_or(caller.object.namespace()), &parts["name"]);
    let port = match (part("port"), part("scheme")) {
        (Some(port), _) => port.parse().ok(),
        (None, Some("http")) => Some(80),
        (None, Some("https")) => Some(443),
        (None, _) => None,
    };
    let is_qualified = part("suffix").is_some();
    let is_told = part("scheme").is_some() || flag.has_any(&OF_PEERS);
    let is_address = if is_qualified { is_told || port.is_some() } else { is_told && port.is_some() };
    // `shop.example` may as well be a site.
    let is_in_cluster = is_qualified || part("namespace").is_none() || facts.world.contains(&service);
    // A server is often told its own address as others see it.
    let is_own = facts.world.get(&service).is_some_and(|service| fronts(service, caller));
    let is_other = service.name == "localhost" || part("scheme").is_some_and(|scheme| scheme.contains("udp"));
    (is_address && is_in_cluster && !is_own && !is_other).then(|| Call {
        caller: caller.clone(),
        field: flag.field.clone(),
        service,
        port,
        is_qualified,
    })
}

pub fn fronts(service: &Object, workload: &Workload<'_>) -> bool {
    service.namespace() == workload.object.namespace() && wiring::selects(service, &workload.pod_labels())
}

/// A workload `client` with this in its container, beside the sound stack's `door`.
#[cfg(test)]
pub fn calling(container: &str) -> crate::check::stack_fixture::StackFixture {
    let client = crate::check::fixtures::deployment("client", "", container);
    crate::check::stack_fixture::StackFixture::sound()
        .plus(&client.replace("name: client", "name: client, namespace: shop"))
}
