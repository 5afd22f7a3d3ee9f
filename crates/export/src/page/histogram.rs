//! Histograms that share one logarithmic axis.

use hwtally_view::number::grouped;
use maud::{Markup, html};

const BINS_PER_DOUBLING: u32 = 4;

/// The doublings that hold every value: from `2^first` to just under `2^end`.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    first: u32,
    end: u32,
}

impl Axis {
    pub(super) fn over<'a>(all: impl Iterator<Item = &'a [(u64, u64)]> + Clone) -> Option<Self> {
        let doublings = all.flatten().filter_map(|(value, _)| value.checked_ilog2());
        Some(Self { first: doublings.clone().min()?, end: doublings.max()? + 1 })
    }

    pub(super) fn labels(self) -> Markup {
        let every = (self.end - self.first).div_ceil(12) as usize;
        html! { div.ticks { @for doubling in (self.first..self.end).step_by(every) {
            @let place = 100 * (doubling - self.first) / (self.end - self.first);
            span style={ "left:" (place) "%" } { (grouped(1 << doubling)) }
        } } }
    }

    pub(super) fn histogram(self, values: &[(u64, u64)], unit: &str) -> Markup {
        let bins = values.chunk_by(|(one, _), (other, _)| bin(*one) == bin(*other));
        let count = |bin: &[(u64, u64)]| bin.iter().map(|(_, count)| count).sum::<u64>();
        let Some(tallest) = bins.clone().map(count).max() else { return html! {} };
        let columns = (self.end - self.first) * BINS_PER_DOUBLING;
        html! {
            div.histogram.steps tabindex="0" role="application" aria-label="Histogram; the arrow keys read out its bars" style={ "--columns:" (columns) ";--doublings:" (self.end - self.first) } {
                @for found in bins {
                    @let (least, most) = (found[0].0, found[found.len() - 1].0);
                    @let column = bin(least).saturating_sub(self.first * BINS_PER_DOUBLING) + 1;
                    @let height = 100.0 * count(found) as f64 / tallest as f64;
                    i style=(format!("grid-column:{column};--height:{height:.0}%"))
                        data-tip=(format!("{} at {least} to {most} {unit}", grouped(count(found)))) {}
                }
            }
        }
    }
}

fn bin(value: u64) -> u32 {
    ((value as f64).log2() * f64::from(BINS_PER_DOUBLING)) as u32
}
