//! Internal to hwtally, with no stable API: turns recordings into results.
