//! Count hardware and software events in a region of your own program.
