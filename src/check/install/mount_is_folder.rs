use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Field, Finding, Workload},
};

pub const CHECK: Check = Check {
    id: "install/mount-is-folder",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A file of a ConfigMap is mounted so that the container finds a folder in its place",
    cause: "With no `subPath` the whole ConfigMap is mounted as a folder, and for a `subPath` that is none of its keys \
            the kubelet makes an empty one. The container fails with \"not a directory\", or runs without its settings.",
    remediation: "set `subPath` to the key",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for workload in facts.stack.workloads() {
        let id = workload.object.id();
        for container in workload.all_containers() {
            for mount in container.get("volumeMounts").items().filter(|mount| !mount.get("subPathExpr").exists()) {
                let Some((map, files)) = files_of(facts, &workload, mount.get("name").text()) else { continue };
                out.judged();
                let (path, part) = (mount.get("mountPath"), mount.get("subPath"));
                let (field, label) = match part.text().trim_start_matches("./").split('/').next().unwrap_or_default() {
                    "" | "." if is_named_as_file(path.text(), &files, &container) => (&path, "no subPath".to_owned()),
                    "" | "." => continue,
                    first if files.iter().any(|file| file.split('/').next() == Some(first)) => continue,
                    _ => (&part, format!("no such file in ConfigMap {map}")),
                };
                let finding =
                    Finding::warning(format!("the pods of {id} find a folder at {}, and no file", path.text()));
                out.report(finding.at(field).label(label).key(path.text()).alike_in((map, part.text())));
            }
        }
    }
}

/// The name of a volume's ConfigMap, and the volume's files. One that is shipped empty is filled by something else.
fn files_of<'a>(facts: &Facts<'a>, workload: &Workload<'a>, name: &str) -> Option<(&'a str, Vec<&'a str>)> {
    let volume = workload.spec().get("volumes").items().find(|it| it.get("name").text() == name)?.get("configMap");
    let map = facts.stack.find("ConfigMap", workload.object.namespace(), volume.get("name").str()?)?;
    let mut files: Vec<_> =
        volume.get("items").items().map(|item| item.get("path").text().trim_start_matches("./")).collect();
    if files.is_empty() {
        files.extend(map.at("/data").entries().chain(map.at("/binaryData").entries()).map(|(key, _)| key));
    }
    (!files.is_empty() && volume.get("optional").bool() != Some(true)).then_some((map.name(), files))
}

/// Whether a path ends in the name of one of the files, and the container is told of nothing below it.
fn is_named_as_file(path: &str, files: &[&str], container: &Field<'_>) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    name.contains('.') && files.contains(&name) && !container.value.to_string().contains(&format!("{path}/"))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, fixtures};

    #[rstest]
    #[case("mountPath: /etc/web.conf", "", Status::Warned)]
    #[case("mountPath: /etc/web.conf, subPath: www.conf", "", Status::Warned)]
    #[case("mountPath: /etc/web.conf, subPath: web.conf", "items: [{key: web.conf, path: a}]", Status::Warned)]
    #[case("mountPath: /etc/web.conf, subPath: web.conf", "", Status::Passed)]
    #[case("mountPath: /etc/web, subPath: a", "items: [{key: web.conf, path: a/b}]", Status::Passed)]
    #[case("mountPath: /etc/web", "", Status::Passed)]
    #[case("mountPath: /told/web.conf", "", Status::Passed)]
    #[case("mountPath: /etc/web.conf, subPath: www.conf", "optional: true", Status::NotApplicable)]
    fn a_file_needs_its_key_as_sub_path(#[case] mount: &str, #[case] source: &str, #[case] expected: Status) {
        let container = format!("args: [/told/web.conf/web.conf], volumeMounts: [{{name: v, {mount}}}]");
        let volumes = format!("volumes: [{{name: v, configMap: {{name: web, {source}}}}}], containers:");
        let workload = fixtures::deployment("web", "", &container).replace("containers:", &volumes);
        let stack = workload + &fixtures::named("v1", "ConfigMap", "data: {web.conf: a}");
        assert_eq!(CHECK.status(&fixtures::linted(&stack)), expected);
    }
}
