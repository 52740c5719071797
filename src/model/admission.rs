//! Whether the API server would send the creation or deletion of an object to an admission webhook.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Field, KubeVersion, Object, Objects, rbac, selector, webhook::Webhook};

/// A request about one object.
pub struct Request<'a> {
    object: &'a Object,
    operation: &'static str,
    resource: String,
    /// The labels that a `namespaceSelector` is held against; `None` where it does not apply.
    namespace_labels: Option<Value>,
    user: &'a str,
}

impl<'a> Request<'a> {
    pub fn delete(object: &'a Object, world: &Objects, version: KubeVersion) -> Self {
        Self { operation: "DELETE", ..Self::create(object, "installer", world, version) }
    }

    pub fn create(object: &'a Object, user: &'a str, world: &Objects, version: KubeVersion) -> Self {
        let home = if object.is("Namespace") { Some(object.id().clone()) } else { object.id().namespace_id() };
        let namespace_labels = home.map(|home| {
            let written = world.get(&home).and_then(|namespace| namespace.labels().value.as_object());
            let mut labels = written.cloned().unwrap_or_default();
            if version.minor >= 21 {
                labels.insert("kubernetes.io/metadata.name".into(), home.name.into());
            }
            labels.into()
        });
        Self { object, operation: "CREATE", resource: rbac::resource_of(world, object.id()), namespace_labels, user }
    }

    /// Whether one of the hook's rules names the object's kind. That holds alike for all of one kind and version.
    pub fn is_covered(&self, hook: &Webhook<'_>) -> bool {
        hook.entry.value["rules"].as_array().into_iter().flatten().any(|rule| self.is_covered_by(rule, hook))
    }

    /// Whether the hook is called, or `None` if that hangs on a match condition that only an API server can evaluate.
    pub fn reaches(&self, hook: &Webhook<'_>) -> Option<bool> {
        let entry = hook.entry.value;
        let is_selected = hook.is_admission()
            && self.object.id().group != "admissionregistration.k8s.io"
            && self.is_covered(hook)
            && selector::matches(&entry["objectSelector"], self.object.labels().value)
            && self.namespace_labels.iter().all(|labels| selector::matches(&entry["namespaceSelector"], labels));
        if !is_selected {
            return Some(false);
        }
        let conditions: Vec<_> = hook.entry.get("matchConditions").items().map(|c| self.meets(&c)).collect();
        if conditions.contains(&Some(false)) { Some(false) } else { (!conditions.contains(&None)).then_some(true) }
    }

    fn version(&self) -> &str {
        self.object.api_version().rsplit('/').next().unwrap_or_default()
    }

    fn is_covered_by(&self, rule: &Value, hook: &Webhook<'_>) -> bool {
        let lists = |key: &str, wanted: &str| {
            rule[key].as_array().into_iter().flatten().any(|entry| entry == wanted || entry == "*" || entry == "*/*")
        };
        let scope = if self.object.namespace().is_empty() { "Cluster" } else { "Namespaced" };
        let converts = || {
            let by_default = !hook.owner.api_version().ends_with("/v1beta1");
            self.resource != "pods" && hook.entry.get("matchPolicy").str().map_or(by_default, |p| p == "Equivalent")
        };
        lists("resources", &self.resource)
            && lists("apiGroups", &self.object.id().group)
            && lists("operations", self.operation)
            && (lists("apiVersions", self.version()) || converts())
            && rule["scope"].as_str().is_none_or(|wanted| wanted == "*" || wanted == scope)
    }

    fn meets(&self, condition: &Field<'_>) -> Option<bool> {
        let id = self.object.id();
        let groups = match self.user.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':')) {
            Some((home, _)) => json!(rbac::groups_in(home)),
            None => json!(["system:masters", "system:authenticated"]),
        };
        let request = json!({
            "operation": self.operation,
            "namespace": id.namespace,
            "name": self.object.at("/metadata/name").text(),
            "kind": {"group": id.group, "version": self.version(), "kind": id.kind},
            "resource": {"group": id.group, "version": self.version(), "resource": self.resource},
            "userInfo": {"username": self.user, "groups": groups},
            "dryRun": false,
        });
        let environment = Arc::new(cel::Env::stdlib());
        let program = environment.compile(condition.get("expression").text()).ok()?;
        let mut context = cel::Context::with_env(environment);
        let [own, other] = if self.operation == "DELETE" { ["oldObject", "object"] } else { ["object", "oldObject"] };
        for (name, value) in [(own, self.object.json()), (other, &Value::Null), ("request", &request)] {
            context.add_variable(name, value).ok()?;
        }
        if let Ok(cel::Value::Bool(met)) = program.execute(&context) { Some(met) } else { None }
    }
}
