//! The flags that choose a machine: this one, `--cpu NAME` or `--machine DIR`.
