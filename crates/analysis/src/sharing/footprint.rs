//! Tells false sharing from true by the bytes that two threads use.

use std::f64::consts::LN_2;

use smallvec::SmallVec;

use super::Verdict;
use super::line::Contender;

/// Samples on each side that a verdict needs.
const FEWEST_SAMPLES: u64 = 4;
/// The significance level at which bytes seen in only one thread count as private to it.
const SIGNIFICANCE: f64 = 0.002;
/// A kind of sharing is negligible when the other kind has this many times its samples.
pub(super) const NEGLIGIBLE: u64 = 9;
/// Under one in this many of a thread's samples may be strays, on bytes that are another's.
pub(super) const STRAYS: u64 = 20;

/// A line's bytes, a bit each. In a line of over 128 bytes, neighbours share a bit.
pub(super) type Bytes = u128;

/// The bytes of an access, which is cut off at the end of the line.
pub(super) fn bytes_of(line_size: u64, (offset, size): (u16, u16)) -> Bytes {
    let grain = line_size.div_ceil(Bytes::BITS.into());
    let last = (u64::from(offset) + u64::from(size.max(1))).min(line_size) - 1;
    Bytes::MAX << (u64::from(offset) / grain) & Bytes::MAX >> (127 - last / grain)
}

#[derive(Clone, Copy, Debug)]
struct Extent {
    bytes: Bytes,
    offset: u16,
    samples: u64,
    writes: u64,
}

/// How often one thread was seen on each part of a line.
#[derive(Clone, Debug, Default)]
pub(super) struct Footprint(SmallVec<[Extent; 2]>);

impl Footprint {
    /// Counts `samples` accesses of one offset and size.
    pub(super) fn add(&mut self, line_size: u64, extent: (u16, u16), samples: u64, writes: bool) {
        let (bytes, offset) = (bytes_of(line_size, extent), extent.0);
        self.insert(Extent { bytes, offset, samples, writes: if writes { samples } else { 0 } });
    }

    fn insert(&mut self, extent: Extent) {
        match self.0.iter_mut().find(|own| own.bytes == extent.bytes) {
            Some(own) => {
                own.samples += extent.samples;
                own.writes += extent.writes;
            }
            None => self.0.push(extent),
        }
    }

    pub(super) fn touched(&self) -> Bytes {
        self.0.iter().fold(0, |bytes, extent| bytes | extent.bytes)
    }

    pub(super) fn written(&self) -> Bytes {
        self.0
            .iter()
            .filter(|extent| extent.writes > 0)
            .fold(0, |bytes, extent| bytes | extent.bytes)
    }

    fn samples(&self) -> u64 {
        self.samples_on(Bytes::MAX)
    }

    fn on(&self, bytes: Bytes) -> impl Iterator<Item = &Extent> {
        self.0.iter().filter(move |extent| extent.bytes & bytes != 0)
    }

    fn samples_on(&self, bytes: Bytes) -> u64 {
        self.on(bytes).map(|extent| extent.samples).sum()
    }

    /// The bytes of the fields that lie wholly outside `bytes`.
    fn outside(&self, bytes: Bytes) -> Bytes {
        self.0
            .iter()
            .filter(|extent| extent.bytes & bytes == 0)
            .fold(0, |all, extent| all | extent.bytes)
    }

    fn busiest_on(&self, bytes: Bytes) -> u16 {
        let busiest = self.on(bytes).max_by_key(|extent| (extent.samples, !extent.offset));
        busiest.map_or(0, |extent| extent.offset)
    }

    /// Without its few samples on bytes that are the other's, going by each one's share of samples.
    fn without_strays(&self, other: &Self) -> Self {
        let (all, all_of_other) = (self.samples(), other.samples());
        let is_stray = |extent: &Extent| {
            let theirs = other.samples_on(extent.bytes) as f64 / all_of_other as f64;
            (extent.samples * NEGLIGIBLE) as f64 / (all as f64) < theirs
        };
        let kept = Self(self.0.iter().copied().filter(|extent| !is_stray(extent)).collect());
        if (all - kept.samples()) * STRAYS < all { kept } else { self.clone() }
    }
}

/// The samples that support a kind of sharing, in the thread with fewer, and each one's offset.
#[derive(Clone, Copy, Debug, Default)]
struct Support {
    samples: u64,
    offsets: [u16; 2],
}

impl Support {
    fn of(sides: [&Footprint; 2], bytes: [Bytes; 2]) -> Self {
        Self {
            samples: sides[0].samples_on(bytes[0]).min(sides[1].samples_on(bytes[1])),
            offsets: [0, 1].map(|side| sides[side].busiest_on(bytes[side])),
        }
    }
}

/// The evidence of two threads' footprints for false sharing (`disjoint`) and true (`common`).
#[derive(Clone, Copy, Debug)]
pub(super) struct PairEvidence {
    disjoint: Support,
    common: Support,
}

