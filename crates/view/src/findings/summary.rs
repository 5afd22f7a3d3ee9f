//! A finding's cause and evidence, in a sentence or two.

use hwtally_analysis::findings::{Bottleneck, Cause, Finding, Holding, Place, Time};
use hwtally_analysis::sharing::{Access, Line};
use hwtally_analysis::waits::Reason;

use crate::memory;
use crate::number::{counted, grouped, rounded_percent, si};

/// The word that a finding starts with.
pub fn title(cause: &Cause) -> &'static str {
    match cause {
        Cause::Lock { .. } => "Lock",
        Cause::Wait { .. } | Cause::Spinning { .. } => "Wait",
        Cause::Kernel { .. } | Cause::Processes { .. } => "Kernel",
        Cause::CpuStarved { .. } => "Too few CPUs",
        Cause::Sharing { is_false: true, .. } => "False sharing",
        Cause::Sharing { is_false: false, .. } => "True sharing",
        Cause::Memory { .. } => "Memory",
        Cause::Compute { .. } => "Compute",
    }
}

/// What follows the [`title`].
pub fn summary(finding: &Finding, time: &Time) -> String {
    let share = format!("{} of the run", rounded_percent(time.percent(finding.ns)));
    let place = finding.place.as_ref().map(place);
    let subject = place.as_deref().unwrap_or("the program");
    let part = |ns: u64| rounded_percent((100.0 * ns as f64 / finding.ns.max(1) as f64).min(100.0));
    match &finding.cause {
        Cause::Lock { .. } => lock(finding, &share),
        Cause::Wait { reason, call, count, blocked_ns } => {
            let call = call.as_ref().map_or(String::new(), |call| format!(", in {call}"));
            let each = count.filter(|count| *count > 1).map_or(String::new(), |count| {
                let mean = si(*blocked_ns as f64 / 1e9 / count as f64, "s");
                format!(": {}, {mean} on average", counted(count, "time"))
            });
            format!("{subject} {} for {share}{call}{each}.", waits_for(*reason))
        }
        Cause::Spinning { meanwhile } => {
            let other = meanwhile.as_ref().map_or(String::new(), |(at, reason)| {
                format!(" {} {} for about as long.", self::place(at), waits_for(*reason))
            });
            format!("{subject} spins for {share}, until another thread changes memory.{other}")
        }
        Cause::Kernel { faults, call, place_ns, is_inferred } => {
            let work = if *faults { "page faults" } else { "system calls" };
            let call = call.as_ref().map_or(String::new(), |call| format!("{call} from "));
            let mut words = match place {
                Some(place) => {
                    format!("{work} take {share}, {} of that for {call}{place}.", part(*place_ns))
                }
                None => format!("the kernel works for the program for {share}."),
            };
            words.push_str(if *is_inferred {
                " This is inferred, as the kernel was not sampled."
            } else {
                ""
            });
            words
        }
        Cause::Processes { count, name } => format!(
            "{subject} starts {} short-lived processes, most often `{name}`. They take {share}, and measuring adds to that.",
            grouped(*count as u64)
        ),
        Cause::CpuStarved { cpus, is_oversubscribed } => {
            let cpus = counted((*cpus).into(), "CPU");
            let why = match is_oversubscribed {
                true => format!("There are far more of them than the machine's {cpus}."),
                false => format!("Other programs or a limit keep them from the machine's {cpus}."),
            };
            let running = place.map_or(String::new(), |place| format!(" They mostly run {place}."));
            format!("threads that are ready to run wait for a CPU for {share}. {why}{running}")
        }
        Cause::Sharing { is_false, line, is_whole_code } => {
            let cost = match is_whole_code {
                true => {
                    format!("the code that uses it takes {share}, an unknown part of it waiting")
                }
                false => format!("threads wait for it for {share}"),
            };
            sharing(line, *is_false, &cost)
        }
        Cause::Memory { access, bottleneck } => {
            let data =
                finding.data.as_ref().map_or("memory".to_owned(), |data| format!("`{data}`"));
            let pattern = access.as_ref().map_or(String::new(), |found| {
                format!(
                    ": {}, by inference from its addresses",
                    memory::describe(&found.0, &found.1)
                )
            });
            format!("{subject} waits for {data} for {share}{pattern}.{}", by_the_pmu(bottleneck))
        }
        Cause::Compute { threads: Some(threads), .. } => format!(
            "{subject} takes {share}, in {}. Starting and ending them is {} of that, and measuring adds to it.",
            counted(threads.count as u64, "short-lived thread"),
            part(threads.ns)
        ),
        Cause::Compute { callee, caller, line_ns, is_serial, bottleneck, .. } => {
            let has_line = finding.place.as_ref().is_some_and(|place| place.line.is_some());
            let within = match callee {
                Some((callee, ns)) => format!(", {} of that in {callee}", part(*ns)),
                None if has_line => format!(", {} of that on this line", part(*line_ns)),
                None => String::new(),
            };
            let serial = if *is_serial { " No other thread runs meanwhile." } else { "" };
            let caller = caller.as_ref().map_or(String::new(), |(caller, ns)| {
                format!(" {} of it is for {}.", part(*ns), self::place(caller))
            });
            format!("{subject} takes {share}{within}.{caller}{serial}{}", by_the_pmu(bottleneck))
        }
    }
}

