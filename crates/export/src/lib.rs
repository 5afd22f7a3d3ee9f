//! Internal to hwtally, with no stable API: HTML reports and formats for other tools.
