# Written by `sessionspec init`. Each night it searches for violations, and proposes their seeds in
# a pull request. Its `sessionspec nightly` commands run locally too.
name: sessionspec nightly

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:
    inputs:
      time:
        description: How long each search runs, at most 5h20m
        default: 300m

permissions:
  contents: read

concurrency: sessionspec-nightly

env:
  # Where pip gets sessionspec, which is on no package index: git+https://HOST/PATH@COMMIT.
  SESSIONSPEC_SOURCE: "."

jobs:
  fuzz:
    name: ${{ matrix.name }}
    runs-on: ubuntu-latest
    timeout-minutes: 350 # GitHub ends a job at 360.
    strategy:
      fail-fast: false
      matrix:
        include:
          # Each job draws its own random seed. For more searches or targets, add entries.
          - name: search-1
            target: "store"
            extra: ""
            seeds: "tests/regressions"
            known: "tests/known"
          - name: search-2
            target: "store"
            extra: ""
            seeds: "tests/regressions"
            known: "tests/known"
          - name: search-3
            target: "store"
            extra: ""
            seeds: "tests/regressions"
            known: "tests/known"
          - name: adk-sqlite
            target: "adk-sqlite"
            extra: "adk-sqlite"
            seeds: "docs/findings/adk-sqlite"
            known: "docs/findings/adk-sqlite"
          - name: hermes
            target: "hermes"
            extra: "hermes"
            seeds: "docs/findings/hermes"
            known: "docs/findings/hermes"
          - name: openai-agents-advanced
            target: "openai-agents-advanced"
            extra: "openai-agents-advanced"
            seeds: "docs/findings/openai-agents-advanced"
            known: "docs/findings/openai-agents-advanced"
          # A planted fault. If it is not found and reported, the night fails.
          - name: canary
            target: "mutant:reuse-newest-id"
            seeds: "tests/regressions"
            time: 2m
            canary: true
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Install sessionspec
        run: pip install "${SESSIONSPEC_SOURCE}${EXTRA:+[$EXTRA]}"
        env:
          EXTRA: ${{ matrix.extra }}
      # Here, install and start whatever else the store needs.
      - name: Search
        run: >-
          sessionspec nightly fuzz "$JOB_NAME" --target "$JOB_TARGET" --time "$JOB_TIME"
          --seeds "$JOB_SEEDS" ${JOB_KNOWN:+--known "$JOB_KNOWN"} ${JOB_CANARY:+--canary}
        timeout-minutes: 335 # Leaves time to upload what a stuck search has saved.
        env:
          JOB_NAME: ${{ matrix.name }}
          JOB_TARGET: ${{ matrix.target }}
          JOB_TIME: ${{ matrix.time || inputs.time || '300m' }}
          JOB_SEEDS: ${{ matrix.seeds }}
          JOB_KNOWN: ${{ matrix.known }}
          JOB_CANARY: ${{ matrix.canary }}
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: nightly-${{ matrix.name }}
          path: build/nightly
          if-no-files-found: error
          overwrite: true

  # Only this job can write to the repository. It loads no adapter.
  publish:
    needs: fuzz
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Install sessionspec
        run: pip install "${SESSIONSPEC_SOURCE}"
      - uses: actions/download-artifact@v8
        with:
          pattern: nightly-*
          path: build/nightly
          merge-multiple: true
      - name: Publish
        run: sessionspec nightly publish --base "$GITHUB_REF_NAME"
        env:
          GH_TOKEN: ${{ github.token }}
