# Copy to .github/workflows/plan.yml, and plan.sh to ci/plan.sh. It needs the secret
# TFRELAY_CACHE_SECRET (a long random string) and the variable TFRELAY_REPOSITORY (the OWNER/NAME
# that publishes tfrelay's releases).
#
# Optional: the secret TFRELAY_REMOTE_CACHE (redis://... or s3://...), and the variable
# TFRELAY_MAX_SLOWDOWN (such as 25%,10s), which fails a pull request whose plan got slower.
name: Plan

on:
  pull_request:
  # Pull requests can restore the caches of the default branch, but not each other's.
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  plan:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4

      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_version: 1.15.5
          terraform_wrapper: false

      - name: Install tfrelay
        env:
          GH_TOKEN: ${{ github.token }}
          REPOSITORY: ${{ vars.TFRELAY_REPOSITORY }}
        run: |
          mkdir "$RUNNER_TEMP/tfrelay"
          gh release download v0.1.0 --repo "$REPOSITORY" --output - \
            --pattern 'tfrelay-x86_64-unknown-linux-gnu.tar.gz' | tar -xz -C "$RUNNER_TEMP/tfrelay"
          echo "$RUNNER_TEMP/tfrelay" >>"$GITHUB_PATH"

      # A saved cache never changes, so each run of main saves a new one, and all restore the latest.
      - uses: actions/cache/restore@v4
        with:
          path: |
            ~/.cache/tfrelay
            .tfrelay/baseline
          key: tfrelay-${{ runner.os }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: tfrelay-${{ runner.os }}-

      - name: Plan and report
        env:
          # Without it each runner makes a key of its own, and the restored cache never hits.
          TFRELAY_CACHE_SECRET: ${{ secrets.TFRELAY_CACHE_SECRET }}
          TFRELAY_REMOTE_CACHE: ${{ secrets.TFRELAY_REMOTE_CACHE }}
          TFRELAY_REMOTE_CACHE_READ_ONLY: ${{ github.event_name == 'pull_request' }}
          TFRELAY_MAX_SLOWDOWN: ${{ vars.TFRELAY_MAX_SLOWDOWN }}
          PLAN_SAVE_BASELINE: ${{ github.event_name == 'push' }}
        run: ci/plan.sh terraform

      - if: github.event_name == 'push'
        uses: actions/cache/save@v4
        with:
          path: |
            ~/.cache/tfrelay
            .tfrelay/baseline
          key: tfrelay-${{ runner.os }}-${{ github.run_id }}-${{ github.run_attempt }}

      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: tfrelay-report
          path: .tfrelay/reports
          include-hidden-files: true
