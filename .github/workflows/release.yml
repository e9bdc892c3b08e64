# Pushing a tag vX.Y.Z builds the binaries and drafts a release with them.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4

      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_version: 1.15.5
          terraform_wrapper: false

      - name: Build
        run: |
          rustup default 1.95.0
          scripts/release archive dist

      - name: Check the version, and that a plan is relayed
        run: |
          tar -xzf dist/*.tar.gz -C "$RUNNER_TEMP" tfrelay
          PATH=$RUNNER_TEMP:$PATH
          test "$(tfrelay --version)" = "tfrelay ${GITHUB_REF_NAME#v}"
          cd "$(mktemp -d)"
          echo 'resource "null_resource" "this" {}' >main.tf
          terraform init -input=false
          tfrelay terraform plan -input=false
          tfrelay report --format json | jq --exit-status '.rpcs | length > 0'

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4

      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
          path: dist

      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          scripts/release index dist "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" \
            --draft --verify-tag --generate-notes dist/*
