//! The exported functions, with the drivers' models in place of the hardware.

#![expect(clippy::undocumented_unsafe_blocks, reason = "each call passes live locals, as C would")]

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::{MaybeUninit, zeroed};
use std::ptr::{null, null_mut};

use ::hwtally_amu::Privilege;
use ::hwtally_amu::model::{Core, Work};
use ::hwtally_buffer::{Level, Source, header};
use ::hwtally_power::{Code, Generation, Pvr, State};
use hwtally_pmuv3::model::CoreModel;
use hwtally_pmuv3::{Event, Features, Identity, Levels, Version};

use crate::amu::*;
use crate::buffer::*;
use crate::ddr::*;
use crate::pmu::*;
use crate::power::*;
use crate::status::*;
use crate::storage::get_mut;

pub(crate) type PmuRegisters = &'static CoreModel;
pub(crate) type AmuRegisters = ::hwtally_amu::model::Model;
pub(crate) type PowerRegisters = ::hwtally_power::model::Model;

thread_local! {
    static CORE: PmuRegisters =
        Box::leak(Box::new(CoreModel::new(Identity::new(Version::V3p1, Features::EL3), 2)));
    static AMU_MIDR: Cell<u32> = const { Cell::new(0) };
}

pub(crate) fn pmu_registers() -> PmuRegisters {
    CORE.with(|core| *core)
}

pub(crate) fn amu_registers(privilege: Privilege) -> AmuRegisters {
    let (group1, group1_offsets, group1_programmable) = (0b1001, 0b1000, 0b1000);
    let core =
        Core { midr: AMU_MIDR.get(), group1, group1_offsets, group1_programmable, ..Core::V1P1 };
    AmuRegisters::new(core, privilege)
}

pub(crate) unsafe fn power_registers(_vpa: *mut c_void) -> (PowerRegisters, Pvr) {
    (PowerRegisters::new(Generation::Power10), Pvr(0x0080_0200))
}

pub(crate) fn masked<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// The value that a function gives through its last argument, or its error.
fn out<T>(call: impl FnOnce(Option<&mut MaybeUninit<T>>) -> hwtally_status) -> Result<T, i32> {
    let mut value = MaybeUninit::uninit();
    match call(Some(&mut value)) {
        HWTALLY_OK => Ok(unsafe { value.assume_init() }),
        error => Err(error),
    }
}

#[track_caller]
fn ok(status: hwtally_status) {
    assert_eq!(status, HWTALLY_OK);
}

#[test]
fn the_headers_constants_are_the_drivers() {
    let levels = [HWTALLY_LEVEL_EL0, HWTALLY_LEVEL_EL1, HWTALLY_LEVEL_EL2, HWTALLY_LEVEL_EL3];
    assert_eq!(levels.map(Level), [Level::EL0, Level::EL1, Level::EL2, Level::EL3]);
    let states = [HWTALLY_LEVEL_PROBLEM, HWTALLY_LEVEL_PRIVILEGED, HWTALLY_LEVEL_HYPERVISOR];
    assert_eq!(states.map(Level), [Level::PROBLEM, Level::PRIVILEGED, Level::HYPERVISOR]);
    let sources =
        [HWTALLY_SOURCE_OTHER, HWTALLY_SOURCE_PMUV3, HWTALLY_SOURCE_POWER, HWTALLY_SOURCE_AMU];
    assert_eq!(sources.map(Source), [Source::OTHER, Source::PMUV3, Source::POWER, Source::AMU]);
    for (bits, levels) in [
        (HWTALLY_PMU_AT_NS_EL0 | HWTALLY_PMU_AT_NS_EL1 | HWTALLY_PMU_AT_NS_EL2, Levels::NON_SECURE),
        (HWTALLY_PMU_AT_S_EL0 | HWTALLY_PMU_AT_S_EL1 | HWTALLY_PMU_AT_S_EL2, Levels::SECURE),
        (HWTALLY_PMU_AT_NS_EL0 | HWTALLY_PMU_AT_S_EL0 | HWTALLY_PMU_AT_R_EL0, Levels::EL0),
        (HWTALLY_PMU_AT_NS_EL1 | HWTALLY_PMU_AT_S_EL1 | HWTALLY_PMU_AT_R_EL1, Levels::EL1),
        (HWTALLY_PMU_AT_R_EL2 | HWTALLY_PMU_AT_EL3, Levels::REALM_EL2 | Levels::EL3),
    ] {
        assert_eq!(bits, levels.bits());
    }
    let events = [HWTALLY_PMU_SW_INCR, HWTALLY_PMU_INST_RETIRED, HWTALLY_PMU_CPU_CYCLES];
    assert_eq!(events.map(Event), [Event::SW_INCR, Event::INST_RETIRED, Event::CPU_CYCLES]);
    assert_eq!(
        [HWTALLY_POWER_CYCLES, HWTALLY_POWER_INSTRUCTIONS].map(Code),
        [Code::CYCLES, Code::INSTRUCTIONS]
    );
    assert_eq!(HWTALLY_BUFFER_HEADER_SIZE, header::SIZE);
}

