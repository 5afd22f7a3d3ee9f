//! What is wrong with a recording that can still be read.

use std::fmt;

use hwtally_format::feature::Feature;
use hwtally_format::read::Damage;

/// Something that the reader of a report should know. Each displays as a whole warning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// The recorder never closed the file.
    Unfinished,
    /// The file ends early.
    Cut,
    /// Some bytes are not records, or cannot be decoded.
    Damaged(Damage),
    /// A section of the header cannot be read.
    UnreadSection(Feature),
    /// The kernel dropped this many records or samples, beside those that were kept.
    Lost {
        /// How many.
        lost: u64,
        /// The samples that were kept.
        kept: u64,
    },
    /// There is a hardware trace, such as Intel PT, that is not decoded.
    UndecodedTrace,
    /// An event's samples have fields that a newer Linux defines.
    UnknownFields {
        /// The event's name.
        event: String,
        /// Their bits in its `sample_type`.
        bits: u64,
    },
    /// The recorder left a note.
    Note(String),
}

impl fmt::Display for Flaw {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        const SALVAGED: &str = "every whole record is used";
        match self {
            Self::Unfinished => write!(
                out,
                "the recording is unfinished (its recorder was killed, ran out of disk, or is \
                 still running), so its end is missing; {SALVAGED}"
            ),
            Self::Cut => write!(
                out,
                "the recording is truncated (cut short); {SALVAGED}. Copy it again to get the rest"
            ),
            Self::Damaged(Damage { first_offset: Some(offset), skipped, trailing }) => write!(
                out,
                "the recording is damaged near offset {offset:#x}, and {} bytes were skipped; \
                 {SALVAGED}",
                skipped + trailing
            ),
            Self::Damaged(_) => write!(out, "part of the recording is damaged; {SALVAGED}"),
            Self::UnreadSection(feature) => write!(
                out,
                "the header's {} section is damaged or not in perf's layout, and is ignored",
                feature.name().unwrap_or("last")
            ),
            Self::Lost { lost, kept } => write!(
                out,
                "{lost} samples or other records ({:.1}%) were lost while recording; record with \
                 a larger -m or a lower -F",
                100.0 * *lost as f64 / (*lost as f64 + *kept as f64)
            ),
            Self::UndecodedTrace => write!(
                out,
                "the recording holds a hardware trace that hwtally does not decode; only its \
                 ordinary samples are used"
            ),
            Self::UnknownFields { event, bits } => write!(
                out,
                "the samples of {event} have fields that this hwtally does not know (sample_type \
                 {bits:#x}), so those after the call chain are not read; upgrade hwtally"
            ),
            Self::Note(text) => write!(out, "{text}"),
        }
    }
}
