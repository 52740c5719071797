use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Field, Finding},
};

pub const CHECK: Check = Check {
    id: "install/duplicate-key",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A chart renders a key twice in one map",
    cause: "Helm silently keeps the later value. Post-renderers, kustomize and Flux refuse the whole release.",
    remediation: "print the key once; labels from two helpers can be combined with `merge`",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for object in facts.stack.iter().filter(|object| object.template().is_some()) {
        out.judged();
        for pointer in object.origin().iter().flat_map(|origin| &origin.repeated_keys) {
            let key = Field::unescape(pointer.rsplit('/').next().unwrap_or_default());
            let finding =
                Finding::warning(format!("{} has the key `{key}` twice", object.id())).at(&object.at(pointer));
            out.report(finding.label("this one counts").key(pointer).alike_in(key));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        check::{Status, fixtures},
        model::{Object, Origin},
    };

    #[test]
    fn it_fires_for_a_repeated_key_only() {
        let mut evidence =
            fixtures::charted("", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: b}}");
        assert_eq!(CHECK.status(&evidence), Status::Passed);
        evidence.stages[0].edit(|object| {
            let origin = Origin { repeated_keys: vec!["/data/a".into()], ..(**object.origin()?).clone() };
            Some(Object::with_origin(object.json().clone(), Some(origin.into())))
        });
        assert!(CHECK.fires(&evidence).message.contains("`a` twice"));
    }
}
