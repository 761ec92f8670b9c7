# This file has been linted, but no CI service has run it. docs/releasing.md has the last step.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: apt-get update && apt-get install --yes python3-pip python3-venv qemu-user libc6-arm64-cross
      - run: rustup target add aarch64-unknown-linux-gnu
      - run: scripts/build-guest analysis && scripts/build-guest science
      - run: scripts/release x86_64 aarch64
      - run: scripts/test-release
      - run: scripts/test-aarch64
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/
