//! Finds the cause behind an error number, by opening simpler events until one works.

use hwtally_format::attr::{Attr, AttrFlags, BranchSampleType, SampleType, kind};

use crate::{AttachPoint, Circumstances, Errno, Kernel, Privilege, Refusal, Subject, limits};

const SOFTWARE_DUMMY: u64 = 9;

/// What an ordinary user must exclude.
pub(crate) const USER_ONLY: AttrFlags = AttrFlags::EXCLUDE_KERNEL.union(AttrFlags::EXCLUDE_HV);

const FILTERS: AttrFlags = USER_ONLY
    .union(AttrFlags::EXCLUDE_USER)
    .union(AttrFlags::EXCLUDE_IDLE)
    .union(AttrFlags::EXCLUDE_HOST)
    .union(AttrFlags::EXCLUDE_GUEST);

/// Explains why opening `attr` at `place` gave `errno`. `in_group` says that it had a leader.
pub(crate) fn diagnose(
    kernel: &impl Kernel,
    attr: &Attr,
    place: &AttachPoint,
    in_group: bool,
    errno: Errno,
) -> Refusal {
    let trial = Trial { kernel, attr, place };
    match (errno, &place.subject) {
        (Errno::MFILE, _) => Refusal::OpenFiles { limit: limits::open_files(), needed: None },
        (Errno::SRCH, Subject::Thread { tid, .. }) => Refusal::NoSuchThread { tid: *tid },
        (Errno::NOSYS, _) if trial.open(&dummy(), &AttachPoint::THIS_THREAD).is_err() => {
            if kernel.circumstances().seccomp { Refusal::Seccomp } else { Refusal::NoPerfEvents }
        }
        (Errno::ACCESS | Errno::PERM, _) => trial.forbidden(&kernel.circumstances()),
        (Errno::BUSY, _) => Refusal::Busy,
        (Errno::OVERFLOW, _) => Refusal::StackDepth,
        (Errno::NOSPC, _) if attr.kind == kind::BREAKPOINT => Refusal::NoBreakpointLeft,
        _ if in_group && trial.opens_with(|_| ()) => Refusal::GroupTooLarge,
        (Errno::TOOBIG, _) => Refusal::KernelTooOld,
        _ => trial.unsupported(errno, &kernel.circumstances()),
    }
}

/// The event that every kernel with perf events has, and allows if it allows any.
pub(crate) fn dummy() -> Attr {
    Attr { kind: kind::SOFTWARE, config: SOFTWARE_DUMMY, flags: USER_ONLY, ..Attr::default() }
}

struct Trial<'a, K> {
    kernel: &'a K,
    attr: &'a Attr,
    place: &'a AttachPoint,
}

