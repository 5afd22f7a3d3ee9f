//! Unpacks a bundle into a scratch folder. A bundle is outside input.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use hwtally_analysis::symbols::AssignedIds;
use hwtally_symbols::BuildId;
use tempfile::TempDir;

use super::layout::{self, BUILDS, FORMAT, MANIFEST, RECORDING};

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
const MAX_MEMBERS: usize = 100_000;
const MAX_MANIFEST: u64 = 16 << 20;
const MAX_BYTES: u64 = 64 << 30;
/// Stack copies that are mostly zeros shrink by several hundred times.
const MAX_RATIO: u64 = 2000;

/// Why a bundle cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum BundleError {
    /// It is some other compressed file.
    #[error("it is compressed, but is not a bundle from `hwtally archive`; unpack it first")]
    NotABundle,
    /// A later release wrote it.
    #[error("it is a bundle of a later format; read it with a newer hwtally")]
    LaterFormat,
    /// It holds a link, a device, or a file with a name that no bundle has.
    #[error("its member {0:?} is not one that `hwtally archive` writes; make the bundle again")]
    UnexpectedMember(String),
    /// It is past a limit.
    #[error(
        "it unpacks to more than {MAX_MEMBERS} files, {} GiB or {MAX_RATIO} times its size",
        MAX_BYTES >> 30
    )]
    TooLarge,
    /// It is cut short or corrupt.
    #[error("the bundle is damaged ({0}); copy it again")]
    Damaged(io::Error),
    /// The scratch folder cannot be written.
    #[error("cannot unpack it in {folder}: {0}; set TMPDIR to a folder with room", folder = std::env::temp_dir().display())]
    Scratch(io::Error),
}

/// Whether `file` starts as a bundle does. No recording starts so.
pub fn is_bundle(file: &File) -> bool {
    let mut start = [0; 4];
    file.read_exact_at(&mut start, 0).is_ok() && start == ZSTD_MAGIC
}

/// An unpacked bundle. Dropping it removes the files.
pub struct Bundle {
    folder: TempDir,
    /// The ids under which it has the files that its recording has none for.
    pub ids: AssignedIds,
}

impl Bundle {
    /// Unpacks `input`, which is `size` bytes long.
    pub fn unpack(input: impl Read, size: u64) -> Result<Self, BundleError> {
        let mut archive =
            tar::Archive::new(zstd::Decoder::new(input).map_err(BundleError::Damaged)?);
        // In raw mode the reader does not gather long names, whose size has no limit.
        let mut members = archive.entries().map_err(BundleError::Damaged)?.raw(true);
        let first = members.next().and_then(Result::ok);
        let manifest = first.filter(|member| *member.path_bytes() == *MANIFEST.as_bytes());
        let ids = read_manifest(manifest.ok_or(BundleError::NotABundle)?)?;

        let mut builder = tempfile::Builder::new();
        builder.prefix("hwtally-").permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let bundle = Self { folder: builder.tempdir().map_err(BundleError::Scratch)?, ids };
        let mut room = size.saturating_mul(MAX_RATIO).min(MAX_BYTES);
        for (count, member) in (1..).zip(members) {
            let mut member = member.map_err(BundleError::Damaged)?;
            let name = String::from_utf8_lossy(&member.path_bytes()).into_owned();
            let is_file = member.header().entry_type() == tar::EntryType::Regular;
            let destination = layout::destination(&name).filter(|_| is_file);
            let destination = destination.ok_or(BundleError::UnexpectedMember(name))?;
            let left = room.checked_sub(member.size()).filter(|_| count <= MAX_MEMBERS);
            room = left.ok_or(BundleError::TooLarge)?;
            let size = member.size();
            bundle.extract(&mut member, size, &destination)?;
        }
        // zstd checks its checksum at the end, which is after the archive's own.
        io::copy(&mut archive.into_inner().take(room), &mut io::sink())
            .map_err(BundleError::Damaged)?;
        Ok(bundle)
    }

    fn extract(&self, member: &mut impl Read, size: u64, name: &str) -> Result<(), BundleError> {
        let path = self.folder.path().join(name);
        let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
        let mut file = folder.and_then(|()| File::create(&path)).map_err(BundleError::Scratch)?;
        match io::copy(member, &mut file) {
            Ok(copied) if copied == size => Ok(()),
            Ok(_) => Err(BundleError::Damaged(io::ErrorKind::UnexpectedEof.into())),
            // The decoder's own errors have no number.
            Err(error) if error.raw_os_error().is_some() => Err(BundleError::Scratch(error)),
            Err(error) => Err(BundleError::Damaged(error)),
        }
    }

    /// The recording, as a folder.
    pub fn recording(&self) -> PathBuf {
        self.folder.path().join(RECORDING)
    }

    /// The other files, laid out like a cache.
    pub fn builds(&self) -> PathBuf {
        self.folder.path().join(BUILDS)
    }
}

fn read_manifest(mut member: tar::Entry<'_, impl Read>) -> Result<AssignedIds, BundleError> {
    if member.size() > MAX_MANIFEST {
        return Err(BundleError::TooLarge);
    }
    let mut text = String::new();
    member.read_to_string(&mut text).map_err(BundleError::Damaged)?;
    let mut lines = text.lines();
    if lines.next() != Some(FORMAT) {
        return Err(BundleError::LaterFormat);
    }
    let entry = |line: &str| {
        let [id, inode, path] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else { return None };
        let inode = Some(inode.parse().ok()?).filter(|&inode| inode != 0);
        Some(((path.to_owned(), inode), BuildId::parse(id)?))
    };
    Ok(lines.filter_map(entry).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A bundle with one more member, which claims `size` bytes and has none.
    fn unpack(name: &str, kind: tar::EntryType, size: u64) -> Result<Bundle, BundleError> {
        let mut archive = tar::Builder::new(Vec::new());
        for (name, kind, size, content) in
            [(MANIFEST, tar::EntryType::Regular, 2, &b"1\n"[..]), (name, kind, size, b"")]
        {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_entry_type(kind);
            header.set_size(size);
            header.set_cksum();
            archive.append(&header, content).unwrap();
        }
        let packed = zstd::encode_all(&archive.into_inner().unwrap()[..], 1).unwrap();
        Bundle::unpack(&packed[..], packed.len() as u64)
    }

    #[test]
    fn only_regular_files_with_a_bundles_names_are_unpacked() {
        use tar::EntryType::{Fifo, GNULongName, Link, Regular, Symlink};
        assert!(unpack("builds/ab/dwp", Regular, 0).unwrap().builds().join("ab/dwp").is_file());
        let names = ["../x", "/x", "builds/../dwp", "builds//dwp", "recording/..", "builds/ab/x"];
        let kinds = [Symlink, Link, Fifo, GNULongName].map(|kind| ("recording/data", kind));
        for (name, kind) in names.map(|name| (name, Regular)).into_iter().chain(kinds) {
            let refused = matches!(unpack(name, kind, 0), Err(BundleError::UnexpectedMember(_)));
            assert!(refused, "{name} {kind:?}");
        }
    }

    #[test]
    fn sizes_are_checked_before_and_after_unpacking() {
        let claiming = |size| unpack("recording/data", tar::EntryType::Regular, size);
        assert!(matches!(claiming(1 << 30), Err(BundleError::TooLarge)));
        assert!(matches!(claiming(9999), Err(BundleError::Damaged(_))));
    }
}
