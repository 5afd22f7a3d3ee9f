//! The recorded kernel's symbols, from kallsyms or from its image.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::address::{ElfAddress, RuntimeAddress};
use crate::build_id::BuildId;
use crate::bytes::Bytes;
use crate::cache::{Artifact, KeptFile};
use crate::identity::kernel_build_id;
use crate::object::Object;
use crate::search::{Found, OpenError, Search};
use crate::table::{Binding, Entry, Names, Symbol, SymbolKind, SymbolTable};
use crate::text::{self, parse_hex};

const RUNNING: &str = "/proc/kallsyms";
/// A longer kallsyms file is refused. A large kernel's is a tenth of this.
const MAX_BYTES: u64 = 256 << 20;
/// kallsyms gives no sizes. The last symbol of the kernel or a module is taken to be this long.
const LAST_SYMBOL_SIZE: u64 = 4096;

/// What a recording says about its kernel.
#[derive(Clone, Copy, Debug, Default)]
pub struct RecordedKernel<'a> {
    /// The build id of `[kernel.kallsyms]`.
    pub build_id: Option<&'a [u8]>,
    /// As `uname -r` prints it.
    pub release: Option<&'a str>,
    /// A symbol such as `_text` and where it was, since each boot may move the kernel.
    pub reference: Option<(&'a str, RuntimeAddress)>,
}

/// Why the kernel's addresses cannot be named.
#[derive(Debug, thiserror::Error)]
pub enum KernelError {
    /// Nothing here describes the recorded kernel.
    #[error("the recorded kernel is not the running one; name it with --kallsyms or --vmlinux")]
    OtherKernel,
    /// Every address in the file is zero.
    #[error(
        "{path} hides the kernel's addresses; run as root, or set kernel.kptr_restrict to 0 and \
         kernel.perf_event_paranoid to 1"
    )]
    Hidden {
        /// The kallsyms file.
        path: PathBuf,
    },
    /// The file holds something else.
    #[error(
        "{path} has no symbols; it should be a copy of /proc/kallsyms or a System.map, in UTF-8"
    )]
    NotKallsyms {
        /// The supposed kallsyms file.
        path: PathBuf,
    },
    /// The kallsyms file cannot be read.
    #[error("cannot read {path}: {cause}")]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// The image that the user named cannot be used.
    #[error(transparent)]
    Image(#[from] OpenError),
}

/// The symbols of a kernel and its modules, at the addresses that they had in a recording.
pub struct KernelSymbols {
    table: SymbolTable<RuntimeAddress>,
    /// The image, and how far from its linked addresses it ran.
    image: Option<(Object, u64)>,
    kallsyms: Option<Bytes>,
}

impl KernelSymbols {
    /// Takes the files that the user named; else the running kernel's symbols, if it is the
    /// recorded one; else a cache's; else an image with the right id.
    pub fn load(search: &Search, recorded: &RecordedKernel<'_>) -> Result<Self, KernelError> {
        let id = BuildId::recorded(recorded.build_id);
        // A recorder that could not see the kernel's addresses wrote a zero.
        let reference = recorded.reference.filter(|(_, address)| address.0 != 0);
        let recorded = &RecordedKernel { build_id: id.as_deref(), reference, ..*recorded };
        let found = match &search.vmlinux {
            Some(path) => Some(Found::at(path.clone(), id.as_ref())?),
            None => id.as_ref().and_then(|id| installed_image(search, id, recorded.release)),
        };
        let open = |found: Found| Object::new(search, &found.path.clone(), found);
        let mut image = found.map(open);
        let listing = match (&search.kallsyms, &image) {
            (Some(path), _) => Listing::read(path)?,
            (None, Some(image)) if search.vmlinux.is_some() => Listing::of_image(image),
            (None, _) => Listing::find(search, recorded).or_else(|error| {
                // An image is too large to fetch when kallsyms gives the names.
                let download = || search.download(id.as_ref()?, Artifact::DebugInfo).map(open);
                image = image.take().or_else(download);
                image.as_ref().map(Listing::of_image).ok_or(error)
            })?,
        };
        Ok(listing.relocated(reference).into_symbols(image))
    }

