//! no_std driver for the NXP i.MX9 DDR performance monitor.
#![no_std]
