use super::values;
use crate::{
    check::{Check, Facts, Outcome},
    evidence::chart::Chart,
    model::{Depth, Finding},
};

pub const CHECK: Check = Check {
    id: "install/integer-as-float",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A chart renders an integer as a float, such as 2.097152e+06",
    cause: "Helm reads every number in a values file as a float, and prints one of a million or more with an \
            exponent. A program that expects an integer cannot parse it.",
    remediation: "pipe the value through `int64`",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for (stage, chart) in facts.stages.iter().filter_map(|stage| Some((stage, stage.chart.as_ref()?))) {
        out.judged();
        for object in stage.objects.iter().filter(|object| !object.is("CustomResourceDefinition")) {
            for field in values::find(object, |text| Chart::floats_in(text).next().is_some()) {
                // A quantity and a PromQL expression may be written so.
                let takes_floats = field.pointer.contains("/resources/") || field.pointer.ends_with("/expr");
                let Some(float) =
                    Chart::floats_in(field.text()).find(|float| !takes_floats && !chart.floats.contains(*float))
                else {
                    continue;
                };
                let shown = if object.is("Secret") { "a float" } else { float };
                let finding = Finding::warning(format!("{} gets an integer as {shown}", object.id()));
                out.report(finding.at(&field).label("printed as a float").key(&field.pointer));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, fixtures};

    #[rstest]
    #[case("--max=2.097152e+06", Status::Warned)]
    #[case("1e+09", Status::Passed)]
    #[case("2097152 1.5e+00", Status::Passed)]
    fn what_the_chart_spells_so_itself_is_meant(#[case] text: &str, #[case] expected: Status) {
        let mut evidence = fixtures::charted(
            "",
            &format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, data: {{a: '{text}'}}}}"),
        );
        evidence.stages[0].chart.as_mut().unwrap().floats.insert("1e+09".into());
        assert_eq!(CHECK.status(&evidence), expected);
    }
}
