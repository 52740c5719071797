//! The line that a finding points at, drawn by miette.

use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, MietteError, MietteSpanContents, SourceCode,
    SourceSpan, SpanContents,
};

use super::Screen;
use crate::{model::Source, report::text::one_line, report::text::printable};

/// One line of a file. A report holds no more of it.
struct Excerpt {
    place: String,
    number: u32,
    text: String,
}

impl SourceCode for Excerpt {
    fn read_span<'a>(
        &'a self,
        _: &SourceSpan,
        _: usize,
        _: usize,
    ) -> Result<Box<dyn SpanContents<'a> + 'a>, MietteError> {
        let (whole, line) = ((0, self.text.len()).into(), self.number.saturating_sub(1) as usize);
        Ok(Box::new(MietteSpanContents::new_named(self.place.clone(), self.text.as_bytes(), whole, line, 0, 1)))
    }
}

pub(super) fn draw(screen: &mut Screen, source: &Source, label: Option<&str>) {
    let text = source.text.as_ref().map(|text| printable(text).replace('\n', " "));
    let Some(text) = text.filter(|text| !text.trim().is_empty()) else { return screen.note("at", source) };
    let span = LabeledSpan::new_with_span(label.map(one_line), value_in(&text));
    let excerpt = Excerpt { place: one_line(source), number: source.line, text };
    let diagnostic = miette::Report::new(MietteDiagnostic::new("").with_label(span)).with_source_code(excerpt);
    let theme = if screen.is_coloured { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
    let mut drawn = String::new();
    let handler = GraphicalReportHandler::new_themed(theme).without_primary_span_start().without_syntax_highlighting();
    if handler.render_report(&mut drawn, diagnostic.as_ref()).is_err() {
        return screen.note("at", source);
    }
    // The heading is written in rustc's manner, and the notes that follow close the frame.
    let lines: Vec<_> = drawn.lines().skip_while(|line| !line.contains('╭')).collect();
    for line in lines.split_last().map_or(&[][..], |(_, framed)| framed) {
        screen.text.extend([line, "\n"]);
    }
}

/// The value of a `key: value` line; of any other line, all of it.
fn value_in(line: &str) -> std::ops::Range<usize> {
    let entry = line.trim_start().trim_start_matches("- ").trim_start();
    let value = entry.split_once(": ").filter(|(key, _)| !key.contains(['{', '[', ' '])).map(|(_, v)| v.trim_start());
    line.len() - value.filter(|value| !value.is_empty()).unwrap_or(entry).len()..line.len()
}
