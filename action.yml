name: shakedown
description: Installs a Kubernetes stack twice on a real cluster, and says what broke and where.
inputs:
  input:
    description: The suites or manifests, one a line.
    required: true
  args:
    description: More flags for `shakedown run`, parted by spaces.
    default: ""
  report-dir:
    description: Where the reports go.
    default: shakedown-report
runs:
  using: composite
  steps:
    - id: version
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        echo "sum=$(find Cargo.lock src -type f -exec sha256sum {} + | sort | sha256sum | cut -c-16)" >>"$GITHUB_OUTPUT"
    - uses: actions/cache@v4
      with:
        path: ~/.cache/shakedown/installed
        key: shakedown-${{ runner.os }}-${{ runner.arch }}-${{ steps.version.outputs.sum }}
    - shell: bash
      env:
        INPUTS: ${{ inputs.input }}
        ARGS: ${{ inputs.args }}
        REPORT_DIR: ${{ inputs.report-dir }}
      run: |
        installed=$HOME/.cache/shakedown/installed
        [ -x "$installed/bin/shakedown" ] || cargo install --locked --path "$GITHUB_ACTION_PATH" --root "$installed"
        echo "$installed/bin" >>"$GITHUB_PATH"
        mapfile -t inputs < <(grep . <<<"$INPUTS")
        read -ra args <<<"$ARGS"
        "$installed/bin/shakedown" run "${inputs[@]}" "${args[@]}" --report-dir "$REPORT_DIR"
