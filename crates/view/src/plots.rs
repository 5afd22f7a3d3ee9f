//! Values over time, as the commands that count by the interval find them.

use indexmap::IndexMap;

/// A value that held for a while.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    /// Seconds from the start of the measurement.
    pub start: f64,
    /// Likewise.
    pub end: f64,
    /// A rate or a level, never a count, so that neighbours can be averaged. `None` is a gap.
    pub value: Option<f64>,
}

/// One line of a plot.
#[derive(Clone, Debug, Default)]
pub struct Series {
    /// What it is of: a CPU, a direction, a bus master.
    pub name: String,
    /// In order.
    pub points: Vec<Point>,
}

/// Some series with one unit.
#[derive(Clone, Debug, Default)]
pub struct Plot {
    /// What is measured.
    pub title: String,
    /// Such as `B/s` or `%`.
    pub unit: String,
    /// Its lines.
    pub series: Vec<Series>,
}

impl Point {
    /// One point for all of `points`: the mean over the time for which they have values.
    pub fn mean(points: &[Self]) -> Option<Self> {
        let (mut sum, mut time) = (0.0, 0.0);
        for point in points {
            if let Some(value) = point.value {
                sum += value * (point.end - point.start);
                time += point.end - point.start;
            }
        }
        let value = (time > 0.0).then(|| sum / time);
        Some(Self { start: points.first()?.start, end: points.last()?.end, value })
    }
}

/// Plots in the making, in the order in which they and their series first got a point.
#[derive(Debug, Default)]
pub struct Plots(IndexMap<(String, String), IndexMap<String, Vec<Point>>>);

impl Plots {
    /// Adds a point to the end of a series.
    pub fn add(&mut self, title: &str, unit: &str, series: &str, point: Point) {
        let plot = self.0.entry((title.to_owned(), unit.to_owned())).or_default();
        plot.entry(series.to_owned()).or_default().push(point);
    }

    /// The plots that have any value.
    pub fn finish(self) -> Vec<Plot> {
        let plots = self.0.into_iter().map(|((title, unit), series)| {
            let series = series.into_iter().map(|(name, points)| Series { name, points }).collect();
            Plot { title, unit, series }
        });
        let has_value = |series: &Series| series.points.iter().any(|point| point.value.is_some());
        plots.filter(|plot| plot.series.iter().any(has_value)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mean_goes_by_time_and_a_gap_is_not_zero() {
        let point = |start, end, value| Point { start, end, value };
        let points =
            [point(0.0, 3.0, Some(4.0)), point(3.0, 9.0, None), point(9.0, 10.0, Some(8.0))];
        assert_eq!(Point::mean(&points), Some(point(0.0, 10.0, Some(5.0))));
        assert_eq!(Point::mean(&points[1..2]), Some(points[1]));
    }
}