impl<K: Kernel> Trial<'_, K> {
    fn open(&self, attr: &Attr, place: &AttachPoint) -> Result<(), Errno> {
        let attr = Attr { flags: attr.flags | AttrFlags::DISABLED, ..*attr };
        self.kernel.open(&attr, place, None).map(drop)
    }

    fn opens_with(&self, change: impl FnOnce(&mut Attr)) -> bool {
        let mut attr = *self.attr;
        change(&mut attr);
        self.open(&attr, self.place).is_ok()
    }

    fn forbidden(&self, circumstances: &Circumstances) -> Refusal {
        let paranoid = |needs: Privilege| {
            let level = circumstances.paranoid.filter(|level| *level > needs.level())?;
            (!circumstances.privileged).then_some(Refusal::Paranoid { level, needs })
        };
        if let Err(errno) = self.open(&dummy(), &AttachPoint::THIS_THREAD) {
            // The paranoia check answers EACCES; containers' filters answer EPERM.
            let by_setting = paranoid(Privilege::AnyEvent).filter(|_| errno == Errno::ACCESS);
            let by_policy =
                if circumstances.seccomp { Refusal::Seccomp } else { Refusal::SecurityPolicy };
            return by_setting.unwrap_or(by_policy);
        }
        if let Subject::Thread { tid, .. } = self.place.subject
            && self.open(&dummy(), self.place).is_err()
        {
            return Refusal::NotOwner { tid };
        }
        if circumstances.lockdown && self.attr.sample_type.contains(SampleType::REGS_INTR) {
            return Refusal::Lockdown;
        }
        if !circumstances.privileged && self.watches_kernel_address() {
            return Refusal::NeedsCapability;
        }
        self.privileges().find_map(paranoid).unwrap_or(match circumstances {
            Circumstances { privileged: false, .. } => Refusal::NeedsCapability,
            Circumstances { lockdown: true, .. } => Refusal::Lockdown,
            _ => Refusal::SecurityPolicy,
        })
    }

    fn watches_kernel_address(&self) -> bool {
        self.attr.kind == kind::BREAKPOINT && self.attr.config1.leading_ones() > 0
    }

    /// What the event needs, the most demanding first, so that one change of setting is enough.
    fn privileges(&self) -> impl Iterator<Item = Privilege> {
        let Attr { kind, flags, sample_type, branch_sample_type, .. } = *self.attr;
        let raw = kind == kind::TRACEPOINT && sample_type.contains(SampleType::RAW);
        let whole_cpus = !matches!(self.place.subject, Subject::Thread { .. });
        let kernel = !flags.contains(AttrFlags::EXCLUDE_KERNEL)
            || branch_sample_type.intersects(BranchSampleType::KERNEL | BranchSampleType::HV);
        let needs = [
            (raw, Privilege::RawTracepoints),
            (whole_cpus, Privilege::WholeCpus),
            (kernel, Privilege::Kernel),
            (sample_type.contains(SampleType::PHYS_ADDR), Privilege::PhysicalAddresses),
        ];
        needs.into_iter().filter_map(|(needed, privilege)| needed.then_some(privilege))
    }

    fn unsupported(&self, errno: Errno, circumstances: &Circumstances) -> Refusal {
        if let (Some(cpu), Some(online)) = (self.place.cpu, &circumstances.online)
            && !online.contains(&cpu)
        {
            return Refusal::CpuOffline { cpu };
        }
        if matches!(self.place.subject, Subject::Cgroup(_))
            && self.open(&dummy(), self.place).is_err()
        {
            return Refusal::NoCgroups;
        }
        if let Some(allowed) = circumstances.max_sample_rate
            && self.attr.flags.contains(AttrFlags::FREQ)
            && self.attr.sample_period > allowed
        {
            return Refusal::SampleRate { asked: self.attr.sample_period, allowed };
        }
        let of_core = matches!(self.attr.kind, kind::HARDWARE | kind::HW_CACHE | kind::RAW);
        if of_core && self.lacks_core_pmu() {
            return Refusal::NoCorePmu { guest: circumstances.guest };
        }
        self.feature_at_fault(circumstances).unwrap_or(match errno {
            Errno::INVAL | Errno::OPNOTSUPP if self.attr.kind == kind::BREAKPOINT => {
                Refusal::BadBreakpoint
            }
            Errno::NOENT | Errno::NODEV | Errno::NXIO | Errno::OPNOTSUPP => Refusal::Unsupported,
            Errno::INVAL if of_core => Refusal::Unsupported,
            _ => Refusal::Other(errno),
        })
    }

    fn lacks_core_pmu(&self) -> bool {
        let cycles = Attr { kind: kind::HARDWARE, flags: USER_ONLY, ..Attr::default() };
        matches!(self.open(&cycles, &AttachPoint::THIS_THREAD), Err(Errno::NOENT | Errno::NODEV))
    }

    fn feature_at_fault(&self, circumstances: &Circumstances) -> Option<Refusal> {
        let level = self.attr.precise_ip();
        let without_branches = |attr: &mut Attr| {
            attr.sample_type -= SampleType::BRANCH_STACK;
            attr.branch_sample_type = BranchSampleType::empty();
        };
        let Attr { kind, config, config1, config2, config3, bp_type, .. } = *self.attr;
        let bare = Attr { kind, config, config1, config2, config3, bp_type, ..Attr::default() };
        let counting = Attr { flags: self.attr.flags & USER_ONLY, ..bare };
        let samples = self.attr.sample_period != 0;
        let first_cpu = circumstances.online.as_ref().and_then(|cpus| cpus.first().copied());
        let whole_cpu = AttachPoint { subject: Subject::Everything, cpu: first_cpu };
        if level > 0 && self.opens_with(|attr| attr.set_precise_ip(0)) {
            Some(Refusal::NotPrecise { level })
        } else if !self.attr.branch_sample_type.is_empty() && self.opens_with(without_branches) {
            Some(Refusal::NoBranchStack)
        } else if self.attr.flags.intersects(FILTERS) && self.opens_with(|a| a.flags -= FILTERS) {
            Some(Refusal::CannotFilter)
        } else if samples && [counting, bare].iter().any(|a| self.open(a, self.place).is_ok()) {
            let sampling = Attr { sample_period: 1 << 20, ..counting };
            self.open(&sampling, self.place).is_err().then_some(Refusal::CannotSample)
        } else if self.open(&bare, self.place).is_err() && self.open(&bare, &whole_cpu).is_ok() {
            Some(Refusal::WholeCpusOnly)
        } else {
            None
        }
    }
}
