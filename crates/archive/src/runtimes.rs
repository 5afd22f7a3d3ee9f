//! Switching on the perf support of the runtimes that a command starts.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use hwtally_symbols::Runtime;

/// Commands that run another, which is named among their arguments.
const WRAPPERS: [&str; 11] = [
    "env", "sh", "bash", "dash", "nice", "nohup", "numactl", "stdbuf", "taskset", "time", "timeout",
];

/// How to ask a runtime for names.
struct Support {
    /// Variables, and the options to put before whatever they hold.
    variables: &'static [(&'static str, &'static str)],
    /// Text in a variable or an argument which shows that the user has chosen already.
    choices: &'static [&'static str],
}

fn support(runtime: Runtime) -> Support {
    match runtime {
        // The map is written at the exit, so no method's memory may be reused before then. Java
        // before 17 has no such map, and must still start.
        Runtime::Java => Support {
            variables: &[(
                "JAVA_TOOL_OPTIONS",
                "-XX:+IgnoreUnrecognizedVMOptions -XX:+UnlockDiagnosticVMOptions \
                 -XX:+DumpPerfMapAtExit -XX:-MethodFlushing -XX:+PreserveFramePointer",
            )],
            choices: &["DumpPerfMapAtExit", "libperf-jvmti"],
        },
        // V8 reuses code memory, so its perf map would give later names to earlier samples.
        Runtime::Node => Support {
            variables: &[("NODE_OPTIONS", "--perf-prof --interpreted-frames-native-stack")],
            choices: &["--perf-prof", "--perf-basic-prof", "--perf_prof", "--perf_basic_prof"],
        },
        // Python 3.12 knows only the first. Later ones prefer the second, which has unwinding data.
        Runtime::Python => Support {
            variables: &[("PYTHONPERFSUPPORT", "1"), ("PYTHON_PERF_JIT_SUPPORT", "1")],
            choices: &["-Xperf", "-X perf"],
        },
    }
}

/// The runtimes whose support is switched on, and the variables that do it.
#[derive(Debug, Default)]
pub struct Enabled {
    /// The runtimes.
    pub runtimes: Vec<Runtime>,
    /// Each variable's whole new value.
    pub variables: Vec<(OsString, OsString)>,
}

impl Enabled {
    /// For the runtimes that `command` is seen to start. `variable` reads the environment.
    pub fn for_command(command: &[OsString], variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let mut enabled = Self::default();
        let arguments = command.join(OsStr::new(" ")).to_string_lossy().into_owned();
        for runtime in started_by(command, variable("PATH")) {
            let Support { variables, choices } = support(runtime);
            let is_choice = |text: &str| choices.iter().any(|choice| text.contains(choice));
            let is_chosen = |&(name, _): &(&str, _)| {
                let value = variable(name).filter(|value| !value.is_empty());
                value.is_some_and(|it| {
                    runtime == Runtime::Python || is_choice(&it.to_string_lossy())
                })
            };
            if is_choice(&arguments) || variables.iter().any(is_chosen) {
                continue;
            }
            enabled.runtimes.push(runtime);
            for (name, ours) in variables {
                let theirs = variable(name).filter(|value| !value.is_empty());
                let parts = Vec::from_iter([ours.into()].into_iter().chain(theirs));
                enabled.variables.push((name.into(), parts.join(OsStr::new(" "))));
            }
        }
        enabled
    }

    /// What was done, in one line.
    pub fn note(&self) -> Option<String> {
        let runtimes = Vec::from_iter(self.runtimes.iter().map(|runtime| runtime.name()));
        let names = Vec::from_iter(self.variables.iter().map(|(name, _)| name.to_string_lossy()));
        (!runtimes.is_empty()).then(|| {
            format!(
                "switched on the perf support of {}, through {}; --no-runtime-support leaves it off",
                runtimes.join(" and "),
                names.join(" and ")
            )
        })
    }
}

/// The runtimes that are the command, its script's interpreter, or what it wraps.
pub(crate) fn started_by(command: &[OsString], search_path: Option<OsString>) -> Vec<Runtime> {
    let Some(program) = command.first().map(Path::new) else { return Vec::new() };
    let is_wrapper = WRAPPERS.iter().any(|name| program.file_name() == Some(name.as_ref()));
    let words = if is_wrapper { command } else { &command[..1] };
    let mut text = words.join(OsStr::new(" ")).to_string_lossy().into_owned();
    text.extend(interpreter_line(program, search_path).iter().flat_map(|line| [" ", line]));
    let words = text.split(|it: char| it.is_whitespace() || ";&|()'\"".contains(it));
    let mut runtimes = Vec::from_iter(words.filter_map(|word| Runtime::of_command(word.as_ref())));
    runtimes.sort();
    runtimes.dedup();
    runtimes
}

/// What follows the `#!` of a script.
fn interpreter_line(program: &Path, search_path: Option<OsString>) -> Option<String> {
    /// As much as the kernel reads.
    const LINE_SIZE: u64 = 256;
    let folders: Vec<PathBuf> = match program.components().count() {
        1 => std::env::split_paths(&search_path?).collect(),
        _ => vec![PathBuf::new()],
    };
    let path = folders.iter().map(|folder| folder.join(program)).find(|path| path.is_file())?;
    let mut start = Vec::new();
    File::open(path).ok()?.take(LINE_SIZE).read_to_end(&mut start).ok()?;
    Some(String::from_utf8_lossy(start.strip_prefix(b"#!")?).lines().next()?.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn enabled(line: &[&str], environment: &[(&str, &str)]) -> Enabled {
        let variable = |name: &str| Some(environment.iter().find(|it| it.0 == name)?.1.into());
        Enabled::for_command(&Vec::from_iter(line.iter().map(Into::into)), variable)
    }

    #[test]
    fn a_runtime_is_found_as_the_command_its_interpreter_or_what_it_wraps() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("tool"), "#!/usr/bin/env node\n// java").unwrap();
        let path = [("PATH", folder.path().to_str().unwrap())];
        assert_eq!(enabled(&["/opt/bin/python3.13", "java"], &[]).runtimes, [Runtime::Python]);
        assert_eq!(enabled(&["tool"], &path).runtimes, [Runtime::Node]);
        assert_eq!(enabled(&["sh", "-c", "cd a&&./gradlew test"], &[]).runtimes, [Runtime::Java]);
        assert_eq!(enabled(&["grep", "java"], &[]).runtimes, []);
    }

    #[test]
    fn what_the_user_set_is_kept_and_comes_last() {
        let [(_, value)] = &enabled(&["node"], &[("NODE_OPTIONS", "--no-warnings")]).variables[..]
        else {
            panic!("not one variable");
        };
        assert_eq!(value, "--perf-prof --interpreted-frames-native-stack --no-warnings");
        assert_eq!(enabled(&["node", "--perf-basic-prof"], &[]).runtimes, []);
        assert_eq!(enabled(&["python3"], &[("PYTHONPERFSUPPORT", "0")]).runtimes, []);
    }
}
