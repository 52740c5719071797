//! Telling the user what is happening: live on a terminal, as plain lines elsewhere.

use std::{
    fmt::Display,
    io::{self, Write},
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use indicatif::{HumanBytes, MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::redact::Redactor;

/// Where one run reports its progress. Clones share a line, which goes when the last of them does.
#[derive(Clone, Debug)]
pub struct Progress {
    sink: Sink,
    name: Option<Arc<str>>,
    line: Arc<OnceLock<ProgressBar>>,
    redactor: Redactor,
}

#[derive(Clone, Debug)]
enum Sink {
    Silent,
    Plain { since: Instant },
    Live(MultiProgress),
}

impl Progress {
    pub fn silent() -> Self {
        Self { sink: Sink::Silent, name: None, line: Arc::default(), redactor: Redactor::default() }
    }

    /// Draws live where standard error is a capable terminal. `NO_COLOR` turns the colours off.
    pub fn stderr() -> Self {
        let live = MultiProgress::new();
        let sink = if live.is_hidden() { Sink::Plain { since: Instant::now() } } else { Sink::Live(live) };
        Self { sink, redactor: Redactor::of_process(), ..Self::silent() }
    }

    /// A line of its own for one of several runs.
    pub fn named(&self, name: impl Display) -> Self {
        Self { name: Some(name.to_string().into()), line: Arc::default(), ..self.clone() }
    }

    /// The same line, for a run with these credentials.
    pub fn redacting(&self, redactor: &Redactor) -> Self {
        Self { redactor: redactor.clone(), ..self.clone() }
    }

    /// Says what is being done now, in place of the last such text.
    pub fn stage(&self, text: impl Display) {
        let Sink::Live(screen) = &self.sink else { return self.note(text) };
        let line = self.line.get_or_init(|| {
            let line = add(screen, ProgressBar::new_spinner(), "{spinner:.cyan} {elapsed:>3.dim} {wide_msg}");
            line.enable_steady_tick(Duration::from_millis(100));
            line
        });
        line.set_message(self.labelled(text));
    }

    /// Says something that stays on the screen.
    pub fn note(&self, text: impl Display) {
        // Progress that cannot be shown is no reason to fail a run.
        let _ = match &self.sink {
            Sink::Silent => Ok(()),
            Sink::Plain { since } => {
                writeln!(io::stderr(), "[{:5.1}s] {}", since.elapsed().as_secs_f32(), self.labelled(text))
            }
            Sink::Live(screen) => screen.println(self.labelled(text)),
        };
    }

    /// A bar that counts bytes, and goes when it is dropped.
    pub fn download(&self, what: &str, size: Option<u64>) -> ProgressBar {
        let Sink::Live(screen) = &self.sink else {
            let size = size.map(|size| format!(" ({})", HumanBytes(size))).unwrap_or_default();
            self.note(format_args!("downloading {what}{size}"));
            return ProgressBar::hidden();
        };
        let bar = size.map_or_else(ProgressBar::no_length, ProgressBar::new).with_message(what.to_owned());
        add(screen, bar, "  {bar:24.cyan} {bytes:>10} of {total_bytes} {wide_msg}")
    }

    /// Removes this run's live line for good.
    pub fn finish(&self) {
        if let Some(line) = self.line.get() {
            line.finish_and_clear();
        }
    }

    fn labelled(&self, text: impl Display) -> String {
        let text = self.redactor.text(&text.to_string());
        self.name.as_ref().map_or_else(|| text.clone(), |name| format!("{name}: {text}"))
    }
}

fn add(screen: &MultiProgress, bar: ProgressBar, template: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates above are well formed");
    screen.add(bar.with_style(style).with_finish(ProgressFinish::AndClear))
}
