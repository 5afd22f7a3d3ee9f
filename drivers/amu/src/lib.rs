//! no_std driver for the Arm Activity Monitors Unit.
#![no_std]
