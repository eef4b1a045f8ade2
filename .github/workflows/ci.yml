# Tests on each system, and attaches its wheel and its archive to the release of a tag such as v0.2.0.
# The tests that need compilers, profilers or browsers are in .ci/run.
name: ci

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, name: linux-x86_64 }
          - { os: ubuntu-24.04-arm, name: linux-aarch64 }
          - { os: macos-latest, name: macos-aarch64 }
          - { os: windows-latest, name: windows-x86_64 }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    env:
      RUSTUP_TOOLCHAIN: "1.95" # rust-version in Cargo.toml
    steps:
      # The theme, the guide and the starters are embedded as they are checked out.
      - run: git config --global core.autocrlf false && git config --global core.longpaths true
      - uses: actions/checkout@v7
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo test --locked

      - uses: astral-sh/setup-uv@v7
        if: github.ref_type == 'tag'

      # Only Linux's binary is trained, since that is where the gain was measured.
      - name: Build the wheel and the archive
        if: github.ref_type == 'tag'
        run: |
          uv tool install maturin
          if [ "$RUNNER_OS" = Linux ]; then
            rustup component add llvm-tools
            packaging/build dist --pgo --interpreter python3
          else
            packaging/build dist
          fi

      - uses: actions/upload-artifact@v7
        if: github.ref_type == 'tag'
        with:
          name: ${{ matrix.name }}
          path: dist/
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true

      # A published release may be immutable, so a new one is a draft.
      - name: Attach the packages
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          TAG: ${{ github.ref_name }}
        run: |
          sha256sum perfsite-* > SHA256SUMS
          gh release view "$TAG" > /dev/null || gh release create "$TAG" --draft --verify-tag --notes "See CHANGELOG.md."
          gh release upload "$TAG" perfsite-* SHA256SUMS --clobber
