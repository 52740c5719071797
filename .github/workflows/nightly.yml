name: Nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # The published KServe on the published node images, which the project's own tests cannot pull.
  kserve:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        provider: [kind, k3s]
    steps:
      - uses: actions/checkout@v4
      - uses: ./
        with:
          input: suites/kserve/suite.yaml
          args: --cluster ${{ matrix.provider }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report-${{ matrix.provider }}
          path: shakedown-report
