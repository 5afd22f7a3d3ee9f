//! The flags that choose what to measure: a command, `-p`, `-t`, `-a`, `-C` or `-G`.
