//! The palette, by meaning. The browser and the page have their own look for each entry.

use anstyle::AnsiColor;
pub use anstyle::Style;

/// Ordinary text.
pub const PLAIN: Style = Style::new();
/// A heading or a finding.
pub const HEADING: Style = Style::new().bold();
/// A remark.
pub const DIM: Style = Style::new().dimmed();
/// A function, a variable or a command.
pub const NAME: Style = AnsiColor::Cyan.on_default();
/// Good news.
pub const GOOD: Style = AnsiColor::Green.on_default();
/// A cost.
pub const BAD: Style = AnsiColor::Red.on_default();
/// A label for something that may need attention.
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
/// A label for something that is wrong.
pub const ERROR: Style = AnsiColor::Red.on_default().bold();
