//! Brings the evidence of an earlier bundle to today's format.

use serde_json::{Value, json};

use crate::model::{ObjectId, Status};

/// Version 1 had a refusal's words in place of its `Status`, and a list of its own for each kind of intervention.
pub fn from_version_1(evidence: &mut Value) {
    let mut writers = Value::Null;
    for pointer in ["/install", "/reinstall", "/uninstall", "/uninstall/again"] {
        let Some(pass) = evidence.pointer_mut(pointer).filter(|pass| pass.is_object()) else { continue };
        for refusal in items(pass, "refusals") {
            refusal["status"] = status_of(refusal);
        }
        let forced = |conflict: &mut Value| json!({"object": conflict["object"], "workaround": "forced-conflict", "status": status_of(conflict)});
        pass["interventions"] = items(pass, "conflicts").map(forced).collect();
        pass["remaining"] = items(pass, "leftovers").map(Value::take).collect();
        if writers.is_null() || pointer == "/reinstall" {
            writers = pass["installers"].take();
        }
    }
    let created = |name: &mut Value| {
        let object = ObjectId::core("", name.as_str().unwrap_or_default(), "");
        json!({"object": object, "workaround": "created-namespace"})
    };
    let created: Vec<_> =
        evidence.get_mut("madeNamespaces").and_then(Value::as_array_mut).into_iter().flatten().map(created).collect();
    if let Some(Value::Array(interventions)) = evidence.pointer_mut("/install/interventions") {
        interventions.extend(created);
    }
    evidence.as_object_mut().into_iter().for_each(|evidence| _ = evidence.insert("writers".into(), writers.take()));
}

fn items<'v>(pass: &'v mut Value, key: &str) -> impl Iterator<Item = &'v mut Value> {
    pass.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten().filter(|item| item.is_object())
}

fn status_of(refusal: &Value) -> Value {
    json!(Status::of_words(refusal["message"].as_str().unwrap_or_default()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        check::{self, fixtures},
        evidence::Evidence,
    };

    #[test]
    fn all_that_version_1_recorded_is_still_reported() {
        let map =
            |name| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, namespace: shop}}}}\n---\n");
        let mut old = json!(fixtures::installed(&(map("a") + &map("b"))));
        let said = |name, message| json!([{"object": ObjectId::core("ConfigMap", "shop", name), "stage": 0, "healed": false, "message": message}]);
        old["install"]["refusals"] = said("a", "ConfigMap \"a\" is invalid: data[a b]: Invalid value");
        old["reinstall"]["conflicts"] = said("b", "Apply failed with 1 conflict: conflict with \"tuner\": .data.mode");
        old["madeNamespaces"] = json!(["shop"]);
        old["uninstall"] = json!({"leftovers": fixtures::objects(&map("c"))});
        from_version_1(&mut old);
        let findings = check::judge(&serde_json::from_value::<Evidence>(old).unwrap(), &check::all()).findings;
        let mut checks: Vec<_> = findings.iter().map(|finding| finding.check.as_str()).collect();
        checks.sort_unstable();
        assert_eq!(
            checks,
            ["idempotency/conflict", "install/namespace-missing", "install/refused", "uninstall/leftover"]
        );
    }
}
