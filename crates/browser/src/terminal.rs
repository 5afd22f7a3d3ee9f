//! Puts the terminal in raw mode, and restores it however the process ends or stops.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, Event};
use rustix::process::{Signal, kill_current_process_group};
use rustix::termios::{self, LocalModes, OptionalActions, Termios};

use crate::browser::Browser;
use crate::keys;

/// To the alternate screen, and clear it.
const ENTER: &[u8] = b"\x1b[?1049h\x1b[2J";
/// Plain text, a visible cursor, and the ordinary screen.
const LEAVE: &[u8] = b"\x1b[0m\x1b[?25h\x1b[?1049l";

type RawTerminal = Terminal<CrosstermBackend<BufWriter<Stdout>>>;

/// The terminal that keys come from, and its modes as they were found.
struct Keyboard {
    device: OwnedFd,
    original: Termios,
}

static KEYBOARD: OnceLock<Keyboard> = OnceLock::new();
static IS_ACTIVE: AtomicBool = AtomicBool::new(false);

/// Whether standard output is a terminal that can be drawn on, with keys to be had.
pub fn is_available() -> bool {
    let size = termios::tcgetwinsize(io::stdout());
    std::env::var_os("TERM").is_some_and(|name| !name.is_empty() && name != "dumb")
        && size.is_ok_and(|size| size.ws_row > 0 && size.ws_col > 0)
        && Keyboard::open().is_ok()
}

impl Keyboard {
    /// Standard input may be the recording. crossterm makes the same choice.
    fn open() -> io::Result<Self> {
        let device = match io::stdin() {
            stdin if stdin.is_terminal() => stdin.as_fd().try_clone_to_owned()?,
            _ => File::open("/dev/tty")?.into(),
        };
        Ok(Self { original: termios::tcgetattr(&device)?, device })
    }

    /// With `signals`, Ctrl-C and Ctrl-Z act at once instead of waiting to be read as keys.
    fn make_raw(&self, signals: bool) -> io::Result<()> {
        let mut modes = self.original.clone();
        modes.make_raw();
        modes.local_modes.set(LocalModes::ISIG | LocalModes::NOFLSH, signals);
        Ok(termios::tcsetattr(&self.device, OptionalActions::Now, &modes)?)
    }

    fn enter(&self) -> io::Result<RawTerminal> {
        IS_ACTIVE.store(true, Ordering::SeqCst);
        self.make_raw(false)?;
        let mut out = BufWriter::with_capacity(64 << 10, io::stdout());
        out.write_all(ENTER)?;
        Terminal::new(CrosstermBackend::new(out))
    }
}

/// It takes no lock and allocates nothing, so a signal handler may call it.
fn restore() {
    if let Some(keyboard) = KEYBOARD.get().filter(|_| IS_ACTIVE.swap(false, Ordering::SeqCst)) {
        // A terminal that has hung up has nothing to restore.
        let _ = rustix::io::write(rustix::stdio::stdout(), LEAVE);
        let _ = termios::tcsetattr(&keyboard.device, OptionalActions::Now, &keyboard.original);
    }
}

impl Browser<'_> {
    /// Runs on the terminal until the user quits. Ask [`is_available`] first.
    pub fn run(mut self) -> io::Result<()> {
        Screen::open()?.show(&mut self, None)
    }
}

/// The terminal, for one browser after another. Dropping it restores the terminal.
pub struct Screen {
    keyboard: &'static Keyboard,
    terminal: RawTerminal,
}

impl Screen {
    /// Ask [`is_available`] first.
    pub fn open() -> io::Result<Self> {
        let opened = Keyboard::open()?;
        let keyboard = KEYBOARD.get_or_init(|| {
            signals::watch();
            let report_panic = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                restore();
                report_panic(panic);
            }));
            opened
        });
        Ok(Self { keyboard, terminal: keyboard.enter().inspect_err(|_| restore())? })
    }

    /// Runs `browser` until the user quits, or for `time`.
    pub fn show(&mut self, browser: &mut Browser, time: Option<Duration>) -> io::Result<()> {
        let deadline = time.map(|time| Instant::now() + time);
        while !browser.is_done() {
            if !IS_ACTIVE.load(Ordering::SeqCst) {
                // The process was stopped, and has been continued.
                self.terminal = self.keyboard.enter()?;
            }
            // A key that is held down must not leave the screen lagging behind it.
            if !event::poll(Duration::ZERO)? {
                self.terminal.draw(|frame| browser.draw(frame))?;
            }
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if left.map_or(Ok(true), event::poll)? {
                self.act(browser, &event::read()?)?;
            }
            if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                break;
            }
        }
        Ok(())
    }

    fn act(&self, browser: &mut Browser, event: &Event) -> io::Result<()> {
        match *event {
            Event::Key(key) if keys::is_control(key, 'z') => {
                Ok(kill_current_process_group(Signal::TSTP)?)
            }
            Event::Key(key) => {
                // On a large recording, some keys take seconds.
                self.keyboard.make_raw(true)?;
                browser.press(key);
                self.keyboard.make_raw(false)
            }
            _ => Ok(()),
        }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

#[expect(unsafe_code, reason = "system calls")]
mod signals {
    use std::sync::OnceLock;

    use libc::{SIGABRT, SIGBUS, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, c_int, sigaction};

    const WATCHED: [c_int; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGBUS, SIGTERM, SIGTSTP];

    /// What each of them did before.
    static PREVIOUS: OnceLock<[sigaction; WATCHED.len()]> = OnceLock::new();

    fn action(handler: libc::sighandler_t) -> sigaction {
        // SAFETY: all zeros is a valid `sigaction`, with an empty mask.
        let mut action: sigaction = unsafe { std::mem::zeroed() };
        (action.sa_sigaction, action.sa_flags) = (handler, libc::SA_NODEFER | libc::SA_RESTART);
        action
    }

    /// Returns the action that was in place.
    fn replace(signal: c_int, new: Option<&sigaction>) -> sigaction {
        let mut old = action(libc::SIG_DFL);
        // SAFETY: the pointers are valid or null, and a new action is either ours or one that the
        // process had before.
        unsafe { sigaction(signal, new.map_or(std::ptr::null(), std::ptr::from_ref), &mut old) };
        old
    }

    /// Restores the terminal before each signal does what it did before.
    pub(super) fn watch() {
        let is_ignored = |action: &sigaction| action.sa_sigaction == libc::SIG_IGN;
        let previous = PREVIOUS.get_or_init(|| {
            WATCHED.map(|signal| match replace(signal, None) {
                // crossterm reads a terminal that has hung up for ever, so that must end the process,
                // even under nohup or beside a recorder that catches the signal.
                _ if signal == SIGHUP => action(libc::SIG_DFL),
                previous => previous,
            })
        });
        for (signal, _) in
            WATCHED.iter().zip(previous).filter(|(_, previous)| !is_ignored(previous))
        {
            replace(*signal, Some(&action(handle as *const () as libc::sighandler_t)));
        }
    }

    extern "C" fn handle(signal: c_int) {
        super::restore();
        let index = WATCHED.iter().position(|watched| *watched == signal);
        let ours =
            replace(signal, PREVIOUS.get().zip(index).map(|(previous, index)| &previous[index]));
        // SAFETY: `raise` is async-signal-safe, and takes no pointer.
        unsafe { libc::raise(signal) };
        // The process was only stopped, and has been continued. A resize wakes the event loop.
        replace(signal, Some(&ours));
        // SAFETY: as above.
        unsafe { libc::raise(libc::SIGWINCH) };
    }
}
