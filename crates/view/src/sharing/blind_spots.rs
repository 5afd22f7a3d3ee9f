//! Why contention may have been missed, and what would show it.

use hwtally_analysis::inference::NoAddress;
use hwtally_analysis::sharing::{BlindSpot, Conclusion, Sharing};

use crate::block::Text;
use crate::number::{counted, grouped, percent};
use crate::style;

const MORE_OVERLAP: &str = "record all threads for longer, on at least two idle CPUs";
const INFER: &str = "record with `hwtally c2c record --source inferred`";
const HARDWARE: &str = "hardware samples would show them, where `hwtally doctor` finds a source";

/// The cause and the remedy, with no capital and no full stop.
pub fn blind_spot(spot: BlindSpot) -> String {
    match spot {
        BlindSpot::LittleOverlap { samples: 0 } => {
            format!("the sampled threads never ran at the same time; {MORE_OVERLAP}")
        }
        BlindSpot::LittleOverlap { samples } => {
            let samples = counted(samples, "sample");
            format!("threads ran at the same time for only {samples}; {MORE_OVERLAP}")
        }
        BlindSpot::LinesWithLittleOverlap { lines } => {
            let lines = counted(lines, "busy line");
            format!("the threads that share {lines} seldom ran at the same time; {MORE_OVERLAP}")
        }
        BlindSpot::NoTimes => {
            "the samples do not each have a time and CPU; record with `hwtally c2c record`"
                .to_owned()
        }
        BlindSpot::NoAddress { cause, share } => {
            let remedy = match cause {
                NoAddress::NoCode => {
                    "give any missing binaries with --symfs DIR; generated code is read only by `hwtally c2c` and `c2c record`, while it runs"
                }
                NoAddress::NoRegisters => "inference needs samples of 64-bit user code",
                _ => HARDWARE,
            };
            format!(
                "{} of the samples are {}, and so have no address; {remedy}",
                percent(share),
                cause.phrase()
            )
        }
        BlindSpot::Unjudged { share } => format!(
            "lines that move between threads have {} of the cost, but too few samples each for a \
             verdict; record for longer",
            percent(share)
        ),
        BlindSpot::BufferedStores { share } => format!(
            "threads that store to a falsely shared line spend a further {} of the samples at other \
             stores, which may be queued behind that one; measure the fix with `hwtally compare`",
            percent(share)
        ),
        BlindSpot::IbsWithoutHitm => {
            format!("IBS on Zen 3 does not report loads from another core's cache; {INFER}")
        }
        BlindSpot::UnknownDataSources => {
            format!("this CPU's samples do not say which cache served a load; {INFER}")
        }
        BlindSpot::TransfersWithoutAddress { transfers } => {
            format!("{} transfers between cores have no data address; {INFER}", grouped(transfers))
        }
        BlindSpot::NoLoads => {
            "no load was sampled, and only loads show transfers; record loads too".to_owned()
        }
        BlindSpot::LatencyFilter { cycles } => format!(
            "no sampled load took under {} cycles, and a transfer may; record with a lower --ldlat",
            grouped(cycles)
        ),
        BlindSpot::LostSamples { share } => format!(
            "{} of the samples were lost; record with a larger -m or a lower -F",
            percent(share)
        ),
        BlindSpot::Incomplete => {
            "part of the recording is missing; copy or record it again".to_owned()
        }
    }
}

/// All the blind spots, in sentences of which the first has no capital.
pub fn why_cannot_tell(sharing: &Sharing) -> String {
    let reasons = sharing.blind_spots.iter().map(|spot| blind_spot(*spot));
    reasons.collect::<Vec<_>>().join(". Also, ")
}

pub(super) fn cannot_tell(sharing: &Sharing) -> Option<Text> {
    (sharing.conclusion(0.0) == Conclusion::CannotTell).then(|| {
        let body = format!("{}.", why_cannot_tell(sharing));
        Text::labelled("Cannot tell whether there is false sharing:", style::WARNING, body)
    })
}

/// The warning for false sharing that was found in spite of blind spots.
pub fn doubts(sharing: &Sharing) -> Option<String> {
    (sharing.avoidable().lines > 0 && !sharing.blind_spots.is_empty())
        .then(|| format!("false sharing may cost more than is shown: {}", why_cannot_tell(sharing)))
}
