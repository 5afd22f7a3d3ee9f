//! Decoding the memory accesses of machine instructions.
