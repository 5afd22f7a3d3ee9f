//! The language runtimes that can name their code for a profiler.

use std::path::Path;

/// A runtime that writes a perf map or a jitdump when asked to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Runtime {
    /// OpenJDK's HotSpot.
    Java,
    /// Node.js.
    Node,
    /// CPython.
    Python,
}

impl Runtime {
    /// The runtime that a mapped program or library is, by its file name.
    pub fn of_binary(path: &Path) -> Option<Self> {
        match stem(path)? {
            "libjvm" => Some(Self::Java),
            "node" | "nodejs" | "libnode" => Some(Self::Node),
            "python" | "python3" | "libpython3" => Some(Self::Python),
            _ => None,
        }
    }

    /// The runtime that a command starts, by its name.
    pub fn of_command(path: &Path) -> Option<Self> {
        match stem(path)? {
            "java" | "mvn" | "mvnw" | "gradle" | "gradlew" => Some(Self::Java),
            "npm" | "npx" => Some(Self::Node),
            _ => Self::of_binary(path),
        }
    }

    /// Its name in messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Java => "Java",
            Self::Node => "Node",
            Self::Python => "Python",
        }
    }
}

/// The file name without a version or `.so`.
fn stem(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?;
    let (stem, rest) = name.split_once('.').unwrap_or((name, ""));
    let is_version = rest.starts_with(|it: char| it.is_ascii_digit());
    (rest.is_empty() || is_version || rest.starts_with("so")).then_some(stem)
}
