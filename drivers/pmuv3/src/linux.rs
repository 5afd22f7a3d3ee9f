//! How Linux's `armv8_pmuv3` PMUs spell a request in a `perf_event_attr`.
//!
//! ```
//! use hwtally_pmuv3::linux::{Config1, Exclude, request};
//! use hwtally_pmuv3::{Event, Filter, Request};
//!
//! let long = Config1::new().with_long(true);
//! assert_eq!(request(0x08, long), Request::new(Event::INST_RETIRED).long());
//! let user_only = Exclude { kernel: true, hv: true, ..Exclude::default() };
//! assert_eq!(user_only.filter(false), Filter::P);
//! ```

use bitfield_struct::bitfield;

use crate::{Comparison, Event, Filter, Request, Threshold};

/// The attribute's `config1`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct Config1 {
    /// Asks for a 64-bit counter.
    pub long: bool,
    /// Asks to read the counter from user space. Such an event is never chained, so with `long`
    /// it needs the cycle counter or PMUv3p5.
    pub rdpmc: bool,
    /// [`Threshold::count_cycles`].
    pub threshold_count: bool,
    /// [`Comparison`], by number.
    #[bits(2)]
    pub threshold_compare: u8,
    /// [`Threshold::value`]; 0 turns the comparison off.
    #[bits(12)]
    pub threshold: u16,
    #[bits(47)]
    __: u64,
}

/// The request for a raw event. Its levels are left at "all": see [`Exclude::filter`].
pub fn request(config: u64, config1: Config1) -> Request {
    let threshold = (config1.threshold() != 0).then(|| Threshold {
        comparison: Comparison::from_bits(config1.threshold_compare()),
        value: config1.threshold(),
        count_cycles: config1.threshold_count(),
    });
    // The kernel, too, looks only at the lowest 16 bits.
    Request { long: config1.long(), threshold, ..Request::new(Event(config as u16)) }
}

/// The attribute's `exclude_*` bits. The kernel refuses `exclude_idle` on this PMU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Exclude {
    /// `exclude_user`.
    pub user: bool,
    /// `exclude_kernel`.
    pub kernel: bool,
    /// `exclude_hv`.
    pub hv: bool,
    /// `exclude_host`.
    pub host: bool,
    /// `exclude_guest`.
    pub guest: bool,
}

impl Exclude {
    /// The filter that the kernel programs. `kernel_at_el2` says that it uses VHE.
    pub fn filter(self, kernel_at_el2: bool) -> Filter {
        let mut filter = Filter::empty();
        if kernel_at_el2 {
            filter.set(Filter::U, self.user || self.host);
            filter.set(Filter::P, self.kernel || self.guest);
            filter.set(Filter::NSH, !self.kernel && !self.host);
        } else {
            filter.set(Filter::U, self.user);
            filter.set(Filter::P, self.kernel);
            filter.set(Filter::NSH, !self.hv && !self.host);
        }
        filter
    }
}
