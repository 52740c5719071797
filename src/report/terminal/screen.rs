//! Lines for a terminal. All text passes through here, where it is made harmless and then coloured.

use std::{
    env,
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use console::Style;

use crate::report::text::{one_line, printable};

/// Of a longer text the first and the last lines are shown.
const MOST_LINES: usize = 12;
const LONGEST_LINE: usize = 600;

#[derive(Debug, Default)]
pub struct Screen {
    pub(super) is_coloured: bool,
    pub text: String,
}

impl Screen {
    /// Coloured on a terminal, unless `NO_COLOR` is set.
    pub fn for_stdout() -> Self {
        let is_refused = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Self { is_coloured: io::stdout().is_terminal() && console::colors_enabled() && !is_refused, ..Self::default() }
    }

    /// A reader that has gone, such as `head`, changes no verdict.
    pub fn show(&self) {
        let _ = io::stdout().write_all(self.text.as_bytes());
    }

    /// One line of styled parts.
    pub(super) fn line(&mut self, parts: &[(Style, &dyn Display)]) {
        for (style, part) in parts {
            let part = printable(part).replace('\n', " ");
            self.text += &style.clone().force_styling(self.is_coloured).apply_to(part).to_string();
        }
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.text.push('\n');
    }

    pub(super) fn plain(&mut self, text: impl Display) {
        self.line(&[(Style::new(), &text)]);
    }

    pub(super) fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// `  name: text`. Further lines stand behind a bar, so that none can pass for output of shakedown's own.
    pub(super) fn note(&mut self, name: &str, text: impl Display) {
        let text = printable(text);
        let mut lines: Vec<_> = text.trim().lines().map(|l| console::truncate_str(l, LONGEST_LINE, "...")).collect();
        if lines.len() > MOST_LINES {
            let cut = MOST_LINES / 2..lines.len() - MOST_LINES / 2;
            lines.splice(cut.clone(), [format!("({} more lines)", cut.len()).into()]);
        }
        for (index, line) in lines.iter().enumerate() {
            let margin = if index == 0 { format!("  {}: ", one_line(name)) } else { "    | ".into() };
            self.line(&[(Style::new().cyan(), &margin), (Style::new(), line)]);
        }
    }
}
