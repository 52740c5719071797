//! Who may do what, as far as the given roles and bindings tell.

use std::collections::{BTreeMap, BTreeSet};

use super::{Field, Key, Object, ObjectId, Objects, selector};

/// A request to judge.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub verb: &'a str,
    pub group: &'a str,
    /// With its subresource, as in `widgets/finalizers`.
    pub resource: &'a str,
    /// `None` asks whether it is allowed in any namespace at all.
    pub namespace: Option<&'a str>,
    /// `None` asks whether it is allowed for any name at all.
    pub name: Option<&'a str>,
}

impl<'a> Request<'a> {
    /// A request in any namespace, for any name.
    pub fn new(verb: &'a str, group: &'a str, resource: &'a str) -> Self {
        Self { verb, group, resource, namespace: None, name: None }
    }

    /// The same request about one object.
    pub fn on(self, id: &'a ObjectId) -> Self {
        Self { namespace: Some(&id.namespace), name: Some(&id.name), ..self }
    }

    /// Whether an entry of a role's `rules` covers this request, wherever the role is bound.
    pub fn is_covered_by(&self, rule: &Field<'_>) -> bool {
        let lists = |key, wanted: &str| rule.get(key).strings().any(|entry| entry == "*" || entry == wanted);
        let any_parent = self.resource.split_once('/').map(|(_, subresource)| format!("*/{subresource}"));
        let names: Vec<_> = rule.get("resourceNames").strings().collect();
        lists("verbs", self.verb)
            && lists("apiGroups", self.group)
            && (lists("resources", self.resource) || any_parent.is_some_and(|resource| lists("resources", &resource)))
            && (names.is_empty() || self.name.is_none_or(|name| names.contains(&name)))
    }
}

/// One rule that an account holds.
#[derive(Clone, Debug)]
pub struct Grant<'a> {
    /// Its `object` is the role.
    pub rule: Field<'a>,
    /// Where it holds; empty for everywhere.
    pub namespace: &'a str,
}

/// All that one ServiceAccount is granted.
#[derive(Clone, Debug, Default)]
pub struct Permissions<'a> {
    pub grants: Vec<Grant<'a>>,
    /// Bindings to roles that are not among the objects, such as the built-in ones before a cluster is seen.
    pub unresolved: Vec<&'a Object>,
}

impl<'a> Permissions<'a> {
    pub fn of(objects: &'a Objects, account: &ObjectId) -> Self {
        let mut permissions = Self::default();
        for binding in bindings_of(objects, account) {
            match role_of(objects, binding) {
                Some(role) => {
                    let grant = |rule| Grant { rule, namespace: binding.namespace() };
                    permissions.grants.extend(rules_of(objects, role).into_iter().map(grant));
                }
                None => permissions.unresolved.push(binding),
            }
        }
        permissions
    }

    /// The first rule that allows the request.
    pub fn grant(&self, request: Request<'_>) -> Option<&Grant<'a>> {
        self.grants.iter().find(|grant| reaches(grant.namespace, request) && request.is_covered_by(&grant.rule))
    }

    pub fn allows(&self, request: Request<'_>) -> bool {
        let is_admin = |binding: &&Object| {
            binding.at("/roleRef/name").text() == "cluster-admin" && reaches(binding.namespace(), request)
        };
        self.grant(request).is_some() || self.unresolved.iter().any(is_admin)
    }
}

fn reaches(granted_in: &str, request: Request<'_>) -> bool {
    granted_in.is_empty() || request.namespace.is_none_or(|namespace| namespace == granted_in)
}

/// What any of the accounts that some workloads run as is granted, by the namespace in which it holds.
pub struct Powers<'a>(BTreeMap<&'a str, Permissions<'a>>);

impl<'a> Powers<'a> {
    /// Of `actors`' workloads, by the roles in `objects`.
    pub fn of(objects: &'a Objects, actors: &Objects) -> Self {
        let accounts: BTreeSet<_> = actors.workloads().map(|workload| workload.account()).collect();
        let mut all: BTreeMap<_, Permissions<'_>> = BTreeMap::new();
        for Permissions { grants, unresolved } in accounts.iter().map(|account| Permissions::of(objects, account)) {
            grants.into_iter().for_each(|grant| all.entry(grant.namespace).or_default().grants.push(grant));
            unresolved
                .into_iter()
                .for_each(|binding| all.entry(binding.namespace()).or_default().unresolved.push(binding));
        }
        Self(all)
    }

