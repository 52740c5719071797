use std::collections::HashSet;

use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Field, Finding, ObjectId, Workload},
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

/// A container's mount of one of the stack's ConfigMaps.
struct Mount<'a> {
    container: Field<'a>,
    field: Field<'a>,
    map: &'a ObjectId,
    files: Vec<&'a str>,
}

impl<'a> Mount<'a> {
    /// The file or folder of the volume that it takes, or nothing for all of them.
    fn part(&self) -> Option<&'a str> {
        self.field.get("subPath").text().split('/').find(|part| !["", ".", "..data"].contains(part))
    }
}

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let mounts: Vec<_> = facts.workloads().flat_map(|workload| mounts_of(facts, &workload)).collect();
    let taken: HashSet<_> = mounts.iter().map(|mount| (mount.map, mount.part())).collect();
    for mount @ Mount { container, field, map, files } in &mounts {
        out.judged();
        let (path, tops) = (field.get("mountPath"), || files.iter().map(|file| file.split('/').next()));
        // Charts mount a file that only some values bring. It is a slip only if another file is left over.
        let has_spare = !taken.contains(&(*map, None)) && tops().any(|top| !taken.contains(&(*map, top)));
        let (place, label) = match mount.part() {
            None if is_named_as_file(path.text(), files, container) => (path.clone(), "no subPath".to_owned()),
            part @ Some(_) if has_spare && tops().all(|top| top != part) => {
                (field.get("subPath"), format!("no such file in {map}"))
            }
            _ => continue,
        };
        let message = format!("the pods of {} find a folder at {}, and no file", field.object.id(), path.text());
        out.report(Finding::warning(message).at(&place).label(label).key(path.text()).alike_in((map, mount.part())));
    }
}

fn mounts_of<'a>(facts: &Facts<'a>, workload: &Workload<'a>) -> Vec<Mount<'a>> {
    let fields =
        workload.all_containers().flat_map(|it| it.get("volumeMounts").items().map(move |field| (it.clone(), field)));
    let mount = |(container, field): (Field<'a>, Field<'a>)| {
        let (map, files) = files_of(facts, workload, field.get("name").text())?;
        (!field.get("subPathExpr").exists()).then_some(Mount { container, field, map, files })
    };
    fields.filter_map(mount).collect()
}

/// A volume's ConfigMap, and the volume's files. One that is shipped empty is filled by something else.
fn files_of<'a>(facts: &Facts<'a>, workload: &Workload<'a>, name: &str) -> Option<(&'a ObjectId, Vec<&'a str>)> {
    let volume = workload.spec().get("volumes").items().find(|it| it.get("name").text() == name)?.get("configMap");
    let map = facts.stack.find("ConfigMap", workload.object.namespace(), volume.get("name").str()?)?;
    let mut files: Vec<_> =
        volume.get("items").items().map(|item| item.get("path").text().trim_start_matches("./")).collect();
    if files.is_empty() {
        files.extend(map.at("/data").entries().chain(map.at("/binaryData").entries()).map(|(key, _)| key));
    }
    (!files.is_empty() && volume.get("optional").bool() != Some(true)).then_some((map.id(), files))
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
    #[case("mountPath: /a, subPath: ..data/web.conf}, {name: v, mountPath: /b, subPath: off.conf", "", Status::Passed)]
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
