//! kallsyms files and kernel images.

use hwtally_symbols::{KernelError, KernelSymbols, RecordedKernel, RuntimeAddress, Search};

use crate::toolchain::*;

const KALLSYMS: &str = "\
0000000000000000 A fixed_percpu_data
ffffffff81000000 T _text
ffffffff81000000 T startup_64
ffffffff81000100 t helper
ffffffff81000200 T schedule
ffffffff82000000 D jiffies
ffffffffc0002000 t xfs_read\t[xfs]
ffffffffc0000000 t ext4_read\t[ext4]
ffffffffc0000080 t ext4_write\t[ext4]
";

fn load(text: &str, text_at: u64) -> Result<KernelSymbols, KernelError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let recorded = RecordedKernel {
        reference: Some(("_text", RuntimeAddress(text_at))),
        ..Default::default()
    };
    KernelSymbols::load(&Search { kallsyms: Some(file.path().to_owned()), ..nowhere() }, &recorded)
}

fn symbol_at(kernel: &KernelSymbols, address: u64) -> Option<String> {
    let id = kernel.symbols().symbol_at(RuntimeAddress(address))?;
    Some(kernel.symbols().symbol(id).name.into_owned())
}

#[test]
fn symbols_reach_to_the_next_of_their_module() {
    for text in ["\n", "\r\n", "\r"].map(|end| format!("\u{feff}{}", KALLSYMS.replace('\n', end))) {
        let kernel = load(&text, 0xffff_ffff_8100_0000).unwrap();
        assert_eq!(symbol_at(&kernel, 0xffff_ffff_8100_00ff).unwrap(), "startup_64");
        assert_eq!(symbol_at(&kernel, 0xffff_ffff_8100_0100).unwrap(), "helper");
        assert_eq!(symbol_at(&kernel, 0xffff_ffff_c000_0090).unwrap(), "ext4_write");
        assert_eq!(symbol_at(&kernel, 0xffff_ffff_c000_2000).unwrap(), "xfs_read");
        assert_eq!(symbol_at(&kernel, 0xffff_ffff_b000_0000), None);
        assert_eq!(symbol_at(&kernel, 0xffff_ffff_c000_1800), None);
        assert_eq!(symbol_at(&kernel, 0x1000), None);
    }
}

#[test]
fn another_boots_symbols_are_moved_and_its_modules_dropped() {
    let kernel = load(KALLSYMS, 0xffff_ffff_9100_0000).unwrap();
    assert_eq!(symbol_at(&kernel, 0xffff_ffff_9100_0210).unwrap(), "schedule");
    assert_eq!(symbol_at(&kernel, 0xffff_ffff_c000_0000), None);
}

#[test]
fn hidden_addresses_and_other_files_are_told_apart() {
    let hidden = "0000000000000000 T _text\n0000000000000000 T schedule\n";
    assert!(matches!(load(hidden, 1), Err(KernelError::Hidden { .. })));
    assert!(matches!(load("hello\n", 1), Err(KernelError::NotKallsyms { .. })));
}

#[test]
fn the_running_kernel_does_not_name_anothers_addresses() {
    let by_release = RecordedKernel { release: Some("2.6.32"), ..Default::default() };
    for recorded in [by_release, RecordedKernel { build_id: Some(&[1; 20]), ..by_release }] {
        assert!(matches!(
            KernelSymbols::load(&nowhere(), &recorded),
            Err(KernelError::OtherKernel)
        ));
    }
}

#[test]
fn an_image_is_moved_to_where_it_ran() {
    let Some(tools) = Toolchain::new(X86_64) else { return };
    let image =
        tools.build("names.c", "-g -no-pie -Wl,--defsym=_text=_start,--defsym=_stext=_start");
    let shift = 0xffff_ffff_8000_0000;
    let reference = Some(("_text", RuntimeAddress(address_of(&image, "_text").0 + shift)));
    let search = Search { vmlinux: Some(tools.path("program")), ..nowhere() };
    let kernel =
        KernelSymbols::load(&search, &RecordedKernel { reference, ..Default::default() }).unwrap();
    let main = address_of(&image, "main");
    assert_eq!(symbol_at(&kernel, main.0 + shift).unwrap(), "main");
    assert_eq!(kernel.image_address(RuntimeAddress(main.0 + shift)).unwrap().1, main);

    let other = RecordedKernel { build_id: Some(&[1; 20]), ..Default::default() };
    assert!(matches!(KernelSymbols::load(&search, &other), Err(KernelError::Image(_))));
}
