//! `shakedown explain`, and the manual's page of checks, which is made of the same texts.

use super::exit::{Exit, say};
use crate::{
    check::{self, Check},
    manifest::InputError,
    run::Failure,
};

#[derive(clap::Args)]
pub struct Args {
    /// A check such as port/privileged, or a family such as port. Without it, all checks are listed
    check: Option<String>,
    /// Print the page of all checks, as Markdown
    #[arg(long, conflicts_with = "check")]
    markdown: bool,
}

pub fn run(args: &Args) -> Result<Exit, Failure> {
    let wanted = args.check.as_deref().unwrap_or_default();
    let family: Vec<_> =
        check::all().into_iter().filter(|check| wanted.is_empty() || family_of(check) == wanted).collect();
    if args.markdown {
        say(page().trim_end());
    } else if let Some(check) = check::find(wanted) {
        say(format!("{}: {}\nneeds depth: {}\n", check.id, check.summary, check.depth));
        say(format!(
            "{}\n\n{}",
            wrap(&format!("Cause: {}", check.cause)),
            wrap(&format!("Fix: {}.", check.remediation))
        ));
    } else if family.is_empty() {
        let nearest = check::all().into_iter().min_by_key(|check| strsim::levenshtein(check.id, wanted));
        let help = format!("did you mean {}? `shakedown explain` lists them all", nearest.map_or("", |check| check.id));
        return Err(InputError::new("", format!("there is no check `{wanted}`")).help(help).into());
    } else {
        family.iter().for_each(|check| say(format!("{:<38}{:<11}{}", check.id, check.depth, check.summary)));
    }
    Ok(Exit::Conforms)
}

fn family_of(check: &Check) -> &'static str {
    check.id.split('/').next().unwrap_or_default()
}

fn wrap(text: &str) -> String {
    const WIDTH: usize = 100;
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < WIDTH => *line += &format!(" {word}"),
            _ => lines.push(word.into()),
        }
    }
    lines.join("\n")
}

fn page() -> String {
    let mut page = String::from(
        "# Checks\n\nThis page is the output of `shakedown explain --markdown`. The depth is the shallowest at which a \
         check can say\nanything; a deeper run may confirm or dismiss what it suspects.\n",
    );
    for family in check::all().chunk_by(|a, b| family_of(a) == family_of(b)) {
        page += &format!("\n## {}\n", family_of(family[0]));
        for Check { id, depth, summary, cause, remediation, .. } in family {
            let (about, fix) = (format!("**{summary}.** Depth `{depth}`. {cause}"), format!("Fix: {remediation}."));
            page += &format!("\n### `{id}`\n\n{}\n\n{}\n", wrap(&about), wrap(&fix));
        }
    }
    page
}
