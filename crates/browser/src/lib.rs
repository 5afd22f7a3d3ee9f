//! Internal to hwtally, with no stable API: the terminal browser.
