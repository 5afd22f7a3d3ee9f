//! `-g`: how to print call graphs.

use hwtally_analysis::profile::{Direction, Totals};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Shape {
    /// A tree, with shares of the whole.
    #[default]
    Graph,
    /// A tree, with each branch's share of its parent.
    Fractal,
    /// Each stack by itself, a frame to a line.
    Flat,
    /// Each stack on one line.
    Folded,
    None,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Measure {
    #[default]
    Percent,
    Period,
    Count,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct GraphStyle {
    pub(crate) shape: Shape,
    /// Branches with a smaller percentage are left out.
    pub(crate) threshold: Option<f64>,
    /// `None` leaves it to whether children are shown.
    pub(crate) direction: Option<Direction>,
    pub(crate) measure: Measure,
}

impl std::str::FromStr for GraphStyle {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut style = Self::default();
        for word in text.split(',').map(str::trim) {
            match word {
                "graph" => style.shape = Shape::Graph,
                "fractal" => style.shape = Shape::Fractal,
                "flat" => style.shape = Shape::Flat,
                "folded" => style.shape = Shape::Folded,
                "none" => style.shape = Shape::None,
                // perf names the order by what comes first.
                "caller" => style.direction = Some(Direction::Callees),
                "callee" => style.direction = Some(Direction::Callers),
                "percent" => style.measure = Measure::Percent,
                "period" => style.measure = Measure::Period,
                "count" => style.measure = Measure::Count,
                "function" => {}
                _ if style.threshold.is_none()
                    && let Ok(percent) = percentage(word) =>
                {
                    style.threshold = Some(percent);
                }
                _ => {
                    return Err(format!(
                        "'{word}' is not supported; use graph, fractal, flat, folded or none, one \
                         threshold, caller or callee, and percent, period or count"
                    ));
                }
            }
        }
        Ok(style)
    }
}

pub(crate) fn percentage(text: &str) -> Result<f64, String> {
    let percent =
        text.trim().trim_end_matches('%').parse().ok().filter(|n| (0.0..=100.0).contains(n));
    percent.ok_or_else(|| "expected a percentage from 0 to 100, such as 0.5".to_owned())
}

impl Measure {
    pub(crate) fn of(self, part: Totals, whole: Totals) -> String {
        match self {
            Self::Percent => format!("{:.2}%", part.percent_of(whole)),
            Self::Period => part.period.to_string(),
            Self::Count => part.samples.to_string(),
        }
    }
}
