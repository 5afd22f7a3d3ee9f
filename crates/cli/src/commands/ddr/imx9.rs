//! What to count on an i.MX9, and how its masters take turns on the filters.

use anyhow::{Context, bail};
use hwtally_events::Pmu;
use hwtally_imx9_ddr::{
    AxiFilter, Config, Direction, Encoding, Event, Group, Master, Request, Soc,
};

use super::controller::{Controller, Masters, Term, Turn, no_masters};
use crate::exit::Usage;

/// The total of the writes gets one turn for this many of the masters'.
const MASTER_TURNS_PER_TOTAL: usize = 4;

/// A request, and the index of the term that it feeds.
type Seat = (Request, usize);

pub(super) fn controller(
    pmu: &Pmu,
    compatible: &str,
    masters: Masters,
) -> anyhow::Result<Controller> {
    let (soc, encoding) = (identify(pmu, compatible)?, encoding(pmu)?);
    let masters = choose(soc, masters)?;
    let mut terms = Vec::new();
    let seats = if masters.is_empty() {
        vec![totals(soc, &mut terms)]
    } else {
        rota(soc, &masters, &mut terms)
    };
    let turns = seats.iter().map(|seats| turn(pmu, soc, encoding, seats));
    Ok(Controller {
        name: soc.to_string(),
        pmus: vec![pmu.name.clone()],
        masters: masters.iter().map(|master| master.name()).collect(),
        turns: turns.collect::<anyhow::Result<_>>()?,
        terms,
        evaluation_board: Some(soc.evaluation_board()),
    })
}

/// A kernel that predates the SoC drives it as the older one that its device tree also lists.
fn identify(pmu: &Pmu, compatible: &str) -> anyhow::Result<Soc> {
    let identifier = pmu.identifier().unwrap_or_default();
    let driven_as = Soc::from_identifier(identifier).with_context(|| {
        format!("{} belongs to '{identifier}', which is not an i.MX91, 93, 94 or 95", pmu.name)
    })?;
    let soc = Soc::from_compatible(compatible).unwrap_or(driven_as);
    if soc.filter_style() != driven_as.filter_style() {
        bail!(
            "this is an {soc}, but the kernel drives its DDR monitor as an {driven_as}'s, so the \
             counts would be wrong\nuse a newer kernel, whose driver knows the {soc}"
        );
    }
    Ok(soc)
}

fn encoding(pmu: &Pmu) -> anyhow::Result<Encoding> {
    match pmu.format("event").map(|format| format.mask) {
        Some(0xff) => Ok(Encoding::Early),
        Some(0xff_00ff) => Ok(Encoding::Extended),
        _ => bail!("{}/format/event is neither config:0-7 nor config:0-7,16-23", pmu.name),
    }
}

fn choose(soc: Soc, masters: Masters) -> anyhow::Result<Vec<Master>> {
    let known = Master::all(soc);
    let names = match masters {
        Masters::None => return Ok(Vec::new()),
        _ if known.is_empty() => return Err(no_masters(soc)),
        Masters::All => {
            return Ok(known.iter().copied().filter(|m| m.part_of().is_none()).collect());
        }
        Masters::Named(names) => names,
    };
    let mut chosen = Vec::new();
    for name in names {
        let master = Master::named(soc, name.trim()).ok_or_else(|| {
            let all: Vec<_> = known.iter().map(|master| master.name()).collect();
            Usage(format!("the {soc} has no master '{name}'\nits masters are: {}", all.join(", ")))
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

fn totals(soc: Soc, terms: &mut Vec<Term>) -> Vec<Seat> {
    let mut seats = Vec::new();
    for direction in [Direction::Read, Direction::Write] {
        for term in soc.bandwidth_terms(direction) {
            seats.push((term.event.into(), add(terms, None, direction, term.bytes)));
        }
    }
    seats
}

/// The one write filter sets the number of turns. Of the read filters, one always watches the
/// total, and the others go round the masters as often as they can.
fn rota(soc: Soc, masters: &[Master], terms: &mut Vec<Term>) -> Vec<Vec<Seat>> {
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
    let seat = |event: Event, (filter, term)| (Request::new(event).with_filter(filter), term);
    let mut next_reads = reads[1..].iter().copied().cycle();
    let turn = |write| {
        let watched = [reads[0]].into_iter().chain(next_reads.by_ref().take(filters));
        let reading = read_events.iter().zip(watched).map(|(term, read)| seat(term.event, read));
        reading.chain([seat(write_event, write)]).collect()
    };
    writes.into_iter().map(turn).collect()
}

/// `cycles` leads each group, so that the kernel keeps it apart from other users' that have it.
fn turn(pmu: &Pmu, soc: Soc, encoding: Encoding, seats: &[Seat]) -> anyhow::Result<Turn> {
    let requests = seats.iter().map(|(request, _)| *request).chain([Event::CYCLES.into()]);
    let group = Group::solve(soc, &requests.collect::<Vec<_>>())?;
    let events = group.openings(encoding).map(|opening| {
        let Config { config, config1, config2 } = opening.config;
        let terms = format!("config={config:#x},config1={config1:#x},config2={config2:#x}");
        (format!("{}/{terms}/", pmu.name), seats.get(opening.index).map(|(_, term)| *term))
    });
    Ok(Turn { events: events.collect(), grouped: true })
}
