//! A real terminal, which tmux provides.

use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::{BINARY, Folder, needs};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

/// `run` starts hwtally, and then says how it ended and whether the terminal's modes are as before.
const PRELUDE: &str = r#"
set -m
trap : INT
modes=$(stty -g </dev/tty)
ended() { status=$?; [ "$(stty -g </dev/tty)" = "$modes" ] && echo "restored, status $status."; }
run() { sh -c 'echo $$ >pid; exec "$0" "$@"' "$HWTALLY" "$@"; ended; }
"#;

/// A tmux server of this test's own, which runs one script.
pub struct Terminal(Folder);

impl Terminal {
    pub fn in_folder(folder: Folder, script: &str) -> Option<Self> {
        needs("tmux", folder.command("tmux").arg("-V").output().is_ok()).then_some(())?;
        let script = format!("HWTALLY='{BINARY}'{PRELUDE}{script}\nread -r line");
        std::fs::write(folder.join("script"), script).unwrap();
        let terminal = Self(folder);
        terminal.tmux("new-session -d -x 100 -y 40 sh script");
        Some(terminal)
    }

    pub fn tmux(&self, line: &str) -> String {
        self.0.run("tmux", &format!("-u -f /dev/null -S socket {line}")).ok().stdout
    }

    pub fn folder(&self) -> &Folder {
        &self.0
    }

    pub fn screen(&self) -> String {
        self.tmux("capture-pane -p -J")
    }

    #[track_caller]
    pub fn shows(&self, text: &str) -> &Self {
        self.waits_for(text, |screen| screen.contains(text))
    }

    #[track_caller]
    pub fn waits_for(&self, what: &str, is_there: impl Fn(&str) -> bool) -> &Self {
        let started = Instant::now();
        while let screen = self.screen()
            && !is_there(&screen)
        {
            assert!(started.elapsed() < PATIENCE, "no {what:?} in:\n{screen}");
            std::thread::sleep(Duration::from_millis(30));
        }
        self
    }

    pub fn press(&self, keys: &str) -> &Self {
        self.tmux(&format!("send-keys {keys}"));
        self
    }

    pub fn signal(&self, signal: Signal) -> &Self {
        let pid = std::fs::read_to_string(self.0.join("pid")).unwrap().trim().parse().unwrap();
        kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
        self
    }

    #[track_caller]
    pub fn is_restored(&self, status: i32) -> &Self {
        self.shows(&format!("restored, status {status}."));
        assert_eq!(self.tmux("display-message -p '#{alternate_on} #{cursor_flag}'"), "0 1\n");
        self
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.0.run("tmux", "-S socket kill-server");
    }
}
