# The checks are in .ci/run and .ci/full. This only says when they run, and groups stages that share a build.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  run:
    name: .ci/run ${{ matrix.stages }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        stages: [lint docs, test interop]
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/tools
        with:
          cache-key: ${{ matrix.stages }}
      - run: .ci/run ${{ matrix.stages }}

  full:
    name: .ci/full ${{ matrix.stages }}
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        stages: [datafusion benches, python install, capi, demo, optimised, audit]
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/tools
        with:
          cache-key: ${{ matrix.stages }}
      - run: .ci/full ${{ matrix.stages }}
