//! What a proposal would gain, what it asks of the program, and why there may be none.

use hwtally_analysis::layout::{Goal, Language, NoProposal, Proposal, TypeLayout};

/// A mean number of lines, to the two decimals that tell two apart.
pub fn rounded_lines(lines: f64) -> f64 {
    let scale = if lines < 0.95 { 100.0 } else { 10.0 };
    (lines * scale).round() / scale
}

/// The proposal's gain, or why there is none.
pub fn verdict(layout: &TypeLayout) -> String {
    let (name, size) = (&layout.record.name, layout.record.size);
    let field = |at: &usize| layout.record.fields[*at].name.as_str();
    match &layout.proposal {
        Ok(Proposal { goal: Goal::Locality, lines_before, lines_after, .. }) => format!(
            "Reordering {name} would cut the cache lines touched for each one from {} to {}",
            rounded_lines(*lines_before),
            rounded_lines(*lines_after)
        ),
        Ok(Proposal { goal: Goal::Separation(sets), .. }) => {
            let sets = sets.iter().map(|set| set.iter().map(field).collect::<Vec<_>>().join(", "));
            format!(
                "Threads falsely share {name}; these need a line each: {}",
                sets.collect::<Vec<_>>().join(" | ")
            )
        }
        Ok(Proposal { goal: Goal::Isolation, .. }) => {
            format!("Threads write neighbouring objects of {name}; each needs its own cache line")
        }
        Err(NoProposal::Unsampled) => format!("No sample was tied to {name}"),
        Err(NoProposal::NoStall) => {
            format!("The program hardly waits for {name}, so no order would help")
        }
        Err(NoProposal::Shared) => format!(
            "Threads share {name}, but no false sharing of it was seen; `hwtally c2c report` says whether it could have been"
        ),
        Err(NoProposal::FewAddresses) => {
            format!(
                "Too few samples had addresses to tell whether the order of {name} matters; record for longer"
            )
        }
        Err(NoProposal::Compact) => {
            format!("The fields of {name} that are used together are together already")
        }
        Err(NoProposal::Sparse(used)) => format!(
            "No order of {name} would help, but a scan uses {used} of its {size} bytes: keep those fields in an array of their own"
        ),
        Err(NoProposal::SharedElements(at)) => format!(
            "Threads falsely share the parts of {name}.{}, which no order would help: give each part its own cache line",
            field(at)
        ),
        Err(NoProposal::FixedOrder) => format!("The fields of {name} that matter cannot be moved"),
        Err(NoProposal::Unwritable) => {
            format!("The debug information does not say enough to declare {name} again")
        }
    }
}

/// What else must change with the declaration.
pub(super) fn cautions(layout: &TypeLayout, proposal: &Proposal) -> String {
    let record = &layout.record;
    let order = Vec::from_iter(proposal.slots.iter().filter_map(|slot| slot.field));
    let has_padding = proposal.slots.iter().any(|slot| slot.field.is_none());
    let is_more_aligned = proposal.alignment > record.alignment;
    let mut words = vec![match proposal.size == record.size {
        true => format!("Its size stays {} bytes.", record.size),
        false => format!("Its size goes from {} to {} bytes.", record.size, proposal.size),
    }];
    let is = |language| record.language == Some(language);
    let cautions = [
        (
            !order.is_sorted() && !is(Language::Rust),
            "Check initialisers that go by position, and any file or ABI that has the old order.",
        ),
        (
            is(Language::Cpp),
            "Keep the members' default values; they are initialised in the new order.",
        ),
        (is_more_aligned && is(Language::C), "On the heap it needs `aligned_alloc`."),
        (is_more_aligned && is(Language::Cpp), "`new` honours the alignment from C++17."),
        (
            is(Language::Rust),
            "Keep its attributes; without `repr(C)`, rustc chooses the order itself.",
        ),
        (has_padding && is(Language::Rust), "Initialise the padding with `[0; _]`."),
    ];
    words.extend(cautions.into_iter().filter(|(applies, _)| *applies).map(|(_, it)| it.to_owned()));
    words.join(" ")
}
