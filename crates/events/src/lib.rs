//! Internal to hwtally, with no stable API: machines, event syntax, catalogues and metrics.
