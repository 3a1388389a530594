name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        node: [20, 24]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: ${{ matrix.node }}
      - name: Install the programs that the tests use
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install -y fish jq libarchive-tools lsof sqlite3 tmux zip zsh zstd
          # Ubuntu's rclone has no S3 server for the tests to use.
          conda create -q -y -p "$RUNNER_TEMP/rclone" --override-channels -c conda-forge rclone
          echo "$RUNNER_TEMP/rclone/bin" >> "$GITHUB_PATH"
      - name: Install the programs that the tests use
        if: runner.os == 'macOS'
        run: brew install fish jq rclone tmux zstd
      - run: npm ci --ignore-scripts
      - run: npm test
      - run: npm run demo

  package:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          # The upgrade tests pack the earlier releases.
          fetch-depth: 0
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: sudo apt-get update && sudo apt-get install -y zsh
      - run: npm ci --ignore-scripts
      - run: npm run lint
      - run: npm run typecheck
      - run: npm run test:package
      - run: npm pack
      - uses: actions/upload-artifact@v4
        with:
          name: tarball
          path: cr-scratchpad-*.tgz
          if-no-files-found: error
