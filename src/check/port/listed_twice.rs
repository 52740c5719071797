use crate::{
    check::{Check, Facts, Outcome},
    evidence::Installer,
    model::{ApplyMode, Depth, Finding, Symptom, Workload, wiring},
};

pub const CHECK: Check = Check {
    id: "port/listed-twice",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A container lists one port twice",
    cause: "Number and protocol are the key of the list. Server-side apply refuses a key that occurs twice, and \
            client-side apply takes it but loses one of the entries in a later patch.",
    remediation: "keep one of the entries, and use its name everywhere",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for stage in &facts.stages {
        for workload in stage.objects.iter().filter_map(Workload::of) {
            let id = workload.object.id();
            for container in workload.all_containers() {
                let mut seen = Vec::new();
                for entry in container.get("ports").items() {
                    out.judged();
                    let Some(port) = entry.get("containerPort").int() else { continue };
                    let key = (port, wiring::protocol(&entry));
                    if !seen.contains(&key) {
                        seen.push(key);
                        continue;
                    }
                    let is_refused = match facts.install {
                        Some(_) => {
                            facts.refusals().any(|r| r.object == *id && r.status.message.contains("duplicate entries"))
                        }
                        None => stage.installer == Installer::Manifests(ApplyMode::ServerSide),
                    };
                    let name = container.get("name").text();
                    let message =
                        format!("container {name} of {id} lists port {port} twice, which server-side apply refuses");
                    let finding = Finding::error_if(is_refused, message).at(&entry.get("containerPort"));
                    let finding = finding.label("listed before").key(format!("{name}:{port}"));
                    out.report(finding.explains_if(is_refused, Symptom::Refused(id.clone())));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, stack_fixture::StackFixture};

    #[rstest]
    #[case("TCP", ApplyMode::ServerSide, Status::Failed)]
    #[case("TCP", ApplyMode::ClientSide, Status::Warned)]
    #[case("UDP", ApplyMode::ServerSide, Status::Passed)]
    fn number_and_protocol_are_the_key(#[case] protocol: &str, #[case] mode: ApplyMode, #[case] expected: Status) {
        let ports = format!("{{containerPort: 8443, protocol: {protocol}}}, {{name: https");
        let mut evidence = StackFixture::sound().with("{name: https", &ports).linted();
        evidence.stages[0].installer = Installer::Manifests(mode);
        assert_eq!(CHECK.status(&evidence), expected);
    }
}
