name: Tools
description: What the scripts in .ci start from, and their cache. They install the rest.

inputs:
  cache-key:
    description: Sets the job's cache apart from those of other jobs
    required: true

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: "3.12"
    - uses: actions/setup-java@v5
      with:
        distribution: temurin
        java-version: "17"
    - uses: mamba-org/setup-micromamba@v2
      with:
        init-shell: none
    - run: rustup toolchain install
      shell: bash
    - uses: actions/cache@v4
      with:
        path: |
          ~/.cache/pagehop/target
          ~/.cargo/registry/cache
          ~/.m2/repository
        key: ${{ inputs.cache-key }}-${{ hashFiles('**/Cargo.lock', 'Cargo.toml', '**/pom.xml') }}
        restore-keys: ${{ inputs.cache-key }}-
