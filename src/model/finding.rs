//! One fault of a stack.

use serde::{Deserialize, Serialize};

use super::{Field, Object, ObjectId, Phase, Severity, Source, diff::Change};

/// Something that went wrong and that a more exact check may know the cause of.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Symptom {
    /// The API server refused this object.
    Refused(ObjectId),
    /// This workload, CRD or APIService never settled.
    NotReady(ObjectId),
    /// A hook that this webhook configuration, CRD or APIService declares could not be called.
    Unreachable(ObjectId),
    /// The second install changed this object.
    Changed(ObjectId),
    /// The upgraded cluster lacks this object, or has it otherwise than a fresh one.
    NotUpgraded(ObjectId),
    /// Helm, or the command of the stage with this index, failed in the first install or the upgrade.
    Failed(usize),
    /// The uninstaller of the stage with this index did not get through.
    NotRemoved(usize),
    /// Pods did not come back after they were deleted.
    NotBack,
    /// A step that had passed failed in the resilience phase.
    Shaken,
    /// This object stayed when it should have gone.
    Left(ObjectId),
}

/// One cause of trouble, with its place and its fix.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The id of the check, as `family/name`.
    pub check: String,
    /// An error was observed or is certain; a warning is a risk, or healed by itself.
    pub severity: Severity,
    /// When it shows.
    pub phase: Phase,
    /// The same in every run that has this fault, wherever its lines move.
    pub fingerprint: String,
    /// The object at fault.
    pub object: Option<ObjectId>,
    /// The line to change.
    pub source: Option<Source>,
    /// What will happen to a user.
    pub message: String,
    /// A few words on what is wrong with the line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// The cluster's own words, where it spoke.
    pub observed: Option<String>,
    /// What to change.
    pub help: Option<String>,
    /// The fields that differ, where a difference is the fault.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diff: Vec<Change>,
    /// Other objects that the fault or its fix involves.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub related: Vec<ObjectId>,
    /// What is wrong, where findings of one fingerprint can differ in that. A baseline excuses only the causes it has.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) causes: Vec<String>,
    #[serde(skip)]
    pub(crate) key: String,
    #[serde(skip)]
    pub(crate) explains: Vec<Symptom>,
    #[serde(skip)]
    pub(crate) symptom: Option<Symptom>,
    #[serde(skip)]
    pub(crate) likeness: Option<String>,
    /// What this one was merged from: its own first form, those like it, and the steps that they failed.
    #[serde(skip)]
    pub(crate) parts: Vec<Finding>,
}

/// Checks build findings with these. The judge fills in `check` and `fingerprint`.
impl Finding {
    pub(crate) fn new(severity: Severity, message: impl Into<String>) -> Self {
        Self {
            check: String::new(),
            severity,
            phase: Phase::Install,
            fingerprint: String::new(),
            object: None,
            source: None,
            message: message.into(),
            label: None,
            observed: None,
            help: None,
            diff: Vec::new(),
            related: Vec::new(),
            causes: Vec::new(),
            key: String::new(),
            explains: Vec::new(),
            symptom: None,
            likeness: None,
            parts: Vec::new(),
        }
    }

    pub(crate) fn error(message: impl Into<String>) -> Self {
        Self::new(Severity::Error, message)
    }

    pub(crate) fn warning(message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, message)
    }

    /// An error if the fault was observed or is certain, and else a warning.
    pub(crate) fn error_if(is_certain: bool, message: impl Into<String>) -> Self {
        Self::new(if is_certain { Severity::Error } else { Severity::Warning }, message)
    }

    /// Blames a field: its object, and its line.
    pub(crate) fn at(self, field: &Field<'_>) -> Self {
        Self { object: Some(field.object.id().clone()), source: field.source(), ..self }
    }

    /// Blames a whole object, at the line of its name.
    pub(crate) fn on(self, object: &Object) -> Self {
        self.at(&object.at("/metadata/name"))
    }

    /// Blames an object by id. The judge finds its line, if the stack has one.
    pub(crate) fn about(self, id: &ObjectId) -> Self {
        Self { object: Some(id.clone()), ..self }
    }

    pub(crate) fn source(self, source: Option<Source>) -> Self {
        Self { source, ..self }
    }

    pub(crate) fn phase(self, phase: Phase) -> Self {
        Self { phase, ..self }
    }

    pub(crate) fn label(self, label: impl Into<String>) -> Self {
        Self { label: Some(label.into()), ..self }
    }

    pub(crate) fn observed(self, observed: impl Into<String>) -> Self {
        Self { observed: Some(observed.into()), ..self }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub(crate) fn diff(self, diff: Vec<Change>) -> Self {
        Self { diff, ..self }
    }

    pub(crate) fn related(mut self, id: &ObjectId) -> Self {
        self.related.push(id.clone());
        self
    }

    /// Points to the object of the stack that a dangling reference was meant for, if there is one.
    pub(crate) fn suggests(self, meant: Option<&Object>) -> Self {
        let Some(meant) = meant else { return self };
        self.help(format!("the stack defines {}", meant.id())).related(meant.id())
    }

    /// What tells this finding from others of its check on its object, such as a port or a
    /// container's name. It goes into the fingerprint, so it holds no line and no generated name.
    pub(crate) fn key(self, key: impl ToString) -> Self {
        Self { key: key.to_string(), ..self }
    }

    /// Each thing that is wrong, for a finding that tells of several. Its texts should hold them word for word.
    pub(crate) fn causes(self, causes: impl IntoIterator<Item = String>) -> Self {
        Self { causes: causes.into_iter().collect(), ..self }
    }

    /// Findings of one check that are alike in this have one cause, and are reported as one.
    pub(crate) fn alike_in(self, likeness: impl std::fmt::Debug) -> Self {
        Self { likeness: Some(format!("{likeness:?}")), ..self }
    }

    /// The findings that this one stands for. A waiver or an expectation may name any of them.
    pub(crate) fn unmerged(&self) -> &[Finding] {
        if self.parts.is_empty() { std::slice::from_ref(self) } else { &self.parts }
    }

    /// Names this finding as the cause of a symptom. If a check reports that symptom, its finding
    /// is folded into this one, which takes over its severity and, lacking any, the observed words.
    pub(crate) fn explains(mut self, symptom: Symptom) -> Self {
        self.explains.push(symptom);
        self
    }

    pub(crate) fn explains_if(self, is_cause: bool, symptom: Symptom) -> Self {
        if is_cause { self.explains(symptom) } else { self }
    }

    /// Marks this finding as a mere symptom, to be reported only if no other finding explains it.
    pub(crate) fn symptom(self, symptom: Symptom) -> Self {
        Self { symptom: Some(symptom), ..self }
    }
}
