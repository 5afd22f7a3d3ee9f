//! no_std driver for the Arm PMUv3 performance monitors.
#![no_std]