#[test]
fn misuse_of_the_pmu_gives_error_codes() {
    let (mut pmu, mut counter) = unsafe { zeroed::<(hwtally_pmu, hwtally_pmu_counter)>() };
    let request = |levels| hwtally_pmu_request { event: 0x21, levels, ..Default::default() };
    let mut add = |pmu: &mut _, levels| {
        hwtally_pmu_add(Some(pmu), Some(&request(levels)), Some(&mut counter))
    };
    assert_eq!(hwtally_pmu_init(None), HWTALLY_ERROR_ARGUMENT);
    assert_eq!(add(&mut pmu, 0), HWTALLY_ERROR_UNINITIALISED);
    ok(hwtally_pmu_init(Some(&mut pmu)));
    let refusals = [1 << 12, HWTALLY_PMU_AT_NS_EL2].map(|levels| add(&mut pmu, levels));
    assert_eq!(refusals, [HWTALLY_ERROR_ARGUMENT, HWTALLY_ERROR_LEVELS]);
    assert_eq!([0; 3].map(|levels| add(&mut pmu, levels)), [0, 0, HWTALLY_ERROR_NO_FREE_COUNTER]);

    assert_eq!(unsafe { hwtally_pmu_start(Some(&mut pmu), null(), 1) }, HWTALLY_ERROR_ARGUMENT);
    ok(unsafe { hwtally_pmu_start(Some(&mut pmu), &counter, 1) });
    let mut read_after = |events| {
        pmu_registers().happen(Event(0x21), events);
        out(|value| hwtally_pmu_read(Some(&mut pmu), Some(&counter), value))
    };
    assert_eq!([read_after(7), read_after(1 << 32)], [Ok(7), Err(HWTALLY_ERROR_UNKNOWN_COUNT)]);
    let twice = [(); 2].map(|()| hwtally_pmu_remove(Some(&mut pmu), Some(&mut counter)));
    assert_eq!(twice, [HWTALLY_OK, HWTALLY_ERROR_UNINITIALISED]);
}

#[test]
fn the_amu_offers_groups_events_offsets_and_a_power_down() {
    let (mut storage, mut context) = unsafe { zeroed::<(hwtally_amu, hwtally_amu_context)>() };
    let amu = &mut storage;
    ok(hwtally_amu_init(Some(amu), 3, true));
    ok(hwtally_amu_set_event(Some(amu), 1, 3, 0x77));
    ok(hwtally_amu_set_offset(Some(amu), 1, 3, 40));
    ok(hwtally_amu_write(Some(amu), 0, 2, 5));
    ok(hwtally_amu_enable(Some(amu), 0xf, 0b1001));
    ok(hwtally_amu_disable(Some(amu), 0, 0b1));
    assert_eq!(hwtally_amu_set_event(Some(amu), 1, 0, 0x77), HWTALLY_ERROR_UNSUPPORTED);
    assert_eq!(hwtally_amu_set_offset(Some(amu), 0, 1, 1), HWTALLY_ERROR_UNSUPPORTED);
    assert_eq!(hwtally_amu_enable(Some(amu), 0x10, 0), HWTALLY_ERROR_NO_SUCH_COUNTER);

    let model = get_mut(Some(&mut *amu)).unwrap().registers_mut();
    model.run(Work { ticks: 1, cycles: 20, instructions: 30, stalls: 4 });
    model.signal(0x77, 100);
    ok(hwtally_amu_save(Some(amu), Some(&mut context)));
    get_mut(Some(&mut *amu)).unwrap().registers_mut().reset();
    ok(hwtally_amu_restore(Some(amu), Some(&context)));

    let mut read = |(group, number)| out(|value| hwtally_amu_read(Some(amu), group, number, value));
    assert_eq!([(0, 0), (0, 2), (1, 3)].map(&mut read), [Ok(20), Ok(35), Ok(100)]);
    assert_eq!(
        [(1, 1), (0, 4), (2, 0), (1, 259)].map(read),
        [Err(HWTALLY_ERROR_NO_SUCH_COUNTER); 4]
    );
    assert_eq!(out(|event| hwtally_amu_event(Some(amu), 1, 3, event)), Ok(0x77));
    assert_eq!(out(|offset| hwtally_amu_offset(Some(amu), 1, 3, offset)), Ok(40));
    let expected = hwtally_amu_info {
        version: 2,
        group1_counters: 4,
        present: [0xf, 0b1001],
        enabled: [0xf, 0b1000],
        with_offsets: [0b1101, 0b1000],
        faulty: [0, 0],
    };
    assert_eq!(out(|info| hwtally_amu_describe(Some(amu), info)), Ok(expected));
    assert_eq!(get_mut(Some(&mut *amu)).unwrap().registers_mut().fault(), None);

    let cortex_a510_r0p0 = 0x410f_d460;
    AMU_MIDR.set(cortex_a510_r0p0);
    ok(hwtally_amu_init(Some(amu), 1, false));
    assert_eq!(hwtally_amu_enable(Some(amu), 1, 0), HWTALLY_ERROR_PRIVILEGE);
    assert_eq!(
        out(|value| hwtally_amu_read(Some(amu), 0, 1, value)),
        Err(HWTALLY_ERROR_UNKNOWN_COUNT)
    );
}

