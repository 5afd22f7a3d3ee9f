//! `ROOT/date=DATE/host=HOST/part-*.parquet`: Hive's layout, by which engines skip files.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use chrono::{DateTime, Utc};
use hwtally_analysis::samples::Samples;

use crate::parquet::{self, Label, Origin};

/// One host's files in a fleet's folder.
#[derive(Clone, Debug)]
pub struct HostFolder {
    root: PathBuf,
    name: String,
}

impl HostFolder {
    /// The extension of a file in the spool that is not whole yet.
    pub const UNFINISHED: &str = "tmp";

    /// Creates nothing yet.
    pub fn new(root: &Path, name: &str) -> Self {
        Self { root: root.to_owned(), name: name.to_owned() }
    }

    /// The fleet's folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The host's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Engines decode the escapes.
    fn partition(&self) -> String {
        let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b"._-".contains(&byte) {
            true => char::from(byte).to_string(),
            false => format!("%{byte:02X}"),
        };
        format!("host={}", String::from_iter(self.name.bytes().map(escape)))
    }

    /// The place for work in progress. Engines pass over a name that starts with a dot.
    pub fn spool(&self) -> PathBuf {
        self.root.join(".spool").join(self.partition())
    }

    /// Writes the samples as one file, which appears when it is whole; with no samples, none. Its
    /// name follows from their times, so a recording that is added again replaces its own file.
    ///
    /// `modified` dates a recording that does not relate its clock to the wall clock.
    pub fn add(
        &self,
        samples: &mut Samples,
        labels: &[Label],
        modified: SystemTime,
    ) -> io::Result<Option<PathBuf>> {
        fs::create_dir_all(self.spool())?;
        let mut file = tempfile::Builder::new()
            .suffix(&format!(".{}", Self::UNFINISHED))
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(self.spool())?;
        let mut out = BufWriter::new(file.as_file_mut());
        let times = parquet::write_part(samples, Origin { host: &self.name, labels }, &mut out)?;
        out.flush()?;
        drop(out);
        if samples.visited == 0 {
            return Ok(None);
        }
        file.as_file().sync_all()?;
        let wall =
            |time| Samples::wall_time(samples.symbols, time).map(DateTime::from_timestamp_nanos);
        let when =
            |time: Option<u64>| time.and_then(wall).unwrap_or(DateTime::<Utc>::from(modified));
        let first = times.map(|(first, _)| first);
        // A part that ends at midnight may have a few samples from either side.
        let date = when(times.map(|(first, last)| first.midpoint(last))).format("date=%Y-%m-%d");
        let folder = self.root.join(date.to_string()).join(self.partition());
        let stamp = when(first).format("%Y%m%dT%H%M%SZ");
        let path =
            folder.join(format!("part-{stamp}-{}.parquet", first.unwrap_or(samples.visited)));
        fs::create_dir_all(&folder)?;
        file.persist(&path)?;
        // The caller may now remove the recording.
        File::open(&folder)?.sync_all()?;
        Ok(Some(path))
    }

    /// Those that [`Self::add`] has written, the oldest first.
    pub fn files(&self) -> Vec<PathBuf> {
        let named = |folder: PathBuf, start: &'static str, end: &'static str| {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            let fits = move |name: &str| name.starts_with(start) && name.ends_with(end);
            entries.filter(move |it| it.file_name().to_str().is_some_and(fits)).map(|it| it.path())
        };
        let days = named(self.root.clone(), "date=", "");
        let files = days.flat_map(|day| named(day.join(self.partition()), "part-", ".parquet"));
        let mut files = Vec::from_iter(files);
        files.sort();
        files
    }

    /// Removes one of [`Self::files`], and the folders that this leaves empty.
    pub fn remove(file: &Path) -> io::Result<()> {
        fs::remove_file(file)?;
        let _ = file.ancestors().skip(1).take(2).try_for_each(fs::remove_dir);
        Ok(())
    }
}
