name: check

on: [push, pull_request]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile default && rustup default 1.95
      # Ubuntu forbids perf events to ordinary users; 2 is the kernel's own default.
      - run: sudo sysctl kernel.perf_event_paranoid=2
      # With CI set, a test fails where its peer (perf, Chromium, QEMU) is missing. Here it skips.
      - run: env --unset=CI cargo xtask check

  deny:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          command: check bans licenses sources
