name: checks

on:
  push:
    branches: [main] # Other branches are checked by their pull requests.
  pull_request:

permissions:
  contents: read

concurrency:
  group: checks-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  checks:
    runs-on: ubuntu-latest # It has Chromium and npm.
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        part: ["", long]
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # The script builds the last release from its commit.
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      # With micromamba, the script installs actionlint and any database server that is missing.
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - run: .ci/run ${{ matrix.part }}

  macos:
    runs-on: macos-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install --editable '.[test]' --config-settings editable_mode=strict
      - run: .ci/core tests/model tests/history
      - run: sessionspec check --seed 0 --examples 100
