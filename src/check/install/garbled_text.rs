use super::values;
use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding},
};

pub const CHECK: Check = Check {
    id: "install/garbled-text",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A value holds letters that are not UTF-8",
    cause: "The file was saved in another encoding, such as Latin-1 or Windows-1252. kubectl takes it without a word, \
            and sends the replacement character in place of each accented letter.",
    remediation: "save the file as UTF-8",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for object in facts.stack {
        out.judged();
        // In a file that is UTF-8, the replacement character is meant.
        let is_suspect = object.origin().is_some_and(|origin| origin.files.iter().any(|file| file.is_garbled));
        let garbled = is_suspect.then(|| values::find(object, |text| text.contains(char::REPLACEMENT_CHARACTER)));
        if let Some(field) = garbled.unwrap_or_default().pop() {
            let finding = Finding::warning(format!("a value of {} loses letters that are not UTF-8", object.id()));
            out.report(finding.at(&field).label("not UTF-8").alike_in(field.source().map(|source| source.file)));
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{
        check::{Status, fixtures},
        manifest,
    };

    #[rstest]
    #[case::latin_1(b"caf\xe9", Status::Warned)]
    #[case::in_a_comment(b"cafe # caf\xe9", Status::Passed)]
    #[case::meant("\u{fffd}".as_bytes(), Status::Passed)]
    fn only_a_value_that_lost_letters_counts(#[case] value: &[u8], #[case] expected: Status) {
        let bytes = [b"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  a: ", value].concat();
        let mut evidence = fixtures::linted("");
        evidence.stages[0].objects =
            manifest::parse(&manifest::decode_lossily("a.yaml", &bytes).unwrap()).unwrap().into();
        assert_eq!(CHECK.status(&evidence), expected);
    }
}