impl PairEvidence {
    /// The significance level is divided by `comparisons` (the Bonferroni correction).
    pub(super) fn between([one, other]: [&Footprint; 2], comparisons: usize) -> Self {
        let sides = [&one.without_strays(other), &other.without_strays(one)];
        let (touched, written) = (sides.map(Footprint::touched), sides.map(Footprint::written));
        let contested = written[0] & touched[1] | written[1] & touched[0];
        let common = Support::of(sides, [contested; 2]);
        let limit = (SIGNIFICANCE / comparisons as f64).ln();
        let candidates = [single_writer(sides, contested, limit), separate_writers(sides, limit)];
        let disjoint = candidates.into_iter().flatten().max_by_key(|support| support.samples);
        Self { disjoint: disjoint.unwrap_or_default(), common }
    }

    /// For a line that a lock guards: if its shared bytes are busy, the others cost nothing more.
    pub(super) fn under_lock(self) -> Self {
        let busy = self.common.samples * NEGLIGIBLE > self.disjoint.samples;
        Self { disjoint: if busy { Support::default() } else { self.disjoint }, ..self }
    }
}

/// One thread writes bytes that the other never touches, and so disturbs the other's.
fn single_writer(sides: [&Footprint; 2], contested: Bytes, limit: f64) -> Option<Support> {
    let own = [0, 1].map(|side| sides[side].outside(sides[1 - side].touched()));
    (log_chance(sides, own, |extent| extent.samples) <= limit).then_some(())?;
    // A thread that fetches the line for shared data anyway loses nothing on what else it reads.
    let avoids_common =
        |victim: &Footprint| victim.samples_on(contested) * NEGLIGIBLE <= victim.samples();
    let supports = (0..2).filter(|writer| avoids_common(sides[1 - writer])).map(|writer| {
        let mut bytes = [sides[1 - writer].outside(contested); 2];
        bytes[writer] = own[writer] & sides[writer].written();
        let support = Support::of(sides, bytes);
        let writes = sides[writer].on(bytes[writer]).map(|extent| extent.writes).sum();
        Support { samples: support.samples.min(writes), ..support }
    });
    supports.max_by_key(|support| support.samples)
}

/// Each thread is the only writer of some bytes, as of a queue's head and tail, whoever reads them.
fn separate_writers(sides: [&Footprint; 2], limit: f64) -> Option<Support> {
    let own =
        [0, 1].map(|side| sides[side].written() & sides[side].outside(sides[1 - side].written()));
    (own[0] != 0 && own[1] != 0).then_some(())?;
    (log_chance(sides, own, |extent| extent.writes) <= limit).then_some(())?;
    let by_both = own.map(|bytes| sides[0].samples_on(bytes) + sides[1].samples_on(bytes));
    Some(Support { samples: by_both[0].min(by_both[1]), ..Support::of(sides, own) })
}

/// The logarithm of a bound on the chance that the `own` bytes would each show one thread alone, if
/// both used all fields alike.
///
/// It is a likelihood ratio, against each field's being common half the time and otherwise either
/// thread's. Common fields must weigh in: among many fields, some show one thread by luck.
fn log_chance(sides: [&Footprint; 2], own: [Bytes; 2], count: fn(&Extent) -> u64) -> f64 {
    let seen = sides.map(|side| side.0.iter().map(count).sum::<u64>() as f64);
    let weigh = |side: usize, extent: &Extent| {
        if extent.bytes & own[side] == 0 {
            // Half of its weight, as the other side has this field too.
            return LN_2 / 2.0;
        }
        let alone = (seen[side] / (seen[0] + seen[1])).powf(count(extent) as f64);
        -(0.5 + 0.25 / alone).ln()
    };
    let extents = (0..2).flat_map(|side| sides[side].0.iter().map(move |extent| (side, extent)));
    extents.filter(|(_, extent)| count(extent) > 0).map(|(side, extent)| weigh(side, extent)).sum()
}

/// The summed evidence of all the pairs of threads that contend for one line.
#[derive(Default)]
pub(super) struct LineEvidence {
    disjoint: Total,
    common: Total,
}

#[derive(Default)]
struct Total {
    samples: u64,
    strongest: Option<(u64, [Contender; 2])>,
}

impl Total {
    fn add(&mut self, tids: [u32; 2], support: Support) {
        self.samples += support.samples;
        if support.samples > self.strongest.map_or(0, |(samples, _)| samples) {
            let contenders =
                [0, 1].map(|side| Contender { tid: tids[side], offset: support.offsets[side] });
            self.strongest = Some((support.samples, contenders));
        }
    }
}

impl LineEvidence {
    pub(super) fn add(&mut self, tids: [u32; 2], pair_evidence: PairEvidence) {
        self.disjoint.add(tids, pair_evidence.disjoint);
        self.common.add(tids, pair_evidence.common);
    }

