//! Internal to hwtally, with no stable API: symbols, source lines, unwinding and instructions.