#[test]
fn power_gives_totals_in_the_order_of_the_events() {
    let mut power: hwtally_power = unsafe { zeroed() };
    let mut init = |events: &[(u64, u32)]| {
        let event = |&(code, period)| hwtally_power_event { code, period, ..Default::default() };
        let events: Vec<_> = events.iter().map(event).collect();
        unsafe { hwtally_power_init(Some(&mut power), events.as_ptr(), events.len(), null_mut()) }
    };
    assert_eq!(init(&[(0x70000, 0)]), HWTALLY_ERROR_EVENT);
    assert_eq!(init(&[(0x400f0, 0), (0x400f2, 0)]), HWTALLY_ERROR_CONFLICT);
    assert_eq!(init(&[(0x1e, 0); 7]), HWTALLY_ERROR_NO_FREE_COUNTER);
    assert_eq!(init(&[(0x1e, u32::MAX)]), HWTALLY_ERROR_ARGUMENT);
    ok(init(&[(0x400f0, 0), (0x1001e, 0)]));
    ok(unsafe { hwtally_power_start(&mut power) });
    let model = get_mut(Some(&mut power)).unwrap().pmu.registers_mut();
    model.occur(State::Kernel, Code(0x400f0), 4);
    model.occur(State::Kernel, Code(0x1001e), 1);
    let mut totals = [0; 2];
    assert_eq!(
        unsafe { hwtally_power_read(&mut power, totals.as_mut_ptr(), 1) },
        HWTALLY_ERROR_ARGUMENT
    );
    ok(unsafe { hwtally_power_read(&mut power, totals.as_mut_ptr(), 2) });
    assert_eq!(totals, [4, 1]);
}

#[test]
fn the_ddr_monitor_is_programmed_at_the_documented_offsets() {
    let mut block = [0u32; 0x200 / 4];
    let registers = block.as_mut_ptr();
    let word = |offset: usize| unsafe { registers.add(offset / 4) };
    let mut ddr: hwtally_ddr = unsafe { zeroed() };
    let gpu = || hwtally_ddr_request { code: 73, counter: 5, axi_id: 0x20, axi_mask: 0x3f0 };
    let mut init = |soc, requests: &[hwtally_ddr_request]| unsafe {
        hwtally_ddr_init(
            Some(&mut ddr),
            soc,
            registers.cast(),
            requests.as_ptr(),
            requests.len(),
            false,
        )
    };
    assert_eq!(
        [init(92, &[]), init(95, &[gpu(), gpu()])],
        [HWTALLY_ERROR_ARGUMENT, HWTALLY_ERROR_CONFLICT]
    );
    ok(init(95, &[gpu()]));
    assert_eq!(unsafe { [*word(0x14), *word(0xa0)] }, [0x20 << 16 | 0x3f0, 73 << 16]);

    ok(init(95, &[]));
    ok(hwtally_ddr_start(Some(&mut ddr)));
    unsafe { (*word(0xa8), *word(0x78)) = (10, 3) };
    let mut written = MaybeUninit::new(0);
    let read = out(|read| hwtally_ddr_traffic(Some(&mut ddr), read, Some(&mut written)));
    assert_eq!((read, unsafe { written.assume_init() }), (Ok(320), 96));

    let mut debug19 = 0x5u32;
    ok(unsafe { hwtally_ddr_enable_reference_events((&raw mut debug19).cast()) });
    assert_eq!(debug19, 0x20_0005);
    assert_eq!(
        [hwtally_ddr_base_address(91), hwtally_ddr_debug19_address(91)],
        [0x4e30_0dc0, 0x4e30_0f48]
    );
}

#[test]
fn a_buffer_refuses_bad_memory_and_says_what_it_drops() {
    let mut memory = [0u32; 28];
    let start = memory.as_mut_ptr().cast::<c_void>();
    let setup: hwtally_setup = unsafe { zeroed() };
    let init = |memory, size| unsafe {
        hwtally_buffer_init(Some(&hwtally_buffer { memory, size }), Some(&setup))
    };
    let refusals = [init(null_mut(), 112), init(start.wrapping_byte_add(1), 100), init(start, 95)];
    assert_eq!(refusals, [HWTALLY_ERROR_ARGUMENT; 3]);
    ok(init(start, 112));
    let buffer = hwtally_buffer { memory: start, size: 112 };
    let count = hwtally_count { source: HWTALLY_SOURCE_OTHER, unknown: false, code: 1, value: 2 };
    let add = |()| unsafe { hwtally_buffer_region(Some(&buffer), 0, c"boot".as_ptr(), &count, 1) };
    assert_eq!([(); 2].map(add), [HWTALLY_OK, HWTALLY_ERROR_DROPPED]);
    let dropped = out(|dropped| unsafe {
        hwtally_buffer_usage(Some(&buffer), Some(&mut MaybeUninit::uninit()), dropped)
    });
    assert_eq!(dropped, Ok(1));
}
