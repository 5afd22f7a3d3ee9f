//! Records a workload on a thread of its own, as `record -t` does, and reads the recording back.

use std::fs::File;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use hwtally_events::Machine;
use hwtally_format::attr::SampleType;
use hwtally_format::write::Writer;
use hwtally_linux::counting::Status;
use hwtally_linux::process::{self, ChildOutput};
use hwtally_linux::record::memory::{self, Allowed, Choice, Wish};
use hwtally_linux::record::{
    PerfDataSink, Rate, RecordError, Recorder, Request, RingKernel, Sampling,
};
use hwtally_linux::target::Scope;
use hwtally_linux::{AttachPoints, Target};
use hwtally_recording::{Flaw, Recording, Sample};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::thread::{CpuSet, gettid, sched_getcpu, sched_setaffinity};

use super::counting::{FAULTS, attach, value};
use super::report::{Count, Skip};
use super::workloads::{Kind, Workload};

/// A prime that keeps the rate near 1 kHz, which no kernel throttles by default.
const CYCLES_PERIOD: u64 = 4_000_037;
const SAMPLING_TIME: Duration = Duration::from_millis(200);

/// Runs `workload` under the recorder that `open` gives, which may bring a value of its own.
fn record<K: RingKernel<Workload = process::Workload>, T>(
    workload: &mut Workload,
    open: impl FnOnce(&AttachPoints) -> Result<(Recorder<K>, T), Skip>,
) -> Result<(Recording, T), Skip> {
    thread::scope(|scope| {
        let ((tell_tid, tid), (release, released)) = (mpsc::channel(), mpsc::channel());
        thread::Builder::new().spawn_scoped(scope, move || {
            // Each CPU has its own counter, so each migration would leave a period unfinished.
            let mut here = CpuSet::new();
            here.set(sched_getcpu().min(CpuSet::MAX_CPU - 1));
            let _ = sched_setaffinity(None, &here);
            if tell_tid.send(gettid().as_raw_pid() as u32).is_ok() && released.recv().is_ok() {
                workload.run();
            }
        })?;
        let target = Target { scope: Scope::Threads(vec![tid.recv()?]), command: Vec::new() };
        let mut watched = process::Workload::prepare(&target, ChildOutput::Inherit)?;
        let (mut recorder, extra) = open(watched.places())?;
        let file = File::from(memfd_create("recording", MemfdFlags::CLOEXEC)?);
        let writer = Writer::file(file.try_clone()?, recorder.description())?;
        let mut sink = PerfDataSink::new(writer, recorder.description(), None);
        recorder.start(&mut sink)?;
        release.send(())?;
        let outcome = recorder.run(&mut watched, &mut sink, |_| ())?;
        if outcome.end? != process::End::TargetGone {
            return Err("interrupted".into());
        }
        if outcome.statistics.throttles > 0 {
            return Err("the kernel throttled the sampling".into());
        }
        let recording = Recording::from_file(file, Default::default())?;
        if let Some(lost) = recording.flaws().iter().find(|flaw| matches!(flaw, Flaw::Lost { .. }))
        {
            return Err(lost.into());
        }
        Ok((recording, extra))
    })
}

fn samples(recording: &Recording, matches: impl Fn(&Sample) -> bool + Sync) -> u64 {
    recording.fold(|| 0, |count, sample| *count += u64::from(matches(sample))).into_iter().sum()
}

fn request(
    machine: &Machine,
    event: &str,
    period: u64,
    fields: SampleType,
) -> Result<Request, Skip> {
    let sampling = Sampling { rate: Some(Rate::Period(period)), fields, ..Sampling::default() };
    Ok(Request { groups: machine.resolve(&[event])?, sampling, ..Request::default() })
}

/// Each page gives one sample, with its address.
pub(super) fn faults(
    kernel: &impl RingKernel<Workload = process::Workload>,
    machine: &Machine,
) -> Result<Count, Skip> {
    let request = request(machine, "page-faults:u", 1, SampleType::ADDR)?;
    let mut workload = Workload::new(FAULTS.workload, FAULTS.iterations)?;
    let (recording, ()) = record(&mut workload, |places| {
        Ok((Recorder::open(kernel, machine, &request, places)?, ()))
    })?;
    let data = workload.data();
    let in_buffer =
        samples(&recording, |sample| sample.address().is_some_and(|at| data.contains(&at)));
    Ok(Count::new(FAULTS.iterations, [1.0, 1.02], in_buffer))
}

/// Each period of the cycles that a second counter saw gives one sample, inside the loop.
pub(super) fn cycles(
    kernel: &impl RingKernel<Workload = process::Workload>,
    machine: &Machine,
) -> Result<Count, Skip> {
    let request = request(machine, "cycles:u", CYCLES_PERIOD, SampleType::empty())?;
    let mut workload = Workload::lasting(Kind::Loop, SAMPLING_TIME)?;
    let (recording, counters) = record(&mut workload, |places| {
        // Without the event, the recorder would fall back to a timer.
        value(&attach(kernel, machine, "cycles", places)?.finish(None).rows[0].stats)?;
        Ok((
            Recorder::open(kernel, machine, &request, places)?,
            attach(kernel, machine, "cycles", places)?,
        ))
    })?;
    let cycles = &counters.finish(None).rows[0].stats;
    if cycles.status == Status::Scaled {
        return Err("another program had the counters for part of the time".into());
    }
    let code = workload.code();
    let in_loop = samples(&recording, |sample| sample.ip().is_some_and(|ip| code.contains(&ip)));
    Ok(Count::new((value(cycles)? / CYCLES_PERIOD).max(1), [0.85, 1.15], in_loop))
}

/// Of the samples in a loop of loads, each has an address in its buffer. For inference, which
/// works the address out later, each has the buffer's base in a register.
pub(super) fn memory(
    kernel: &impl RingKernel<Workload = process::Workload>,
    machine: &Machine,
    source: Allowed,
) -> Result<Count, Skip> {
    let wish = Wish { loads: true, stores: false, latency: 4, physical: false };
    let request = |Choice { events, sampling, .. }| {
        let groups =
            machine.resolve(&events).map_err(|error| RecordError::Invalid(error.to_string()))?;
        Ok(Request { groups, sampling, ..Request::default() })
    };
    let mut workload = Workload::lasting(Kind::RandomLoads, SAMPLING_TIME / 2)?;
    let (recording, ()) = record(&mut workload, |places| {
        match memory::open(kernel, machine, places, (source, wish), request) {
            Err(RecordError::NoMemorySource(why)) => Err(why.into()),
            recorder => Ok((recorder?, ())),
        }
    })?;
    let (code, data) = (workload.code(), workload.data());
    // `None` for a sample that says nothing of the load. IBS samples every kind of instruction.
    let is_right = |sample: &Sample| {
        sample.ip().filter(|ip| code.contains(ip))?;
        Some(match source {
            Allowed::Inference => {
                let registers = sample.user_registers()?;
                (0..u64::BITS).any(|number| registers.get(number) == Some(data.start))
            }
            _ => data.contains(&sample.address().filter(|address| *address != 0)?),
        })
    };
    // A source that opens and gives no sample is wrong too.
    let expected = samples(&recording, |sample| is_right(sample).is_some()).max(1);
    Ok(Count::new(
        expected,
        [0.9, 1.0],
        samples(&recording, |sample| is_right(sample) == Some(true)),
    ))
}
