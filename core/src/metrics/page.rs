//! The Prometheus text format, a whole line at a time.

use super::Metrics;
use super::value::{MetricValue, Shown};
use core::fmt::{self, Display, Write};

/// The text of one scrape. A `MetricsEndpoint` lends it to the function that fills it.
///
/// A long text leaves in pieces, and that function is called for each piece; what has left already
/// is skipped. So it should name the same metrics in the same order each time. If a metric's samples
/// come or go between two pieces, that scrape can miss one of them or have one twice.
///
/// Help and label values are escaped. In a name, `_` replaces what the format does not allow.
pub struct MetricsPage<'a> {
    lines: &'a mut dyn Lines,
    /// The metrics of the loop that the endpoint is on.
    own: Option<&'a Metrics>,
    /// The first line that is wanted.
    start: Position,
    next: Position,
    /// The line that there was no room for.
    end: Option<Position>,
}

/// Where a page's lines go.
pub(crate) trait Lines {
    /// Takes the whole line, or returns `false`.
    fn push(&mut self, line: fmt::Arguments<'_>) -> bool;
}

/// A line of a page. It counts within its metric, so that one metric's changes do not shift the rest.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    family: u32,
    line: u32,
}

/// One metric of a [`MetricsPage`], which takes its samples.
pub struct MetricFamily<'p, 'a> {
    page: &'p mut MetricsPage<'a>,
    name: &'p str,
}

impl<'a> MetricsPage<'a> {
    /// Has `fill` write the lines from `start` on. Returns the first that `lines` did not take.
    pub(crate) fn write(
        lines: &'a mut dyn Lines,
        own: Option<&'a Metrics>,
        start: Position,
        fill: impl FnOnce(&mut Self),
    ) -> Option<Position> {
        let mut page = Self { lines, own, start, next: Position::default(), end: None };
        fill(&mut page);
        page.end
    }

    /// Adds the metrics of the loop that the endpoint is on, with `name` as the label `loop`. A page
    /// takes either this or [`loops`](Self::loops), once.
    #[cfg_attr(not(feature = "metrics-endpoint"), allow(dead_code))]
    pub fn this_loop(&mut self, name: &str) {
        self.loops(self.own.map(|own| (name, *own)));
    }

    /// Begins a metric that only grows. By convention its name ends in `_total`.
    pub fn counter<'p>(&'p mut self, name: &'p str, help: &str) -> MetricFamily<'p, 'a> {
        self.family(name, help, "counter")
    }

    /// Begins a metric that goes up and down.
    pub fn gauge<'p>(&'p mut self, name: &'p str, help: &str) -> MetricFamily<'p, 'a> {
        self.family(name, help, "gauge")
    }

    fn family<'p>(&'p mut self, name: &'p str, help: &str, kind: &str) -> MetricFamily<'p, 'a> {
        self.next = Position { family: self.next.family + 1, line: 0 };
        let help = Escaped { text: &help, is_quoted: false };
        self.line(format_args!("# HELP {} {help}\n", Name::of_metric(name)));
        self.line(format_args!("# TYPE {} {kind}\n", Name::of_metric(name)));
        MetricFamily { page: self, name }
    }

    fn line(&mut self, line: fmt::Arguments<'_>) {
        if self.end.is_none() && self.next >= self.start && !self.lines.push(line) {
            self.end = Some(self.next);
        }
        self.next.line += 1;
    }
}

impl MetricFamily<'_, '_> {
    /// Adds a sample, with each label's name and value. No two samples should have the same labels.
    pub fn sample(
        &mut self,
        labels: &[(&str, &dyn Display)],
        value: impl MetricValue,
    ) -> &mut Self {
        let name = Name::of_metric(self.name);
        self.page.line(format_args!("{name}{} {}\n", Labels(labels), Shown(&value)));
        self
    }

    /// Whether any of its samples can be in the piece that is being written.
    pub(super) fn is_wanted(&self) -> bool {
        self.page.end.is_none() && self.page.next.family >= self.page.start.family
    }
}

struct Labels<'a>(&'a [(&'a str, &'a dyn Display)]);

impl Display for Labels<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, &(name, text)) in self.0.iter().enumerate() {
            f.write_char(if index == 0 { '{' } else { ',' })?;
            let name = Name { text: name, allows_colon: false };
            write!(f, "{name}=\"{}\"", Escaped { text, is_quoted: true })?;
        }
        if self.0.is_empty() { Ok(()) } else { f.write_char('}') }
    }
}

struct Name<'a> {
    text: &'a str,
    allows_colon: bool,
}

impl<'a> Name<'a> {
    fn of_metric(text: &'a str) -> Self {
        Self { text, allows_colon: true }
    }
}

impl Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.text.bytes().next().is_none_or(|first| first.is_ascii_digit()) {
            f.write_char('_')?;
        }
        self.text.chars().try_for_each(|it| {
            let is_allowed = it.is_ascii_alphanumeric() || (it == ':' && self.allows_colon);
            f.write_char(if is_allowed { it } else { '_' })
        })
    }
}

struct Escaped<'a> {
    text: &'a dyn Display,
    is_quoted: bool,
}

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        struct Escaping<'f, 'b>(&'f mut fmt::Formatter<'b>, bool);

        impl Write for Escaping<'_, '_> {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                let Self(f, is_quoted) = self;
                text.chars().try_for_each(|character| match character {
                    '\\' => f.write_str("\\\\"),
                    '\n' => f.write_str("\\n"),
                    '"' if *is_quoted => f.write_str("\\\""),
                    other => f.write_char(other),
                })
            }
        }

        write!(Escaping(f, self.is_quoted), "{}", self.text)
    }
}

impl fmt::Debug for MetricsPage<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MetricsPage").finish_non_exhaustive()
    }
}

impl fmt::Debug for MetricFamily<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("MetricFamily").field(&self.name).finish()
    }
}
