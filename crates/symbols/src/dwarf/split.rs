//! Split DWARF. The binary has a skeleton of each unit, with its lines and addresses; the entries
//! are in a `.dwo` file, or in a `.dwp` package of those.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use gimli::{Dwarf, DwarfPackageSections, DwarfSections, DwoId, SectionId};

use crate::bytes::{Bytes, Reader, open_regular, path_from_bytes};
use crate::elf::Elf;

/// Where a `.dwo` file may be, given the path that the compiler wrote and the unit's id.
pub(crate) type DwoPaths = Box<dyn Fn(&Path, DwoId) -> Vec<PathBuf> + Send + Sync>;

/// A unit, with the sections that it is in.
pub(super) type SplitUnit<'a> = (Dwarf<Reader<'a>>, gimli::Unit<Reader<'a>>);

struct Package {
    path: PathBuf,
    loaded: OnceLock<Option<(Elf, DwarfPackageSections<Bytes>)>>,
    used: OnceLock<()>,
}

struct Dwo {
    id: DwoId,
    file: Elf,
    sections: DwarfSections<Bytes>,
}

/// The error is the path that the compiler wrote.
type OpenedDwo = Result<Box<Dwo>, PathBuf>;

/// The files, each opened when an address first needs it. A unit must have its skeleton's id.
pub(crate) struct SplitFiles {
    packages: Vec<Package>,
    dwo_paths: DwoPaths,
    /// By the number of the skeleton.
    dwos: OnceLock<Vec<OnceLock<OpenedDwo>>>,
}

impl SplitFiles {
    pub(crate) fn new(package_paths: Vec<PathBuf>, dwo_paths: DwoPaths) -> Self {
        let package = |path| Package { path, loaded: OnceLock::new(), used: OnceLock::new() };
        let packages = package_paths.into_iter().map(package).collect();
        Self { packages, dwo_paths, dwos: OnceLock::new() }
    }

    /// The full unit for `skeleton`, which is unit `number` of the `count` in `parent`.
    pub(super) fn unit<'a>(
        &'a self,
        parent: &Dwarf<Reader<'a>>,
        skeleton: &gimli::Unit<Reader<'a>>,
        (number, count): (usize, usize),
    ) -> Option<SplitUnit<'a>> {
        let id = skeleton.dwo_id?;
        let in_dwo = || {
            let name = parent.attr_string(skeleton, skeleton.dwo_name().ok()??).ok()?;
            let folder = skeleton.comp_dir.map_or(Path::new(""), |it| path_from_bytes(it.slice()));
            let path = folder.join(path_from_bytes(name.slice()));
            let dwos = self.dwos.get_or_init(|| (0..count).map(|_| OnceLock::new()).collect());
            let dwo = dwos.get(number)?.get_or_init(|| self.open_dwo(path, id)).as_ref().ok()?;
            let (mut dwarf, unit) = dwo.unit()?;
            dwarf.make_dwo(parent);
            Some((dwarf, unit))
        };
        let packaged = self.packages.iter().find_map(|package| package.unit(id, parent));
        let (dwarf, mut unit) = packaged.or_else(in_dwo)?;
        unit.copy_relocated_attributes(skeleton);
        Some((dwarf, unit))
    }

    fn open_dwo(&self, path: PathBuf, id: DwoId) -> OpenedDwo {
        let mut files = (self.dwo_paths)(&path, id).into_iter().filter_map(|path| open(&path));
        let found = files.find_map(|file| {
            let Ok(sections) = DwarfSections::load(|section| load(&file, section));
            Some(Box::new(Dwo { id, file, sections })).filter(|dwo| dwo.unit().is_some())
        });
        found.ok_or(path)
    }

    fn dwos(&self) -> impl Iterator<Item = &OpenedDwo> {
        self.dwos.get().into_iter().flatten().filter_map(OnceLock::get)
    }

    /// The `.dwo` files that were needed and not found.
    pub(crate) fn missing(&self) -> impl Iterator<Item = &Path> {
        self.dwos().filter_map(|dwo| Some(dwo.as_ref().err()?.as_path()))
    }

    /// The `.dwo` files that have been used.
    pub(crate) fn used_dwos(&self) -> impl Iterator<Item = (DwoId, &Bytes)> {
        self.dwos().flatten().map(|dwo| (dwo.id, &dwo.file.bytes))
    }

    pub(crate) fn used_package(&self) -> Option<&Bytes> {
        let package = self.packages.iter().find(|package| package.used.get().is_some())?;
        package.loaded.get()?.as_ref().map(|(file, _)| &file.bytes)
    }
}

impl Package {
    fn unit<'a>(&'a self, id: DwoId, parent: &Dwarf<Reader<'a>>) -> Option<SplitUnit<'a>> {
        let read = || {
            let file = open(&self.path)?;
            let sections = DwarfPackageSections::load(|section| {
                gimli::Result::Ok(load(&file, section).unwrap_or_default())
            });
            Some((file, sections.ok()?))
        };
        let (file, sections) = self.loaded.get_or_init(read).as_ref()?;
        let endian = file.dwarf_endian();
        let package = sections.borrow(|bytes| Reader::new(bytes, endian), Reader::new(&[], endian));
        let unit = unit_with_id(package.ok()?.find_cu(id, parent).ok()??, id)?;
        self.used.get_or_init(|| ());
        Some(unit)
    }
}

impl Dwo {
    fn unit(&self) -> Option<SplitUnit<'_>> {
        let mut dwarf = self.sections.borrow(|bytes| Reader::new(bytes, self.file.dwarf_endian()));
        dwarf.file_type = gimli::DwarfFileType::Dwo;
        unit_with_id(dwarf, self.id)
    }
}

fn unit_with_id(dwarf: Dwarf<Reader<'_>>, id: DwoId) -> Option<SplitUnit<'_>> {
    let mut units = dwarf.units().map_while(Result::ok).filter_map(|it| dwarf.unit(it).ok());
    let unit = units.find(|unit| unit.dwo_id == Some(id))?;
    Some((dwarf, unit))
}

fn open(path: &Path) -> Option<Elf> {
    Elf::parse(Bytes::map(&open_regular(path).ok()?).ok()?).ok()
}

fn load(file: &Elf, section: SectionId) -> Result<Bytes, Infallible> {
    Ok(section.dwo_name().and_then(|name| file.load_section(name)).unwrap_or_default())
}
