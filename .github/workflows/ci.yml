# Tests on each system, and attaches its binary to the release of a tag such as v0.2.0.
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
          # A binary needs the glibc that it was built with or a later one, so this is an older Ubuntu.
          - { os: ubuntu-22.04, name: linux-x86_64 }
          - { os: macos-latest, name: macos-aarch64 }
          - { os: windows-latest, name: windows-x86_64 }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      RUSTUP_TOOLCHAIN: "1.95" # rust-version in Cargo.toml
    steps:
      # The theme, the guide and the starters are embedded as they are checked out.
      - run: git config --global core.autocrlf false && git config --global core.longpaths true
      - uses: actions/checkout@v7
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo test --locked

      - name: Build the binary, and the demo site with it
        if: github.ref_type == 'tag'
        run: cargo run --locked --profile dist -- build --out "$RUNNER_TEMP/site"

      - name: Pack the binary
        if: github.ref_type == 'tag'
        env:
          NAME: perfsite-${{ github.ref_name }}-${{ matrix.name }}
        run: |
          mkdir dist
          cd target/dist
          if [ "$RUNNER_OS" = Windows ]; then
            7z a "../../dist/$NAME.zip" perfsite.exe
          else
            tar -czf "../../dist/$NAME.tar.gz" perfsite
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
      - name: Attach the binaries
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          TAG: ${{ github.ref_name }}
        run: |
          sha256sum perfsite-* > SHA256SUMS
          gh release view "$TAG" > /dev/null || gh release create "$TAG" --draft --verify-tag --notes "See CHANGELOG.md."
          gh release upload "$TAG" perfsite-* SHA256SUMS --clobber
