name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    # Some tests change user, mount file systems and make namespaces, and Chromium comes from Debian.
    container:
      image: rust:1.95-bookworm
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
      # scripts/tools installs the cores, providers and servers with it.
      - uses: mamba-org/setup-micromamba@v2
      - run: apt-get update && apt-get install --yes --no-install-recommends python3-venv
      - run: rustup component add clippy rustfmt
      - run: .ci/run

  # The tests read /proc, so this only builds tfrelay and compares one plan with a direct one.
  macos:
    runs-on: macos-15
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_version: 1.15.5
          terraform_wrapper: false
      - run: rustup default 1.95.0 && cargo install --locked --debug --path proxy
      - name: Check that a plan is relayed, and equals a direct one
        shell: bash
        run: |
          cd "$(mktemp -d)"
          echo 'resource "null_resource" "this" {}' >main.tf
          terraform init -input=false
          terraform plan -input=false >direct.txt
          tfrelay terraform plan -input=false | diff direct.txt -
          tfrelay report --format json | jq --exit-status '.rpcs | length > 0'
