//! What a role allows, and whom a binding allows it, that it did not before.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Field, Object, rbac::Request};

pub(super) fn wider(old: Option<&Object>, new: &Object) -> Vec<String> {
    if new.is("Role") || new.is("ClusterRole") {
        wider_rules(old, new)
    } else if new.is("RoleBinding") || new.is("ClusterRoleBinding") {
        grants(new).difference(&old.map(grants).unwrap_or_default()).cloned().collect()
    } else {
        Vec::new()
    }
}

fn grants(binding: &Object) -> BTreeSet<String> {
    let named = |field: Field<'_>| {
        let namespace = field.get("namespace").str().map(|namespace| format!("{namespace}/")).unwrap_or_default();
        format!("{} {namespace}{}", field.get("kind").text(), field.get("name").text())
    };
    let role = named(binding.at("/roleRef"));
    binding.at("/subjects").items().map(|subject| format!("now grants {role} to {}", named(subject))).collect()
}

/// One line for each set of verbs, with all that it is newly allowed on.
fn wider_rules(old: Option<&Object>, new: &Object) -> Vec<String> {
    let had: Vec<_> = old.iter().flat_map(|old| old.at("/rules").items()).collect();
    let mut gained: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for rule in new.at("/rules").items() {
        for verb in rule.get("verbs").strings() {
            for target in new_resources(&rule, verb, &had).into_iter().chain(new_paths(&rule, verb, &had)) {
                gained.entry(target).or_default().insert(verb);
            }
        }
    }
    let mut by_verbs: BTreeMap<Vec<&str>, Vec<String>> = BTreeMap::new();
    for (target, verbs) in gained {
        by_verbs.entry(verbs.into_iter().collect()).or_default().push(target);
    }
    by_verbs
        .iter()
        .map(|(verbs, targets)| format!("now allows {} on {}", verbs.join(", "), targets.join(", ")))
        .collect()
}

fn new_resources(rule: &Field<'_>, verb: &str, had: &[Field<'_>]) -> Vec<String> {
    let mut names: Vec<_> = rule.get("resourceNames").strings().collect();
    if names.is_empty() {
        // No object has this name, so only a rule for all names covers it.
        names.push("");
    }
    let mut targets = Vec::new();
    for group in rule.get("apiGroups").strings() {
        for resource in rule.get("resources").strings() {
            let target = if group.is_empty() { resource.to_owned() } else { format!("{resource}.{group}") };
            for &name in &names {
                let request = Request { name: Some(name), ..Request::new(verb, group, resource) };
                if !had.iter().any(|rule| request.is_covered_by(rule)) {
                    targets.push(if name.is_empty() { target.clone() } else { format!("{target} named {name}") });
                }
            }
        }
    }
    targets
}

fn new_paths(rule: &Field<'_>, verb: &str, had: &[Field<'_>]) -> Vec<String> {
    let covers = |rule: &Field<'_>, path: &str| {
        let matches =
            |pattern: &str| pattern.strip_suffix('*').map_or(pattern == path, |start| path.starts_with(start));
        rule.get("verbs").strings().any(|had| had == "*" || had == verb)
            && rule.get("nonResourceURLs").strings().any(matches)
    };
    let paths = rule.get("nonResourceURLs").strings();
    paths.filter(|path| !had.iter().any(|rule| covers(rule, path))).map(str::to_owned).collect()
}
