//! What is sent while the API server is still starting must fare exactly as it would later.

mod common;

use common::{Desk, Ran};
use rstest::rstest;
use serde_json::{Value, json};

/// A CRD that is large enough to be preceded by an outline, with this field beside its many others.
fn definition(size: Value) -> Value {
    let mut fields: Value = (0..300).map(|n| (format!("field{n}"), json!({"type": "string"}))).collect();
    fields["size"] = size;
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "carts.shop.example"},
        "spec": {
            "group": "shop.example",
            "scope": "Namespaced",
            "names": {"kind": "Cart", "plural": "carts"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })
}

/// With a conversion webhook whose CA is a placeholder.
fn converted(mut definition: Value) -> Value {
    let client = json!({"service": {"namespace": "default", "name": "convert"}, "caBundle": "Cg=="});
    definition["spec"]["conversion"] =
        json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}});
    definition
}

fn cart(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "shop.example/v1", "kind": "Cart", "metadata": {"name": name}, "spec": spec})
}

/// Runs a stack with a head start, and again behind a `given` stage, which rules one out. Both must end alike.
fn run_both_ways(objects: &[Value], kubernetes: &str) -> (Ran, Value) {
    let stack: Vec<_> = objects.iter().map(|object| format!("{object:#}\n")).collect();
    let run = |given: &str| {
        let desk = Desk::new();
        let suite = "apiVersion: shakedown/v1\nkind: Suite\nname: shop\ninstall: [{manifests: [stack.yaml]}]\n";
        desk.write("stack.yaml", stack.join("---\n")).write("suite.yaml", format!("{suite}{given}"));
        desk.write("given.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: given}}");
        let ran = desk.run(["run", "suite.yaml", "--kubernetes", kubernetes]);
        let resources: Value = serde_json::from_str(&desk.read("shakedown-report/resources/shop.json")).unwrap();
        (ran, resources["objects"].clone())
    };
    let (early, late) = (run(""), run("given: [{manifests: [given.yaml]}]"));
    // Some refusals quote an address in the server's memory.
    let said = |ran: &Ran| -> Vec<_> {
        let observed = |finding: &common::Finding| finding.observed().split("0x").next().map(str::to_owned);
        ran.findings().iter().map(|finding| (finding.check.clone(), finding.line(), observed(finding))).collect()
    };
    assert_eq!((early.0.code, said(&early.0)), (late.0.code, said(&late.0)), "{}", early.0.stderr);
    assert_eq!(early.1, late.1);
    early
}

#[rstest]
fn the_whole_schema_judges_the_first_object_of_a_large_crd(#[values("1.30", "1.34")] kubernetes: &str) {
    let definition = definition(json!({"type": "integer", "default": 3, "maximum": 9}));
    let objects = [definition, cart("plain", json!({})), cart("overfull", json!({"size": 10}))];
    let (ran, resources) = run_both_ways(&objects, kubernetes);
    assert_eq!(ran.exits(1).only("install/refused").name(), "overfull");
    let plain = resources.as_array().unwrap().iter().find(|object| object["json"]["kind"] == "Cart").unwrap();
    assert_eq!(plain["json"]["spec"], json!({"size": 3}));
}

#[rstest]
#[case::not_structural(json!({"description": "has no type"}), "Required value")]
#[case::wrong_default(json!({"type": "integer", "default": "many"}), "must be of type integer")]
#[case::broken_rule(json!({"type": "integer", "x-kubernetes-validations": [{"rule": "self.no"}]}), "compilation failed")]
#[case::set_of_maps(json!({"type": "array", "x-kubernetes-list-type": "set", "items": {"type": "object"}}), "atomic")]
fn a_faulty_large_crd_is_refused_as_a_new_one_and_leaves_no_outline(#[case] size: Value, #[case] words: &str) {
    // With no CA to trust, the server cannot see for itself that a deleted outline has no objects.
    let (ran, resources) = run_both_ways(&[converted(definition(size))], "1.30");
    let refusal = ran.exits(1).only("install/refused");
    assert!(refusal.observed().contains(words), "{refusal:?}");
    assert_eq!(resources, json!([]));
}

#[rstest]
fn a_placeholder_in_a_large_crd_is_replaced_and_then_fought_over(#[values("1.30", "1.34")] kubernetes: &str) {
    let mut definition = converted(definition(json!({"type": "integer"})));
    definition["metadata"]["annotations"] = json!({"cert-manager.io/inject-ca-from": "default/serving"});
    let issued = |kind, spec| json!({"apiVersion": "cert-manager.io/v1", "kind": kind, "metadata": {"name": "serving"}, "spec": spec});
    let names = json!({"secretName": "serving", "issuerRef": {"name": "serving"}, "dnsNames": ["convert.default.svc"]});
    let objects = [definition, issued("Issuer", json!({"selfSigned": {}})), issued("Certificate", names)];
    let (ran, _) = run_both_ways(&objects, kubernetes);
    let of_crd: Vec<_> =
        ran.findings().into_iter().filter(|finding| finding.check.starts_with("idempotency/")).collect();
    assert!(of_crd.iter().any(|finding| finding.observed().contains("caBundle")), "{}", ran.stdout);
}

#[test]
fn what_the_cluster_makes_by_itself_is_amended_and_not_preempted() {
    let object = |version, kind, name| json!({"apiVersion": version, "kind": kind, "metadata": {"name": name, "labels": {"shop": "yes"}}});
    let mut token = object("v1", "Secret", "access");
    token["type"] = "kubernetes.io/service-account-token".into();
    token["metadata"]["annotations"] = json!({"kubernetes.io/service-account.name": "default"});
    let objects = [
        token,
        object("v1", "ServiceAccount", "builder"),
        object("v1", "ServiceAccount", "default"),
        object("v1", "ConfigMap", "settings"),
        object("rbac.authorization.k8s.io/v1", "ClusterRole", "system:monitoring"),
    ];
    let (ran, resources) = run_both_ways(&objects, "1.34");
    ran.exits(0);
    assert_eq!(resources.as_array().unwrap().len(), objects.len());
}

#[test]
fn a_namespace_of_the_cluster_is_labelled_and_stays() {
    let metadata = json!({"name": "kube-system", "labels": {"shop": "yes"}});
    run_both_ways(&[json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})], "1.34").0.exits(0);
}
