//! What a change should pass before it is sent. It needs neither root nor anything outside the checkout.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::toolchains::workspace;

pub(crate) fn run() -> Result<()> {
    let shell = Shell::new()?;
    shell.change_dir(workspace());
    cmd!(shell, "cargo fmt --all --check").run()?;
    cmd!(shell, "cargo clippy --locked --workspace --all-targets -- --deny warnings").run()?;
    Ok(cmd!(shell, "cargo test --locked --workspace").run()?)
}
