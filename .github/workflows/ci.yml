name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # The tests start containers and read the corpus of published releases, so they need a Debian 12 runner that has
  # root, cargo and micromamba, and the corpus in the folder that the variable SHAKEDOWN_CORPUS names.
  check:
    runs-on: [self-hosted, linux]
    if: github.event_name == 'push' || github.event.pull_request.head.repo.full_name == github.repository
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
        env:
          SHAKEDOWN_CORPUS: ${{ vars.SHAKEDOWN_CORPUS }}

  macos:
    runs-on: macos-latest
    steps:
      - uses: actions/checkout@v4
      - run: cargo check --locked
