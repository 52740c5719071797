//! Makes one finding of those that have one cause, and of the steps that failed for it.

use std::collections::BTreeMap;

use crate::model::Finding;

/// The `parts` of each finding that comes in are the failed steps that it explains.
pub fn alike(findings: Vec<Finding>) -> Vec<Finding> {
    let (mut groups, mut places) = (Vec::<Vec<Finding>>::new(), BTreeMap::new());
    for finding in findings {
        let likeness = finding.likeness.clone().map(|likeness| (finding.check.clone(), finding.severity, likeness));
        let place = likeness.map_or(groups.len(), |likeness| *places.entry(likeness).or_insert(groups.len()));
        match groups.get_mut(place) {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    groups.into_iter().map(merged).collect()
}

fn merged(mut group: Vec<Finding>) -> Finding {
    group.sort_by(|a, b| a.object.cmp(&b.object));
    let steps: Vec<_> = group.iter_mut().flat_map(|finding| std::mem::take(&mut finding.parts)).collect();
    if group.len() == 1 && steps.is_empty() {
        return group.remove(0);
    }
    let mut whole = group[0].clone();
    if group.len() > 1 {
        whole.message += &format!(", and {} more like it", group.len() - 1);
        whole.causes.extend(group[1..].iter().flat_map(|other| &other.object).map(|id| id.name.clone()));
        whole.related.extend(group[1..].iter().flat_map(|other| other.object.clone()));
    }
    for step in &steps {
        // The first line of what a step saw is its last reply.
        let seen = step.observed.iter().flat_map(|observed| observed.lines().next());
        let lines = whole.observed.iter().map(String::as_str).chain([step.message.as_str()]).chain(seen);
        whole.observed = Some(Vec::from_iter(lines).join("\n"));
        if whole.source.is_none() {
            (whole.source, whole.label) = (step.source.clone(), Some("this step waits for it".into()));
        }
    }
    Finding { parts: [group, steps].concat(), ..whole }
}
