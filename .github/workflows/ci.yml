# This file has been linted, but no CI service has run it.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # The guest's sources and the microVM's image come from Debian, and tests make user namespaces.
    container:
      image: rust:1.95-bookworm
      options: --privileged
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: apt-get update && apt-get install --yes python3-pip python3-venv
      - run: rustup component add clippy rustfmt && rustup target add aarch64-apple-darwin
      - run: .ci/run
