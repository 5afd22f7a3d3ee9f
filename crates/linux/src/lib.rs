//! Internal to hwtally, with no stable API: the kernel's perf interface.
