name: kind

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  live:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@1.95
      - uses: Swatinem/rust-cache@v2
      - uses: helm/kind-action@v1
        with:
          # Its default node image has Kubernetes 1.34.
          version: v0.30.0
          install_only: true
      - run: cargo build --locked --package podsim-cli
      - run: .ci/kind target/debug/podsim
