//! no_std driver for the POWER8 to Power11 core PMU.
#![no_std]
