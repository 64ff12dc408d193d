# The logic is in .ci/nightly, which runs locally too. See docs/nightly.md.
name: nightly

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:
    inputs:
      time:
        description: How long each search runs, at most 5h20m
        default: 5h

permissions:
  contents: read

concurrency: nightly

jobs:
  fuzz:
    name: ${{ matrix.name }}
    runs-on: ubuntu-latest
    timeout-minutes: 350 # GitHub ends a job at 360.
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: store-1, target: store }
          - { name: store-2, target: store }
          - { name: store-3, target: store }
          - { name: canary, target: "mutant:reuse-newest-id", time: 2m, canary: true }
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install .
      # A cache cannot be overwritten, so each night saves its own and restores the latest.
      - uses: actions/cache/restore@v5
        with:
          path: .hypothesis
          key: hypothesis-${{ matrix.name }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: hypothesis-${{ matrix.name }}-
      - run: .ci/nightly fuzz "$NAME" --target "$TARGET" --time "$TIME" ${CANARY:+--canary}
        timeout-minutes: 335 # Leaves time to upload what a stuck search has saved.
        env:
          NAME: ${{ matrix.name }}
          TARGET: ${{ matrix.target }}
          TIME: ${{ matrix.time || inputs.time || '5h' }}
          CANARY: ${{ matrix.canary }}
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: nightly-${{ matrix.name }}
          path: build/nightly
          if-no-files-found: error
          overwrite: true
      - uses: actions/cache/save@v5
        if: always()
        with:
          path: .hypothesis
          key: hypothesis-${{ matrix.name }}-${{ github.run_id }}-${{ github.run_attempt }}

  publish:
    needs: fuzz
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install .
      - uses: actions/download-artifact@v7
        with:
          pattern: nightly-*
          path: build/nightly
          merge-multiple: true
      - run: .ci/nightly publish --base "$GITHUB_REF_NAME"
        env:
          GH_TOKEN: ${{ github.token }}
