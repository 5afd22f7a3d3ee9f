//! What to count on an i.MX9, and how its masters take turns on the filters.

use hwtally_events::Pmu;
use hwtally_imx9_ddr::{AxiFilter, Direction, Event, Master, Request, Soc};

use super::controller::{Controller, Masters, Term, Turn};
use crate::{Error, UsageError};

/// The total of the writes gets one turn for this many of the masters'.
const MASTER_TURNS_PER_TOTAL: usize = 4;

/// A request, and the index of the term that it feeds.
type Member = (Request, usize);

pub(super) fn controller(
    pmu: &Pmu,
    compatible: &str,
    masters: Masters,
) -> Result<Controller, Error> {
    let (soc, driven_as) = identify(pmu, compatible)?;
    let masters = choose(soc, masters)?;
    let mut terms = Vec::new();
    let groups = if masters.is_empty() {
        vec![totals(soc, &mut terms)]
    } else {
        rotation(soc, &masters, &mut terms)
    };
    let turns = groups.iter().map(|members| turn(pmu, driven_as, members));
    Ok(Controller {
        name: soc.to_string(),
        pmus: vec![pmu.name.clone()],
        masters: masters.iter().map(|master| master.name()).collect(),
        turns: turns.collect(),
        terms,
        debug19: soc.debug19_address(),
        evaluation_board: Some(soc.evaluation_board()),
    })
}

/// The SoC, and the one that the kernel takes it for. A kernel that predates the SoC drives it as
/// the older one that its device tree also lists.
fn identify(pmu: &Pmu, compatible: &str) -> Result<(Soc, Soc), Error> {
    let identifier = pmu.identifier().unwrap_or_default();
    let driven_as = Soc::from_identifier(identifier).ok_or_else(|| Error::UnknownImx9 {
        pmu: pmu.name.clone(),
        identifier: identifier.to_owned(),
    })?;
    let soc = Soc::from_compatible(compatible).unwrap_or(driven_as);
    if soc.filter_style() != driven_as.filter_style() {
        return Err(Error::WrongImx9Driver { soc, driven_as });
    }
    if !matches!(pmu.format("event").map(|format| format.mask), Some(0xff | 0xff_00ff)) {
        return Err(Error::UnknownImx9Format(pmu.name.clone()));
    }
    Ok((soc, driven_as))
}

fn choose(soc: Soc, masters: Masters) -> Result<Vec<Master>, Error> {
    let known = Master::all(soc);
    let names = match masters {
        Masters::None => return Ok(Vec::new()),
        _ if known.is_empty() => return Err(Error::NoMasters(soc.to_string())),
        Masters::All => {
            return Ok(known.iter().copied().filter(|m| m.part_of().is_none()).collect());
        }
        Masters::Named(names) => names,
    };
    let mut chosen = Vec::new();
    for name in names {
        let master = Master::named(soc, name.trim()).ok_or_else(|| {
            let known = known.iter().map(|master| master.name()).collect();
            UsageError::UnknownMaster { soc, name: name.clone(), known }
        })?;
        if !chosen.contains(&master) {
            chosen.push(master);
        }
    }
    Ok(chosen)
}

fn add(terms: &mut Vec<Term>, master: Option<usize>, direction: Direction, bytes: i32) -> usize {
    terms.push(Term { master, direction, bytes: bytes.into() });
    terms.len() - 1
}

fn totals(soc: Soc, terms: &mut Vec<Term>) -> Vec<Member> {
    let mut members = Vec::new();
    for direction in [Direction::Read, Direction::Write] {
        for term in soc.bandwidth_terms(direction) {
            members.push((term.event.into(), add(terms, None, direction, term.bytes)));
        }
    }
    members
}

/// The one write filter sets the number of turns. Of the read filters, one always watches the
/// total, and the others go round the masters as often as they can.
fn rotation(soc: Soc, masters: &[Master], terms: &mut Vec<Term>) -> Vec<Vec<Member>> {
    let mut queue = |direction| -> Vec<(AxiFilter, usize)> {
        let bytes = soc.filtered_terms(direction)[0].bytes;
        let own = masters.iter().enumerate();
        let own =
            own.flat_map(|(index, master)| master.filters().iter().map(move |f| (*f, Some(index))));
        let all = [(AxiFilter::ALL, None)].into_iter().chain(own);
        all.map(|(filter, master)| (filter, add(terms, master, direction, bytes))).collect()
    };
    let (reads, mut writes) = (queue(Direction::Read), queue(Direction::Write));
    let filters = reads.len() - 1;
    writes.extend(vec![writes[0]; filters.div_ceil(MASTER_TURNS_PER_TOTAL) - 1]);

    let read_events = soc.filtered_terms(Direction::Read);
    let write_event = soc.filtered_terms(Direction::Write)[0].event;
    let member = |event: Event, (filter, term)| (Request::new(event).with_filter(filter), term);
    let mut next_reads = reads[1..].iter().copied().cycle();
    let turn = |write| {
        let watched = [reads[0]].into_iter().chain(next_reads.by_ref().take(filters));
        let reading = read_events.iter().zip(watched).map(|(term, read)| member(term.event, read));
        reading.chain([member(write_event, write)]).collect()
    };
    writes.into_iter().map(turn).collect()
}

/// `cycles` leads each group, so that the kernel keeps it apart from other users' that have it.
fn turn(pmu: &Pmu, soc: Soc, members: &[Member]) -> Turn {
    let event = |(request, term): &Member| {
        let name = request.event().name(soc).unwrap_or_default();
        let (id, mask) = (request.filter().id(), request.filter().mask());
        (format!("{}/{name},config1={id:#x},config2={mask:#x}/", pmu.name), Some(*term))
    };
    let cycles = (format!("{}/cycles/", pmu.name), None);
    Turn { events: [cycles].into_iter().chain(members.iter().map(event)).collect(), grouped: true }
}
