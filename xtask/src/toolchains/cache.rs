//! The folder, outside the checkout, that keeps downloads between runs.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

const OVERRIDE: &str = "HWTALLY_XTASK_CACHE";

pub(crate) struct Cache {
    root: PathBuf,
}

impl Cache {
    pub(super) fn open() -> Result<Self> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let user_cache = variable("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let root = variable(OVERRIDE)
            .map(PathBuf::from)
            .or_else(|| Some(user_cache?.join("hwtally-xtask")))
            .with_context(|| format!("there is no home folder to cache in; set {OVERRIDE}"))?;
        fs::create_dir_all(&root).with_context(|| format!("cannot create {}", root.display()))?;
        Ok(Self { root: root.canonicalize()? })
    }

    pub(super) fn holds(&self, path: &Path) -> bool {
        path.starts_with(&self.root)
    }

    /// The entry called `name`, which `fill` makes if no earlier run has finished doing so.
    pub(super) fn entry(
        &self,
        name: &str,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let lock = File::create(self.root.join(format!("{name}.lock")))?;
        lock.lock()?;
        let folder = self.root.join(name);
        let finished = folder.join(".finished");
        if !finished.exists() {
            eprintln!("Fetching {name} into {}", self.root.display());
            if folder.exists() {
                fs::remove_dir_all(&folder)?;
            }
            fs::create_dir(&folder)?;
            fill(&folder).with_context(|| format!("cannot fetch {name}"))?;
            File::create(finished)?;
        }
        Ok(folder)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interrupted_entry_is_made_again_and_a_finished_one_is_kept() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache { root: root.path().to_owned() };
        let interrupted = cache.entry("tool", |folder| {
            fs::write(folder.join("half"), "")?;
            anyhow::bail!("the network is down")
        });
        assert!(interrupted.is_err());

        let folder = cache.entry("tool", |folder| Ok(fs::write(folder.join("all"), "")?)).unwrap();
        assert!(folder.join("all").exists() && !folder.join("half").exists());
        cache.entry("tool", |_| panic!("fetched twice")).unwrap();
    }
}
