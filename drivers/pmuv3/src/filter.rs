//! Where a counter counts: sets of exception levels and security states, and the bits they take.
//!
//! Most of the filter bits mean "the opposite of another bit", and each acts as 0 on a core that
//! lacks its feature. Callers therefore state [`Levels`], and [`Filter`] is derived.

use bitflags::bitflags;

use crate::Error;

bitflags! {
    /// A set of exception levels, each in a security state.
    ///
    /// ```
    /// use hwtally_pmuv3::Levels;
    ///
    /// assert_eq!(Levels::EL1 & Levels::SECURE, Levels::SECURE_EL1);
    /// let all_but_firmware = Levels::all() - Levels::EL3;
    /// assert!(all_but_firmware.contains(Levels::REALM));
    /// ```
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Levels: u16 {
        /// Applications in the normal world.
        const NON_SECURE_EL0 = 1 << 0;
        /// The normal world's kernel.
        const NON_SECURE_EL1 = 1 << 1;
        /// The hypervisor, or a host kernel that uses VHE.
        const NON_SECURE_EL2 = 1 << 2;
        /// Trusted applications.
        const SECURE_EL0 = 1 << 3;
        /// The trusted OS.
        const SECURE_EL1 = 1 << 4;
        /// The secure partition manager.
        const SECURE_EL2 = 1 << 5;
        /// Applications in a realm.
        const REALM_EL0 = 1 << 6;
        /// A realm's kernel.
        const REALM_EL1 = 1 << 7;
        /// The realm management monitor.
        const REALM_EL2 = 1 << 8;
        /// The monitor: Secure state, or Root on a core with realms.
        const EL3 = 1 << 9;
    }
}

impl Levels {
    /// EL0 in every security state.
    pub const EL0: Self = Self::NON_SECURE_EL0.union(Self::SECURE_EL0).union(Self::REALM_EL0);
    /// EL1 in every security state.
    pub const EL1: Self = Self::NON_SECURE_EL1.union(Self::SECURE_EL1).union(Self::REALM_EL1);
    /// EL2 in every security state.
    pub const EL2: Self = Self::NON_SECURE_EL2.union(Self::SECURE_EL2).union(Self::REALM_EL2);
    /// Non-secure EL0 to EL2.
    pub const NON_SECURE: Self =
        Self::NON_SECURE_EL0.union(Self::NON_SECURE_EL1).union(Self::NON_SECURE_EL2);
    /// Secure EL0 to EL2. It leaves out [`Self::EL3`].
    pub const SECURE: Self = Self::SECURE_EL0.union(Self::SECURE_EL1).union(Self::SECURE_EL2);
    /// Realm EL0 to EL2.
    pub const REALM: Self = Self::REALM_EL0.union(Self::REALM_EL1).union(Self::REALM_EL2);
}

bitflags! {
    /// What decides which filter bits work on a core.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Features: u8 {
        /// EL2 is implemented.
        const EL2 = 1 << 0;
        /// EL3 is implemented. A core without it has one security state, which no register
        /// names; this crate calls it Non-secure.
        const EL3 = 1 << 1;
        /// FEAT_SEL2.
        const SECURE_EL2 = 1 << 2;
        /// FEAT_RME.
        const REALM = 1 << 3;
        /// The PMU is programmed from AArch32, which has no M bit: Secure EL1 and EL3 then count
        /// together or not at all.
        const AARCH32 = 1 << 4;
    }
}

impl Features {
    /// The levels that exist on such a core.
    pub fn levels(self) -> Levels {
        let mut levels = Levels::all();
        for (feature, needed_by) in [
            (Self::EL2, Levels::EL2),
            (Self::EL3, Levels::SECURE | Levels::REALM | Levels::EL3),
            (Self::SECURE_EL2, Levels::SECURE_EL2),
            (Self::REALM, Levels::REALM),
        ] {
            if !self.contains(feature) {
                levels -= needed_by;
            }
        }
        levels
    }

    /// The filter bits that have an effect. The others are reserved, and act as 0.
    fn filter_bits(self) -> Filter {
        let levels = self.levels();
        let mut bits = Filter::P | Filter::U;
        bits.set(Filter::NSK | Filter::NSU, self.contains(Self::EL3));
        bits.set(Filter::M, self.contains(Self::EL3) && !self.contains(Self::AARCH32));
        bits.set(Filter::NSH, self.contains(Self::EL2));
        bits.set(Filter::SH, levels.contains(Levels::SECURE_EL2));
        bits.set(Filter::RLK | Filter::RLU, levels.contains(Levels::REALM_EL1));
        bits.set(Filter::RLH, levels.contains(Levels::REALM_EL2));
        bits
    }
}

