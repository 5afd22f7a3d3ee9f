//! Internal to hwtally, with no stable API: fits events onto counters.
