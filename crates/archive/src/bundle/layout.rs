//! The names of a bundle's members.

use hwtally_symbols::{Artifact, BuildId};

pub(super) const MANIFEST: &str = "hwtally-bundle";
pub(super) const FORMAT: &str = "1";
pub(super) const RECORDING: &str = "recording";
pub(super) const BUILDS: &str = "builds";

pub(super) fn recording_file(number: Option<u16>) -> String {
    number.map_or(format!("{RECORDING}/data"), |number| format!("{RECORDING}/data.{number}"))
}

pub(super) fn build_file(id: &BuildId, artifact: Artifact) -> String {
    format!("{BUILDS}/{id}/{}", artifact.file_name())
}

/// Where a member goes. The path is made from the values in `name`, never from its text.
pub(super) fn destination(name: &str) -> Option<String> {
    match name.split('/').collect::<Vec<_>>()[..] {
        [RECORDING, "data"] => Some(recording_file(None)),
        [RECORDING, file] => Some(recording_file(Some(file.strip_prefix("data.")?.parse().ok()?))),
        [BUILDS, id, kind] => {
            let artifact = Artifact::ALL.into_iter().find(|it| it.file_name() == kind)?;
            Some(build_file(&BuildId::parse(id)?, artifact))
        }
        _ => None,
    }
}
