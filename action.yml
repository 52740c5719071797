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
        sum=$(find Cargo.toml Cargo.lock src -type f -exec shasum -a 256 {} + | sort | shasum -a 256 | cut -c-16)
        echo "key=shakedown-${ImageOS:-$RUNNER_OS}-$RUNNER_ARCH-$sum" >>"$GITHUB_OUTPUT"
        echo "SHAKEDOWN_CACHE_DIR=$HOME/.cache/shakedown" >>"$GITHUB_ENV"
    # Used by a release's tag, the action takes that release's binary. Otherwise it builds one.
    - id: release
      shell: bash
      env:
        REPOSITORY: ${{ github.action_repository }}
        REF: ${{ github.action_ref }}
      run: |
        status=4 files=$GITHUB_SERVER_URL/$REPOSITORY/releases/download/$REF
        if [ -n "$REF" ]; then
          status=0
          "$GITHUB_ACTION_PATH/scripts/download-release" "$files" "$SHAKEDOWN_CACHE_DIR/installed/bin" || status=$?
        fi
        if [ "$status" = 4 ]; then echo missing=true >>"$GITHUB_OUTPUT"; else exit "$status"; fi
    # actions/cache saves only when the job succeeds, and a finding fails it.
    - id: binary
      if: steps.release.outputs.missing
      uses: actions/cache/restore@v4
      with:
        path: ~/.cache/shakedown/installed
        key: ${{ steps.version.outputs.key }}
    - if: steps.release.outputs.missing && steps.binary.outputs.cache-hit != 'true'
      shell: bash
      run: cargo install --force --locked --path "$GITHUB_ACTION_PATH" --root "$SHAKEDOWN_CACHE_DIR/installed"
    - if: steps.release.outputs.missing && steps.binary.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ~/.cache/shakedown/installed
        key: ${{ steps.version.outputs.key }}
    - id: programs
      uses: actions/cache/restore@v4
      with:
        path: ~/.cache/shakedown/programs
        key: ${{ steps.version.outputs.key }}-programs-${{ github.job }}-${{ strategy.job-index }}
    - shell: bash
      env:
        INPUTS: ${{ inputs.input }}
        ARGS: ${{ inputs.args }}
        REPORT_DIR: ${{ inputs.report-dir }}
      run: |
        installed=$SHAKEDOWN_CACHE_DIR/installed
        echo "$installed/bin" >>"$GITHUB_PATH"
        inputs=()
        while read -r line; do [ -z "$line" ] || inputs+=("$line"); done <<<"$INPUTS"
        read -rd '' -a args <<<"$ARGS" || true
        "$installed/bin/shakedown" run "${inputs[@]}" "${args[@]}" --report-dir "$REPORT_DIR"
    - if: always() && steps.programs.outcome == 'success' && steps.programs.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ~/.cache/shakedown/programs
        key: ${{ steps.programs.outputs.cache-primary-key }}
