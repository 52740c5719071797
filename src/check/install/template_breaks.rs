use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding},
};

pub const CHECK: Check = Check {
    id: "install/template-breaks",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A chart does not render once one of its features is switched on",
    cause: "A template includes a helper that nothing defines, or prints what is no valid YAML when an `enabled` of \
            the values is true. The default values never reach those lines, and so no test does.",
    remediation: "define the helper, or mend the indentation and the `-` of the actions",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for chart in facts.stages.iter().flat_map(|stage| &stage.chart) {
        out.judged();
        for fault in &chart.latent {
            let condition = fault
                .switch
                .as_ref()
                .map_or("where this line is reached".into(), |switch| format!("with {switch}=true"));
            let finding = Finding::warning(format!("the chart does not render {condition}: {}", fault.cause));
            let key = format!("{} {}", chart.release, fault.switch.as_ref().unwrap_or(&fault.cause));
            out.report(finding.source(Some(fault.source.clone())).key(key));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        check::{Status, fixtures},
        evidence::chart::LatentFault,
        model::SourceFile,
    };

    #[test]
    fn the_switch_is_named() {
        let mut evidence = fixtures::charted("", &fixtures::named("v1", "ConfigMap", ""));
        assert_eq!(CHECK.status(&evidence), Status::Passed);
        let fault = LatentFault {
            source: SourceFile::new("a", "").at(1),
            switch: Some("ui.enabled".into()),
            cause: String::new(),
        };
        evidence.stages[0].chart.as_mut().unwrap().latent.push(fault);
        assert!(CHECK.fires(&evidence).message.contains("with ui.enabled=true"));
    }
}