    /// The symbols, by their address in the recording.
    pub fn symbols(&self) -> &SymbolTable<RuntimeAddress> {
        &self.table
    }

    /// What the symbols were read from. kallsyms is to be kept under `id` or, without one, under
    /// its hash. An image is included only in place of it, being a hundred times larger.
    pub fn files(&self, id: Option<BuildId>) -> Vec<KeptFile> {
        let Some(text) = &self.kallsyms else {
            return self.image.iter().flat_map(|(image, _)| image.files()).collect();
        };
        let id = id.unwrap_or_else(|| BuildId::of_content(text));
        vec![KeptFile::new(&id, Artifact::Kallsyms, text)]
    }

    /// The kernel's image and the place of `address` in it, for source lines and data names.
    pub fn image_address(&self, address: RuntimeAddress) -> Option<(&Object, ElfAddress)> {
        let (image, shift) = self.image.as_ref()?;
        let address = ElfAddress(address.0.wrapping_sub(*shift));
        image.extent().contains(&address).then_some((image, address))
    }
}

fn installed_image(search: &Search, id: &BuildId, release: Option<&str>) -> Option<Found> {
    let by_release = release.into_iter().flat_map(|release| {
        [
            format!("/usr/lib/debug/boot/vmlinux-{release}"),
            format!("/usr/lib/debug/lib/modules/{release}/vmlinux"),
            format!("/lib/modules/{release}/build/vmlinux"),
            format!("/boot/vmlinux-{release}"),
        ]
    });
    let mut paths = by_release.chain(["/boot/vmlinux".into(), "vmlinux".into()]);
    paths.find_map(|path| search.local_binary(Path::new(&path), id).ok())
}

/// Symbols as one source lists them, each with its index into `modules`.
struct Listing {
    names: Names,
    entries: Vec<(Entry, usize)>,
    modules: Vec<String>,
    kallsyms: Option<Bytes>,
}

impl Listing {
    const KERNEL: usize = 0;

    fn new() -> Self {
        Self {
            names: Names::default(),
            entries: Vec::new(),
            modules: vec![String::new()],
            kallsyms: None,
        }
    }

    fn find(search: &Search, recorded: &RecordedKernel<'_>) -> Result<Self, KernelError> {
        Self::running(recorded).or_else(|error| {
            let id = BuildId::recorded(recorded.build_id);
            let cached = id.iter().flat_map(|id| {
                [search.in_caches(id, Artifact::Kallsyms), search.in_perf_cache(id, "kallsyms")]
                    .concat()
            });
            let copied = search.symfs.iter().map(|_| search.rooted(Path::new(RUNNING)));
            // A copy carries no id, so it has to be from the recorded boot.
            let copied = copied
                .filter(|path| path.is_file())
                .filter_map(|path| Self::read(&path).ok())
                .filter(|listing| listing.shift(recorded.reference) == Some(0));
            cached.filter_map(|path| Self::read(&path).ok()).chain(copied).next().ok_or(error)
        })
    }

    fn running(recorded: &RecordedKernel<'_>) -> Result<Self, KernelError> {
        if let Some((recorded, running)) = recorded.build_id.zip(kernel_build_id()) {
            return match running.matches(recorded) {
                true => Self::read(Path::new(RUNNING)),
                false => Err(KernelError::OtherKernel),
            };
        }
        // With no ids to compare, it has to be the same release at the same address.
        let uname = rustix::system::uname();
        let same_release = recorded.release.map(|it| it.as_bytes() == uname.release().to_bytes());
        if same_release == Some(false) {
            return Err(KernelError::OtherKernel);
        }
        let listing = Self::read(Path::new(RUNNING))?;
        match (listing.shift(recorded.reference), same_release) {
            (Some(0), _) | (None, Some(true)) => Ok(listing),
            _ => Err(KernelError::OtherKernel),
        }
    }

    fn read(path: &Path) -> Result<Self, KernelError> {
        let text = File::open(path)
            .and_then(|file| text::read(file, MAX_BYTES))
            .map_err(|cause| KernelError::Unreadable { path: path.to_owned(), cause })?;
        let mut listing = Self::new();
        for line in text::lines(&text) {
            listing.add_line(line);
        }
        if listing.entries.is_empty() {
            Err(KernelError::NotKallsyms { path: path.to_owned() })
        } else if listing.entries.iter().all(|(entry, _)| entry.start == 0) {
            Err(KernelError::Hidden { path: path.to_owned() })
        } else {
            Ok(Self { kallsyms: Some(text.into_bytes().into()), ..listing })
        }
    }