    pub fn allow(&self, request: Request<'_>) -> bool {
        match request.namespace {
            Some(namespace) => ["", namespace].iter().filter_map(|place| self.0.get(place)).any(|p| p.allows(request)),
            None => self.0.values().any(|permissions| permissions.allows(request)),
        }
    }
}

pub fn bindings(objects: &Objects) -> impl Iterator<Item = &Object> {
    objects.of_kind("RoleBinding").chain(objects.of_kind("ClusterRoleBinding"))
}

/// The role that a binding refers to.
pub fn role_of<'a>(objects: &'a Objects, binding: &Object) -> Option<&'a Object> {
    let kind = binding.at("/roleRef/kind").text();
    objects.find(kind, if kind == "Role" { binding.namespace() } else { "" }, binding.at("/roleRef/name").text())
}

/// The user that an account's requests come from.
pub fn user_of(account: &ObjectId) -> String {
    format!("system:serviceaccount:{}:{}", account.namespace, account.name)
}

/// The groups that every account of a namespace is in.
pub fn groups_in(namespace: &str) -> [String; 3] {
    ["system:serviceaccounts".into(), format!("system:serviceaccounts:{namespace}"), "system:authenticated".into()]
}

fn bindings_of<'a>(objects: &'a Objects, account: &ObjectId) -> Vec<&'a Object> {
    let ObjectId { namespace, name, .. } = account;
    let (user, groups) = (user_of(account), groups_in(namespace));
    let subjects = groups.iter().chain([&user]).map(|name| Key::Subject { namespace: "", name });
    let mut bindings = Vec::from_iter(
        [Key::Subject { namespace, name }].into_iter().chain(subjects).flat_map(|key| objects.with(key)),
    );
    bindings.sort_by_key(|binding| (binding.namespace().is_empty(), binding.id()));
    bindings.dedup_by_key(|binding| binding.id());
    bindings
}

/// Whether Kubernetes fills this role's rules in.
pub fn is_aggregated(object: &Object) -> bool {
    object.is("ClusterRole") && object.at("/aggregationRule").exists()
}

/// The ClusterRoles that an aggregated one takes its rules from.
pub fn aggregated_into<'a>(objects: &'a Objects, role: &Object) -> Vec<&'a Object> {
    let Some(selectors) = role.at("/aggregationRule/clusterRoleSelectors").value.as_array() else { return Vec::new() };
    let is_part = |part: &&Object| selectors.iter().any(|selector| selector::matches(selector, part.labels().value));
    objects.of_kind("ClusterRole").filter(|part| part.id() != role.id()).filter(is_part).collect()
}

/// The rules that a role ends up with. An aggregated role keeps none of its own.
pub fn rules_of<'a>(objects: &'a Objects, role: &'a Object) -> Vec<Field<'a>> {
    let (mut rules, mut seen, mut open) = (Vec::new(), BTreeSet::new(), vec![role]);
    while let Some(role) = open.pop() {
        if !seen.insert(role.id()) {
            continue;
        }
        if role.at("/aggregationRule").exists() {
            open.extend(aggregated_into(objects, role));
        } else {
            rules.extend(role.at("/rules").items());
        }
    }
    rules
}

/// The resource name of an object's kind: from its CRD, else by the English plural that Kubernetes uses.
pub fn resource_of(objects: &Objects, id: &ObjectId) -> String {
    if let Some(crd) = objects.definition_of(id) {
        return crd.at("/spec/names/plural").text().to_owned();
    }
    match id.kind.to_lowercase() {
        kind if kind == "endpoints" => kind,
        kind if kind.ends_with('s') => kind + "es",
        kind if kind.ends_with('y') && !kind.ends_with("ay") => format!("{}ies", &kind[..kind.len() - 1]),
        kind => kind + "s",
    }
}