fn place(Place { function, line }: &Place) -> String {
    line.as_ref().map_or_else(|| function.clone(), |line| format!("{function} ({line})"))
}

fn waits_for(reason: Reason) -> &'static str {
    match reason {
        Reason::Lock => "waits for another lock",
        Reason::Condition => "waits for a condition",
        Reason::Sleep => "sleeps",
        Reason::Disk => "waits for the disk",
        Reason::Pipe => "waits on a pipe",
        Reason::Network => "waits on a socket",
        Reason::Poll => "waits for events",
        Reason::Child => "waits for a child",
        Reason::Unknown => "is blocked",
    }
}

fn lock(finding: &Finding, share: &str) -> String {
    let Cause::Lock { threads, waiter, holding, inside, is_holder_inferred, spins } =
        &finding.cause
    else {
        return String::new();
    };
    let lock = finding.data.as_ref().map_or("a lock".to_owned(), |name| format!("`{name}`"));
    let who = match (*threads, spins) {
        (1, true) => "a thread spins on".to_owned(),
        (1, false) => "a thread waits for".to_owned(),
        (count, true) => format!("{} spin on", counted(count as u64, "thread")),
        (count, false) => format!("{} queue on", counted(count as u64, "thread")),
    };
    if let Some((call, waiter)) = inside.as_ref().zip(waiter.as_ref()) {
        return format!(
            "{who} {lock} for {share}. It is inside {call}, which {} calls.",
            place(waiter)
        );
    }
    let holder = finding.place.as_ref().filter(|_| holding.is_some());
    let elsewhere = waiter.as_ref().filter(|it| holder.is_none_or(|at| at.function != it.function));
    let waiter = elsewhere.map_or(String::new(), |waiter| format!(", in {}", place(waiter)));
    let held = holder.zip(holding.as_ref()).map_or(String::new(), |(holder, holding)| {
        let holds = if *is_holder_inferred { "appears to hold" } else { "holds" };
        let doing = match holding {
            Holding::Running(Some(callee)) => format!("calls {callee}"),
            Holding::Running(None) => "computes".to_owned(),
            Holding::Blocked(reason) => waits_for(reason.unwrap_or_default()).to_owned(),
            Holding::Preempted => "has no CPU".to_owned(),
        };
        format!(" {} {holds} it while it {doing}.", place(holder))
    });
    format!("{who} {lock} for {share}{waiter}.{held}")
}

fn sharing(line: &Line, is_false: bool, cost: &str) -> String {
    let name = |access: &Access| match &access.data {
        Some(data) => format!("`{data}`"),
        None => format!("the data at {:#x}", line.address + u64::from(access.offset)),
    };
    let user = crate::sharing::place;
    let Some([one, other]) = line.rivals.map(|rivals| rivals.map(|at| &line.accesses[at])) else {
        return format!("the line at {:#x} moves between cores, and {cost}.", line.address);
    };
    let users = match user(one) == user(other) {
        true => user(one),
        false => format!("{} and {}", user(one), user(other)),
    };
    let data = match (is_false, one.data == other.data && one.data.is_some()) {
        (true, true) => format!("different threads' {} share a cache line", name(one)),
        (true, false) => format!("{} and {} share a cache line", name(one), name(other)),
        (false, _) => format!("{} moves between cores", name(one)),
    };
    format!("{data}, and {cost}, in {users}.")
}

fn by_the_pmu(bottleneck: &Option<Bottleneck>) -> String {
    bottleneck.as_ref().map_or(String::new(), |Bottleneck { name, percent, meaning }| {
        format!(" By the counters, {meaning} ({name} is {}).", rounded_percent(*percent))
    })
}