    /// Takes in `ADDRESS TYPE NAME [MODULE]`, where the type is one of nm's letters.
    fn add_line(&mut self, line: &str) -> Option<()> {
        let mut words = line.split_ascii_whitespace();
        let (start, letter, name) = (parse_hex(words.next()?)?, words.next()?, words.next()?);
        let (kind, binding) = match letter {
            _ if name.starts_with('$') => return None,
            "T" => (SymbolKind::Code, Binding::Global),
            "t" => (SymbolKind::Code, Binding::Local),
            "W" | "w" => (SymbolKind::Code, Binding::Weak),
            "D" | "B" | "R" => (SymbolKind::Data, Binding::Global),
            "d" | "b" | "r" => (SymbolKind::Data, Binding::Local),
            _ => return None,
        };
        let module = words.next().unwrap_or_default().trim_matches(['[', ']']);
        if !module.is_empty() && self.modules.last().is_none_or(|last| last != module) {
            self.modules.push(module.to_owned());
        }
        let module = if module.is_empty() { Self::KERNEL } else { self.modules.len() - 1 };
        let name = self.names.add(name.as_bytes());
        let entry = Entry { start, size: u64::MAX, open_ended: true, name, kind, binding };
        self.entries.push((entry, module));
        Some(())
    }

    fn of_image(image: &Object) -> Self {
        let mut listing = Self::new();
        let markers =
            ["_text", "_stext"].into_iter().filter_map(|name| image.symbols().named(name));
        let markers = markers.map(|symbol| Symbol { size: 0, ..symbol });
        for symbol in markers.chain(image.symbols().iter()) {
            let entry = Entry {
                start: symbol.start.0,
                size: symbol.size,
                open_ended: false,
                name: listing.names.add(symbol.name.as_bytes()),
                kind: symbol.kind,
                binding: Binding::Global,
            };
            listing.entries.push((entry, Self::KERNEL));
        }
        listing
    }

    /// How far the recorded kernel was from where this listing has it.
    fn shift(&self, reference: Option<(&str, RuntimeAddress)>) -> Option<u64> {
        let (name, address) = reference?;
        let (entry, _) =
            self.entries.iter().find(|(it, _)| self.names.get(it.name) == name.as_bytes())?;
        Some(address.0.wrapping_sub(entry.start))
    }

    fn relocated(mut self, reference: Option<(&str, RuntimeAddress)>) -> Self {
        if let Some(shift) = self.shift(reference).filter(|&shift| shift != 0) {
            // The listing is from another boot, when the modules were somewhere else again.
            self.entries.retain(|&(_, module)| module == Self::KERNEL);
            for (entry, _) in &mut self.entries {
                entry.start = entry.start.wrapping_add(shift);
            }
        }
        self
    }

    fn into_symbols(mut self, image: Option<Object>) -> KernelSymbols {
        /// Further than any function or variable of a kernel reaches.
        const GAP: u64 = 64 << 20;
        self.entries.sort_by_key(|(entry, _)| entry.start);

        let together = |(a, of_a): &(Entry, usize), (b, of_b): &(Entry, usize)| {
            of_a == of_b && b.start - a.start < GAP
        };
        for run in self.entries.chunk_by_mut(together) {
            if let Some((last, _)) = run.last_mut().filter(|(last, _)| last.open_ended) {
                last.size = LAST_SYMBOL_SIZE;
            }
        }
        let entries = self.entries.into_iter().map(|(entry, _)| entry).collect();
        let table = SymbolTable::<RuntimeAddress>::new(self.names, entries);
        let image = image.and_then(|image| {
            let (ran, linked) = (table.named("_stext")?, image.symbols().named("_stext")?);
            let shift = ran.start.0.wrapping_sub(linked.start.0);
            Some((image, shift))
        });
        KernelSymbols { table, image, kallsyms: self.kallsyms }
    }
}
