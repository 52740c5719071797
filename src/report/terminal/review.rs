//! The difference between two sets of resources.

use console::Style;

use super::Screen;
use crate::snapshot::review::Review;

/// All of a review: what must not be missed, then every object.
pub fn review(screen: &mut Screen, review: &Review) {
    notes(screen, review, usize::MAX);
    for (ids, sign, style) in [(&review.added, '+', Style::new().green()), (&review.removed, '-', Style::new().red())] {
        ids.iter().for_each(|id| screen.line(&[(style.clone(), &format_args!("{sign} {id}"))]));
    }
    for changed in &review.changed {
        screen.line(&[(Style::new().yellow(), &format_args!("~ {}", changed.object))]);
        changed.changes.iter().for_each(|change| screen.plain(format_args!("    .{change}")));
        if changed.more > 0 {
            screen.plain(format_args!("    and {} more; --all shows them", changed.more));
        }
    }
    screen.gap();
    screen.plain(if review.is_empty() { "no differences".into() } else { review.tally() });
}

pub(super) fn notes(screen: &mut Screen, review: &Review, most: usize) {
    for (topic, notes) in review.topics() {
        screen.line(&[(Style::new().bold(), &topic)]);
        notes.iter().take(most).for_each(|note| screen.note(&note.object.to_string(), &note.text));
        if notes.len() > most {
            screen.plain(format_args!("  and {} more, in the report", notes.len() - most));
        }
        screen.gap();
    }
}
