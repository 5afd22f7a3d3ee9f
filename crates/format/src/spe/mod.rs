//! Decodes the packets of the Arm Statistical Profiling Extension.
