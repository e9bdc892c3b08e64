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
        include:
          # The oldest runners, so that the binaries need no recent glibc.
          - {runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu}
          - {runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu}
          - {runner: macos-15, target: aarch64-apple-darwin}
          - {runner: macos-15-intel, target: x86_64-apple-darwin}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4

      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_version: 1.15.5
          terraform_wrapper: false

      - name: Build
        run: |
          rustup toolchain install 1.95.0 --profile minimal --target "$TARGET"
          cargo +1.95.0 build --release --locked --package tfrelay --target "$TARGET"
          mkdir dist
          cp "target/$TARGET/release/tfrelay" LICENSE README.md dist

      - name: Check the version, and that a plan is relayed
        run: |
          PATH=$PWD/dist:$PATH
          test "$(tfrelay --version)" = "tfrelay ${GITHUB_REF_NAME#v}"
          cd "$(mktemp -d)"
          echo 'resource "null_resource" "this" {}' >main.tf
          terraform init -input=false
          tfrelay terraform plan -input=false
          tfrelay report --format json | jq --exit-status '.rpcs | length > 0'

      - run: tar -czf "tfrelay-$TARGET.tar.gz" -C dist tfrelay LICENSE README.md

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: tfrelay-*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true

      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum tfrelay-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" \
            --draft --verify-tag --generate-notes tfrelay-*.tar.gz SHA256SUMS
