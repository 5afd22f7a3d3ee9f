//! Rewrites the spellings that perf accepts and clap cannot express.
//!
//! The words of a profiled command are never touched, so the line is walked as clap will walk it,
//! with the flags' own declarations saying which of them take a value.

use std::ffi::OsString;

use clap::{Arg, Command, CommandFactory};

/// Short flags of `c2c record` and `mem record` that are not those of `record`.
const ALIASES: [(&str, &str, &str); 4] = [
    ("c2c", "-u", "--all-user"),
    ("c2c", "-k", "--all-kernel"),
    ("mem", "-U", "--all-user"),
    ("mem", "-K", "--all-kernel"),
];

/// A hexadecimal number as register dumps write it: with or without `0x`, perhaps with `_`.
pub(crate) fn parse_hex(text: &str) -> Result<u64, String> {
    let digits = text.trim().to_ascii_lowercase().replace('_', "");
    u64::from_str_radix(digits.strip_prefix("0x").unwrap_or(&digits), 16)
        .map_err(|_| format!("'{text}' is not a hexadecimal number of up to 64 bits"))
}

pub(crate) fn normalise(arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut words: Vec<OsString> = arguments.collect();
    replace_leading_flags(&mut words);
    let is_cluster = |word: &OsString| matches!(word.as_encoded_bytes(), [b'-', letter, _, ..] if *letter != b'-');
    // Declaring the flags twice would be a tenth of a quick `stat`.
    let has_late_step = words.get(1).is_some_and(|command| command == "stat")
        && words.iter().skip(3).any(|word| word == "record" || word == "report");
    let may_change = has_late_step
        || words.iter().any(|word| word == "mem" || word == "c2c" || is_cluster(word));
    if may_change { rewrite(crate::Cli::command(), words) } else { words }
}

/// perf's flags that come before its command. hwtally has no pager to turn off.
fn replace_leading_flags(words: &mut Vec<OsString>) {
    let meant: &[&str] = match words.get(1).and_then(|word| word.to_str()) {
        Some("--no-pager") => &[],
        Some("-v") => &["version"],
        Some("-vv") => &["version", "--build-options"],
        _ => return,
    };
    words.splice(1..2, meant.iter().map(OsString::from));
}

fn rewrite(mut command: Command, mut words: Vec<OsString>) -> Vec<OsString> {
    lead_with_record(&mut words);
    let mut parent = String::new();
    let mut index = 1;
    while let Some(word) = words.get(index).map(|word| word.to_string_lossy().into_owned()) {
        let next = words.get(index + 1).map(|next| next.to_string_lossy().into_owned());
        let next_is_flag = next.as_ref().is_some_and(|next| next.starts_with('-'));
        let wraps_record =
            command.get_name() == "record" && matches!(parent.as_str(), "c2c" | "mem");
        if word == "--" && wraps_record && next_is_flag {
            // There, perf puts `record`'s own flags after the dashes, with their usual meanings.
            words.remove(index);
            parent.clear();
        } else if let Some(long) = alias(&parent, &word, next.as_deref()).filter(|_| wraps_record) {
            words[index] = long.into();
        } else if word.starts_with('-') && !matches!(word.as_str(), "-" | "--") {
            let (rewritten, wants_value) = flag(&command, &word);
            rewritten.into_iter().for_each(|rewritten| words[index] = rewritten.into());
            index += if wants_value && !next_is_flag { 2 } else { 1 };
        } else if let Some(subcommand) = command.find_subcommand(&word) {
            if command.get_name() == "stat" {
                // perf also takes `stat`'s flags ahead of `record` and `report`.
                words[2..=index].rotate_right(1);
            }
            (parent, command) = (command.get_name().to_owned(), subcommand.clone());
            // A command's flags are declared only once it is chosen.
            command.build();
            index += 1;
        } else {
            break;
        }
    }
    words
}

/// `mem -t load record` is `mem record -t load`.
fn lead_with_record(words: &mut [OsString]) {
    if let [_, mem, flag, _, record, ..] = words
        && *mem == "mem"
        && (*flag == "-t" || *flag == "--type")
        && *record == "record"
    {
        words[2..5].rotate_right(1);
    }
}

fn alias(parent: &str, word: &str, next: Option<&str>) -> Option<&'static str> {
    // Followed by a number, it is `record`'s flag for threads.
    if (parent, word) == ("mem", "-t") && next?.starts_with(char::is_alphabetic) {
        return Some("--type");
    }
    ALIASES.iter().find(|(command, short, _)| (*command, *short) == (parent, word)).map(|a| a.2)
}

/// What to write in the place of `word`, if anything, and whether the next word is its value.
///
/// A value that is optional must be attached: `-z3` in perf, and `-z=3` for clap.
fn flag(command: &Command, word: &str) -> (Option<String>, bool) {
    let with_values = || command.get_arguments().filter(|arg| arg.get_action().takes_values());
    let detached = |arg: &Arg| !arg.is_require_equals_set();
    if let Some(name) = word.strip_prefix("--") {
        let aliased = |arg: &Arg| arg.get_all_aliases().is_some_and(|all| all.contains(&name));
        let named = with_values().find(|arg| arg.get_long() == Some(name) || aliased(arg));
        return (None, named.is_some_and(detached));
    }
    for (offset, letter) in word.char_indices().skip(1) {
        if let Some(arg) = with_values().find(|arg| arg.get_short() == Some(letter)) {
            let (flags, value) = word.split_at(offset + letter.len_utf8());
            let needs_equals = !detached(arg) && !value.is_empty() && !value.starts_with('=');
            return (
                needs_equals.then(|| format!("{flags}={value}")),
                detached(arg) && value.is_empty(),
            );
        }
    }
    (None, false)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn normal(line: &str) -> String {
        let words = normalise(["hwtally"].into_iter().chain(line.split(' ')).map(OsString::from));
        words[1..].join(" ".as_ref()).into_string().unwrap()
    }

    #[test]
    fn an_optional_value_may_be_glued_to_its_flag() {
        assert_eq!(normal("record -z3 -o out -gIax,bx ls"), "record -z=3 -o out -gI=ax,bx ls");
        assert_eq!(normal("record --freq 99 -z9 ls"), "record --freq 99 -z=9 ls");
    }

    #[test]
    fn the_memory_commands_take_perf_s_spellings() {
        assert_eq!(
            normal("c2c record -u -- -k 1 -z3 ls -u"),
            "c2c record --all-user -k 1 -z=3 ls -u"
        );
        assert_eq!(normal("mem -t load record -K ls"), "mem record --type load --all-kernel ls");
        assert_eq!(normal("mem record -t 71"), "mem record -t 71");
    }

    #[test]
    fn the_flags_of_stat_may_come_before_its_step() {
        assert_eq!(normal("stat -x , -A report -i a"), "stat report -x , -A -i a");
        for line in ["stat -o record ls", "stat -- record", "stat git record"] {
            assert_eq!(normal(line), line);
        }
    }

    #[test]
    fn values_and_the_profiled_command_are_left_alone() {
        for line in [
            "record -z tar -z3",
            "record -- -z3",
            "record -F99 record -z3",
            "record -oz3 ls",
            "record -g -- c2c record -- -u",
        ] {
            assert_eq!(normal(line), line);
        }
    }
}