    /// The verdict, and the pair of threads that shows it best.
    pub(super) fn verdict(&self) -> (Verdict, Option<[Contender; 2]>) {
        let is_supported = |total: &Total, other: &Total| {
            total.samples >= FEWEST_SAMPLES && total.samples * NEGLIGIBLE > other.samples
        };
        let contenders = |total: &Total| total.strongest.map(|(_, contenders)| contenders);
        match (
            is_supported(&self.disjoint, &self.common),
            is_supported(&self.common, &self.disjoint),
        ) {
            (true, false) => (Verdict::FalseSharing, contenders(&self.disjoint)),
            (true, true) => (Verdict::Mixed, contenders(&self.disjoint)),
            (false, true) => (Verdict::TrueSharing, contenders(&self.common)),
            (false, false) => (Verdict::Unknown, None),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const READ: bool = false;
    const WRITE: bool = true;

    /// Each thread's eight-byte accesses, as (offset, samples, direction).
    fn verdict(one: &[(u16, u64, bool)], other: &[(u16, u64, bool)]) -> Verdict {
        let [one, other] = [one, other].map(|accesses| {
            let mut footprint = Footprint::default();
            for &(offset, samples, writes) in accesses {
                footprint.add(64, (offset, 8), samples, writes);
            }
            footprint
        });
        let both_ways = [[&one, &other], [&other, &one]].map(|sides| {
            let mut evidence = LineEvidence::default();
            evidence.add([1, 2], PairEvidence::between(sides, 1));
            evidence.verdict().0
        });
        assert_eq!(both_ways[0], both_ways[1]);
        both_ways[0]
    }

    #[test]
    fn separate_bytes_are_false_sharing_only_with_a_writer() {
        assert_eq!(verdict(&[(0, 50, WRITE)], &[(8, 50, WRITE)]), Verdict::FalseSharing);
        assert_eq!(verdict(&[(0, 5000, WRITE)], &[(56, 9, READ)]), Verdict::FalseSharing);
        assert_eq!(verdict(&[(0, 50, READ)], &[(8, 50, READ)]), Verdict::Unknown);
    }

    #[test]
    fn a_field_that_is_seldom_written_disturbs_nobody() {
        assert_eq!(verdict(&[(0, 500, READ), (0, 1, WRITE)], &[(8, 500, READ)]), Verdict::Unknown);
    }

    #[test]
    fn a_few_strays_do_not_take_bytes_from_their_owner() {
        let (left, right) = ([(0, 1600, WRITE), (4, 3, WRITE)], [(8, 1500, WRITE), (0, 1, WRITE)]);
        assert_eq!(verdict(&left, &right), Verdict::FalseSharing);
    }

    #[test]
    fn overlapping_bytes_are_true_sharing() {
        assert_eq!(verdict(&[(0, 50, WRITE)], &[(0, 50, READ)]), Verdict::TrueSharing);
        assert_eq!(verdict(&[(0, 50, WRITE)], &[(4, 50, WRITE)]), Verdict::TrueSharing);
    }

    #[test]
    fn a_few_samples_that_happen_not_to_meet_prove_nothing() {
        assert_eq!(verdict(&[(0, 3, WRITE)], &[(8, 3, WRITE)]), Verdict::Unknown);
        let scattered = |start: u16| [0, 8, 16, 24].map(|offset| (start + offset, 1, WRITE));
        assert_eq!(verdict(&scattered(0), &scattered(32)), Verdict::Unknown);
    }

    #[test]
    fn fields_that_both_use_alike_are_accused_no_more_often_than_chance_allows() {
        const TRIALS: usize = 3000;
        let mut random = fastrand::Rng::with_seed(1);
        for samples in [[12, 12], [11, 16], [8, 30], [24, 24]] {
            let accused = (0..TRIALS).filter(|_| {
                let [one, other] = samples.map(|count| {
                    Vec::from_iter((0..count).map(|_| (8 * random.u16(0..8), 1, WRITE)))
                });
                matches!(verdict(&one, &other), Verdict::FalseSharing | Verdict::Mixed)
            });
            let accused = accused.count();
            assert!(accused as f64 <= SIGNIFICANCE * TRIALS as f64, "{accused} with {samples:?}");
        }
    }

    #[test]
    fn a_constant_that_both_read_suffers_from_one_threads_counter() {
        let counting = [(0, 50, WRITE), (8, 50, READ)];
        assert_eq!(verdict(&counting, &[(8, 50, READ)]), Verdict::FalseSharing);
        assert_eq!(verdict(&counting, &[(8, 500, READ), (0, 2, READ)]), Verdict::FalseSharing);
    }

    #[test]
    fn a_lock_and_what_it_guards_are_true_sharing() {
        let (lock, kind) = ((0, 200, WRITE), (16, 150, READ));
        assert_eq!(verdict(&[lock, kind, (40, 30, WRITE)], &[lock, kind]), Verdict::TrueSharing);
    }

    #[test]
    fn a_message_and_its_flag_are_true_sharing() {
        let sender = [(0, 40, WRITE), (8, 40, WRITE), (16, 40, WRITE)];
        assert_eq!(verdict(&sender, &[(0, 900, READ)]), Verdict::TrueSharing);
        assert_eq!(verdict(&sender, &[(0, 30, READ), (24, 60, READ)]), Verdict::TrueSharing);
    }

    #[test]
    fn the_two_ends_of_a_queue_are_mixed() {
        let producer = [(8, 30, WRITE), (0, 200, READ)];
        assert_eq!(verdict(&producer, &[(0, 30, WRITE), (8, 200, READ)]), Verdict::Mixed);
    }
}
