name: Nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # The published images on the published node images, which the project's own tests cannot pull.
  pulled:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        suite: [kserve, kserve-charts, kserve-serverless, kserve-kubeflow, knative, metrics-server]
        provider: [kind]
        include: [{suite: kserve, provider: k3s}]
    steps:
      - uses: actions/checkout@v4
      - uses: ./
        with:
          input: suites/${{ matrix.suite }}/suite.yaml
          args: --cluster ${{ matrix.provider }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report-${{ matrix.suite }}-${{ matrix.provider }}
          path: shakedown-report

  # The same suites and the reproductions, with controllers built from source. It needs the runner of ci.yml.
  built:
    runs-on: [self-hosted, linux]
    if: vars.SHAKEDOWN_CORPUS
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - run: scripts/published
        env:
          SHAKEDOWN_CORPUS: ${{ vars.SHAKEDOWN_CORPUS }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report-built
          path: shakedown-report
