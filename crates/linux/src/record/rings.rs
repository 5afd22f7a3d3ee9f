//! One ring for each CPU, sized to fit the limit on locked memory.

use std::collections::BTreeMap;
use std::io;

use hwtally_format::write::{AuxBuffer, IdPlace, Records};
use rustix::param::page_size;

use super::samplers::{Instance, Sampler};
use super::{RecordError, Request, Ring, RingKernel};
use crate::{Errno, Kernel, Refusal, lockable_bytes};

/// What `perf_event_mlock_kb` allows for each CPU, unless it has been changed.
const USUAL_RING: usize = 512 << 10;
/// For AUX data and for copies of the stack, which come a hundred times as fast.
const LARGE_RING: usize = 4 << 20;
/// Large rings shrink on a machine with so many CPUs that they would pass this.
const MOST_IN_ALL: usize = 256 << 20;

/// The bytes in each CPU's two rings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Sizes {
    records: usize,
    aux: usize,
}

impl Sizes {
    fn preferred(request: &Request, samplers: &[Sampler<impl Kernel>], cpus: usize) -> Self {
        let share = (MOST_IN_ALL / cpus.max(1)).clamp(USUAL_RING, LARGE_RING);
        let large = 1 << share.ilog2();
        let copies_stacks = samplers.iter().any(|sampler| sampler.attr.sample_stack_user > 1024);
        let has_aux = samplers.iter().any(|sampler| sampler.writes_aux);
        Self {
            records: request.ring_size.unwrap_or(if copies_stacks { large } else { USUAL_RING }),
            aux: if has_aux { request.aux_size.unwrap_or(large) } else { 0 },
        }
    }

    /// Halves the larger of those that the user did not choose, while a sample still fits twice.
    fn smaller(self, request: &Request, largest_stack: usize) -> Option<Self> {
        let least = page_size().max(2 * largest_stack);
        let records = request.ring_size.is_none() && self.records / 2 >= least;
        let aux = request.aux_size.is_none() && self.aux > 2 * page_size();
        match (records, aux) {
            (true, _) if !aux || self.records > self.aux => {
                Some(Self { records: self.records / 2, ..self })
            }
            (_, true) => Some(Self { aux: self.aux / 2, ..self }),
            _ => None,
        }
    }

    fn locked(self, cpus: usize) -> u64 {
        ((page_size() + self.records + self.aux) as u64).saturating_mul(cpus as u64)
    }
}

pub(super) struct Rings<K: RingKernel> {
    by_cpu: BTreeMap<u32, K::Ring>,
    pub(super) poller: K::Poller,
    copy: Vec<u8>,
}

impl<K: RingKernel> Rings<K> {
    /// Maps a ring on each CPU that has events, and sends all of that CPU's events to it.
    pub(super) fn map(
        kernel: &K,
        request: &Request,
        samplers: &[Sampler<K>],
    ) -> Result<Self, RecordError> {
        // Only an event that writes AUX data can own an AUX ring.
        let (with_aux, others): (Vec<_>, Vec<_>) = samplers.iter().partition(|s| s.writes_aux);
        let mut owners = BTreeMap::new();
        let mut redirected = Vec::new();
        for sampler in with_aux.into_iter().chain(others) {
            for instance in &sampler.instances {
                let (owner, _) =
                    *owners.entry(instance.cpu).or_insert((instance, sampler.writes_aux));
                redirected.extend((owner.id != instance.id).then_some((instance, owner)));
            }
        }
        let by_cpu = map_fitting(kernel, request, samplers, &owners)?;
        for (instance, owner) in redirected {
            kernel.set_output(&instance.event, &owner.event).map_err(io::Error::from)?;
        }
        let owners: Vec<_> = owners.values().map(|(owner, _)| &owner.event).collect();
        let poller = kernel.poller(&owners).map_err(io::Error::from)?;
        Ok(Self { by_cpu, poller, copy: Vec::new() })
    }

    /// Gives `take` each ring's new records.
    ///
    /// They are copied out first, so that the kernel has the room back while `take` waits for a disk.
    pub(super) fn drain(
        &mut self,
        mut take: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        for ring in self.by_cpu.values_mut() {
            self.copy.clear();
            ring.drain(|parts| parts.iter().for_each(|part| self.copy.extend_from_slice(part)));
            take(&self.copy)?;
        }
        Ok(())
    }

    /// Lends `take` each ring's new records where they lie, with the ring's number.
    pub(super) fn drain_in_place(&mut self, mut take: impl FnMut(usize, [&[u8]; 2])) {
        for (index, ring) in self.by_cpu.values_mut().enumerate() {
            ring.drain(|parts| take(index, parts));
        }
    }

    /// Appends a record for the new data in each AUX ring.
    pub(super) fn drain_aux(&mut self, out: &mut Records) {
        for (index, (cpu, ring)) in self.by_cpu.iter_mut().enumerate() {
            ring.drain_aux(|offset, parts| {
                out.aux(&AuxBuffer {
                    parts,
                    offset,
                    ring: index as u32,
                    cpu: Some(*cpu),
                    tid: None,
                });
            });
        }
    }

    /// The records with which a reader can place the events' ids and the times in AUX data.
    pub(super) fn describe(&self, samplers: &[Sampler<K>], out: &mut Records) {
        if let Some(conversion) = self.by_cpu.values().next().and_then(Ring::time_conversion) {
            out.time_conversion(&conversion);
        }
        let cpus: Vec<u32> = self.by_cpu.keys().copied().collect();
        let place = |&Instance { id, cpu, tid, .. }: &Instance<K>| IdPlace {
            id,
            ring: cpus.partition_point(|other| *other < cpu),
            cpu: Some(cpu),
            tid,
        };
        let instances = samplers.iter().flat_map(|sampler| &sampler.instances);
        out.id_index(&instances.map(place).collect::<Vec<_>>());
    }
}

/// The user's other recorders share the quota, so only trying tells what fits.
fn map_fitting<K: RingKernel>(
    kernel: &K,
    request: &Request,
    samplers: &[Sampler<K>],
    owners: &BTreeMap<u32, (&Instance<K>, bool)>,
) -> Result<BTreeMap<u32, K::Ring>, RecordError> {
    let stacks = samplers.iter().map(|sampler| sampler.attr.sample_stack_user as usize);
    let largest_stack = stacks.max().unwrap_or(0);
    let mut sizes = Sizes::preferred(request, samplers, owners.len());
    loop {
        let map = |(cpu, (owner, has_aux)): (&u32, &(&Instance<K>, bool))| {
            Ok((*cpu, kernel.map(&owner.event, sizes.records, has_aux.then_some(sizes.aux))?))
        };
        let errno = match owners.iter().map(map).collect() {
            Ok(rings) => return Ok(rings),
            Err(errno) => errno,
        };
        let short_of_memory = matches!(errno, Errno::PERM | Errno::NOMEM);
        match sizes.smaller(request, largest_stack).filter(|_| short_of_memory) {
            Some(smaller) => sizes = smaller,
            None => {
                let needed = sizes.locked(owners.len());
                return Err(RecordError::Rings(match lockable_bytes() {
                    Some(allowed) if errno == Errno::PERM => {
                        Refusal::LockedMemory { needed, allowed }
                    }
                    _ => Refusal::Other(errno),
                }));
            }
        }
    }
}
