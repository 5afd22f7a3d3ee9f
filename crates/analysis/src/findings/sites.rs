//! Reduces each sample's stack to what the rules ask of it.

use hashbrown::HashMap;
use hwtally_format::record::CpuMode;
use hwtally_recording::Sample;
use hwtally_recording::timeline::Location;

use super::{Place, names};
use crate::IndexSet;
use crate::frames::{Frame, FrameId};
use crate::own_code::{self, OwnCode};
use crate::resolve::{Resolver, StackId, StackInterner};
use crate::symbols::Symbols;

/// A lock's holder is looked for among so many callers.
const MOST_CALLERS: usize = 8;

/// What the processor was doing at a site.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Work {
    /// Running the user's code.
    User,
    /// A system call, or the return from one.
    SystemCall,
    PageFault,
    /// In the kernel, for an interrupt or for no known reason.
    #[default]
    Kernel,
}

/// Samples that no rule tells apart.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Site {
    /// The innermost frame of the program's own code or, if it has none, of any user code.
    pub(super) own: Option<Frame>,
    /// It is the program's own.
    pub(super) is_own: bool,
    /// The same by name.
    pub(super) place: Option<Place>,
    /// The library's function that it calls, unless all of that was inlined.
    pub(super) callee: Option<String>,
    /// The next of the program's own functions on the stack.
    pub(super) caller: Option<Place>,
    /// The libraries' frames inside that, innermost first.
    pub(super) inside: Vec<Frame>,
    /// Its nearest callers, innermost first.
    pub(super) callers: Vec<Frame>,
    /// The user's instruction on which the samples landed.
    pub(super) landed: Location,
    pub(super) work: Work,
}

impl Site {
    pub(super) fn function(&self) -> Option<&str> {
        Some(&self.place.as_ref()?.function)
    }

    pub(super) fn is_in_kernel(&self) -> bool {
        self.work != Work::User
    }
}

/// One worker's sites.
pub(super) struct Sites<'a> {
    symbols: &'a Symbols<'a>,
    resolver: Resolver<'a>,
    own_code: OwnCode<'a>,
    stacks: StackInterner,
    stack: Vec<FrameId>,
    known: HashMap<(StackId, Location), usize>,
    pub(super) all: IndexSet<Site>,
}

impl<'a> Sites<'a> {
    pub(super) fn new(symbols: &'a Symbols<'a>) -> Self {
        let resolver = Resolver::new(symbols, own_code::DETAIL, None).blaming();
        let (own_code, stacks) = (OwnCode::new(symbols), StackInterner::new());
        let (stack, known, all) = Default::default();
        Self { symbols, resolver, own_code, stacks, stack, known, all }
    }

    /// The index of `sample`'s site.
    pub(super) fn of(&mut self, sample: &Sample) -> usize {
        let landed = match sample.mode() {
            CpuMode::User => Some(self.symbols.recording().locate(sample)),
            _ => {
                let mut addresses = self.resolver.addresses(sample).iter();
                addresses.find(|entry| entry.mode == CpuMode::User).map(|entry| entry.location)
            }
        };
        let (landed, sampled) = (landed.unwrap_or_default(), self.resolver.sampled(sample));
        self.resolver.stack(sample, sampled).clone_into(&mut self.stack);
        let key = (self.stacks.intern(&self.stack), landed);
        if let Some(index) = self.known.get(&key) {
            return *index;
        }
        let site = self.describe(landed);
        let index = self.all.insert_full(site).0;
        self.known.insert(key, index);
        index
    }

    fn describe(&mut self, landed: Location) -> Site {
        let frames: Vec<&Frame> = self.stack.iter().map(|id| self.resolver.frame(*id)).collect();
        let (kernel, user) =
            frames.split_at(frames.iter().take_while(|it| it.mode != CpuMode::User).count());
        let passes = |part: &str| {
            kernel.iter().any(|frame| frame.name(self.symbols).is_some_and(|it| it.contains(part)))
        };
        let work = match kernel {
            _ if follows_system_call(self.symbols, landed) => Work::SystemCall,
            [] => Work::User,
            _ if passes("syscall") || passes("system_call") => Work::SystemCall,
            _ if passes("_fault") => Work::PageFault,
            _ => Work::Kernel,
        };
        let own = self.own_code.innermost(user.iter().copied());
        let depth = own.unwrap_or(0);
        let cloned = |frames: &[&Frame], most| frames.iter().take(most).copied().cloned().collect();
        let is_called = user[..depth].iter().any(|frame| !frame.is_inlined());
        let outside = user[depth..].iter().skip_while(|it| it.function == user[depth].function);
        let outside = Vec::from_iter(outside.copied());
        let caller = own.and_then(|_| self.own_code.innermost(outside.iter().copied()));
        Site {
            caller: caller.map(|at| names::place(self.symbols, outside[at])),
            is_own: own.is_some(),
            place: user.get(depth).map(|frame| names::place(self.symbols, frame)),
            callee: is_called.then(|| names::callee(self.symbols, user[depth - 1])),
            own: user.get(depth).copied().cloned(),
            inside: cloned(user, depth),
            callers: cloned(user.get(depth + 1..).unwrap_or_default(), MOST_CALLERS),
            landed,
            work,
        }
    }
}

/// The kernel holds interrupts off as it returns, so a timer often fires just after the call.
fn follows_system_call(symbols: &Symbols, landed: Location) -> bool {
    symbols.elf_address(landed).is_some_and(|(elf, address)| elf.follows_system_call(address))
}