bitflags! {
    /// The filter bits of PMEVTYPER, PMCCFILTR and PMICFILTR, at their places in the register.
    ///
    /// Filters only narrow: MDCR_EL2 and MDCR_EL3 can still prohibit counting.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Filter: u32 {
        /// Do not count at Secure EL1.
        const P = 1 << 31;
        /// Do not count at Secure EL0.
        const U = 1 << 30;
        /// Count at Non-secure EL1 when equal to P.
        const NSK = 1 << 29;
        /// Count at Non-secure EL0 when equal to U.
        const NSU = 1 << 28;
        /// Count at Non-secure EL2.
        const NSH = 1 << 27;
        /// Count at EL3 when equal to P.
        const M = 1 << 26;
        /// Count at Secure EL2 when unequal to NSH.
        const SH = 1 << 24;
        /// Count at Realm EL1 when equal to P.
        const RLK = 1 << 22;
        /// Count at Realm EL0 when equal to U.
        const RLU = 1 << 21;
        /// Count at Realm EL2 when unequal to NSH.
        const RLH = 1 << 20;
    }
}

impl Filter {
    /// The bits that count at those of `levels` that the core has, and nowhere else. No reserved
    /// bit is set. From AArch32, either of Secure EL1 and EL3 brings the other.
    ///
    /// ```
    /// use hwtally_pmuv3::{Features, Filter, Levels};
    ///
    /// let filter = Filter::counting(Levels::NON_SECURE_EL0, Features::EL2 | Features::EL3)?;
    /// assert_eq!(filter, Filter::P | Filter::U | Filter::NSU);
    /// // Without EL3 those bits would count nothing at all.
    /// assert_eq!(Filter::counting(Levels::NON_SECURE_EL0, Features::EL2)?, Filter::P);
    /// # Ok::<(), hwtally_pmuv3::Error>(())
    /// ```
    pub fn counting(levels: Levels, features: Features) -> Result<Self, Error> {
        let levels = levels & features.levels();
        if levels.is_empty() {
            return Err(Error::NoSuchLevel);
        }
        let wanted = |level| levels.intersects(level);
        // P and U state these two outright. The other bits flip that choice for their own level.
        let (kernel, user) = if !features.contains(Features::EL3) {
            (wanted(Levels::NON_SECURE_EL1), wanted(Levels::NON_SECURE_EL0))
        } else if features.contains(Features::AARCH32) {
            (wanted(Levels::SECURE_EL1 | Levels::EL3), wanted(Levels::SECURE_EL0))
        } else {
            (wanted(Levels::SECURE_EL1), wanted(Levels::SECURE_EL0))
        };
        let hypervisor = wanted(Levels::NON_SECURE_EL2);

        let mut filter = Self::empty();
        filter.set(Self::P, !kernel);
        filter.set(Self::U, !user);
        filter.set(Self::NSH, hypervisor);
        filter.set(Self::NSK, wanted(Levels::NON_SECURE_EL1) != kernel);
        filter.set(Self::RLK, wanted(Levels::REALM_EL1) != kernel);
        filter.set(Self::M, wanted(Levels::EL3) != kernel);
        filter.set(Self::NSU, wanted(Levels::NON_SECURE_EL0) != user);
        filter.set(Self::RLU, wanted(Levels::REALM_EL0) != user);
        filter.set(Self::SH, wanted(Levels::SECURE_EL2) != hypervisor);
        filter.set(Self::RLH, wanted(Levels::REALM_EL2) != hypervisor);
        Ok(filter & features.filter_bits())
    }

    /// Where these bits count on such a core. No bits at all means everywhere but EL2.
    pub fn levels(self, features: Features) -> Levels {
        let effective = self & features.filter_bits();
        let bit = |flag| effective.contains(flag);
        let mut levels = Levels::empty();
        levels.set(Levels::SECURE_EL0, !bit(Self::U));
        levels.set(Levels::NON_SECURE_EL0, bit(Self::NSU) == bit(Self::U));
        levels.set(Levels::REALM_EL0, bit(Self::RLU) == bit(Self::U));
        levels.set(Levels::SECURE_EL1, !bit(Self::P));
        levels.set(Levels::NON_SECURE_EL1, bit(Self::NSK) == bit(Self::P));
        levels.set(Levels::REALM_EL1, bit(Self::RLK) == bit(Self::P));
        levels.set(Levels::SECURE_EL2, bit(Self::SH) != bit(Self::NSH));
        levels.set(Levels::NON_SECURE_EL2, bit(Self::NSH));
        levels.set(Levels::REALM_EL2, bit(Self::RLH) != bit(Self::NSH));
        levels.set(Levels::EL3, bit(Self::M) == bit(Self::P));
        levels & features.levels()
    }
}
