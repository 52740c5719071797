name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # The tests start containers and read the corpus of published releases, so they need a Debian 12 runner that has
  # root, cargo and micromamba, and the corpus in the folder that the variable SHAKEDOWN_CORPUS names. Until that is
  # set, the job is skipped, and does not wait for such a runner.
  check:
    runs-on: [self-hosted, linux]
    if: vars.SHAKEDOWN_CORPUS && (github.event_name == 'push' || github.event.pull_request.head.repo.full_name == github.repository)
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
        env:
          SHAKEDOWN_CORPUS: ${{ vars.SHAKEDOWN_CORPUS }}

  compile:
    strategy:
      matrix:
        runner: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: cargo check --locked
