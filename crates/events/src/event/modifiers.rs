//! The letters after an event or a group.

use super::error::Fault;
use super::syntax::{MODIFIER_LETTERS, Word};

/// An event's modifiers. The `exclude_` fields are the attr's, set as perf sets them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the exclude fields are the kernel's")]
pub struct Modifiers {
    pub exclude_user: bool,
    pub exclude_kernel: bool,
    pub exclude_hv: bool,
    pub exclude_idle: bool,
    pub exclude_host: bool,
    pub exclude_guest: bool,
    /// `u`, `k` or `h` was given, so the privilege levels are not the caller's to change.
    pub levels_chosen: bool,
    /// `G` or `H` was given, so `exclude_guest` and `exclude_host` are not the caller's to change.
    pub guest_chosen: bool,
    /// `p`, up to three times: `precise_ip`.
    pub precise: u8,
    /// `P`: the highest `precise_ip` that opens.
    pub precise_max: bool,
    /// `S`: read the group's values with each of the leader's samples.
    pub sample_read: bool,
    /// `D`. In a group, only the leader has it.
    pub pinned: bool,
    /// `e`. In a group, only the leader has it.
    pub exclusive: bool,
    /// `W`: the event's group may be split.
    pub weak: bool,
}

impl Modifiers {
    /// From the letters after an event.
    pub(super) fn of_event(letters: Option<Word>) -> Result<Self, Fault> {
        // perf leaves guests out of an event that has no letters at all.
        let mut modifiers = Self { exclude_guest: letters.is_none(), ..Self::default() };
        letters.map_or(Ok(()), |letters| modifiers.add(letters, true))?;
        Ok(modifiers)
    }

    /// Adds more letters, such as those of the event's group.
    pub(super) fn add(&mut self, letters: Word, leader: bool) -> Result<(), Fault> {
        check(letters)?;
        let has = |letter| letters.text.contains(letter);
        let precise = usize::from(self.precise) + letters.text.matches('p').count();
        if precise > 3 {
            return Err(Fault::syntax(letters.span(), "the highest precision is 'ppp'"));
        }
        self.precise = precise as u8;
        self.choose_levels(has('u'), has('k'), has('h'));
        self.exclude_guest |= has('p') || (has('u') && !self.guest_chosen);
        self.choose_guest(has('G'), has('H'));
        self.exclude_idle |= has('I');
        self.precise_max |= has('P');
        self.sample_read |= has('S');
        self.weak |= has('W');
        self.pinned |= leader && has('D');
        self.exclusive |= leader && has('e');
        Ok(())
    }

    /// The first choice excludes all levels but those chosen. A later one only adds levels.
    fn choose_levels(&mut self, user: bool, kernel: bool, hypervisor: bool) {
        if user || kernel || hypervisor {
            let first = !std::mem::replace(&mut self.levels_chosen, true);
            self.exclude_user = (first || self.exclude_user) && !user;
            self.exclude_kernel = (first || self.exclude_kernel) && !kernel;
            self.exclude_hv = (first || self.exclude_hv) && !hypervisor;
        }
    }

    fn choose_guest(&mut self, guest: bool, host: bool) {
        if guest || host {
            let first = !std::mem::replace(&mut self.guest_chosen, true);
            self.exclude_guest = (first || self.exclude_guest) && !guest;
            self.exclude_host = (first || self.exclude_host) && !host;
        }
    }
}

pub(super) fn check(letters: Word) -> Result<(), Fault> {
    for (offset, letter) in letters.text.char_indices() {
        let message = match letter {
            'b' => "the modifier 'b' (count through BPF) is not supported".to_owned(),
            'R' => "the modifier 'R' (retirement latency) is not supported".to_owned(),
            _ if !MODIFIER_LETTERS.contains(letter) => {
                format!("'{letter}' is no modifier; they are u k h I G H p P S D W e")
            }
            _ if letter != 'p' && letters.text[..offset].contains(letter) => {
                format!("the modifier '{letter}' is given twice")
            }
            _ => continue,
        };
        let start = letters.start + offset;
        return Err(Fault::syntax(start..start + letter.len_utf8(), message));
    }
    Ok(())
}
