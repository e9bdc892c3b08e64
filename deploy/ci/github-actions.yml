# Copy to .github/workflows/plan.yml, and put the repository that publishes tfrelay in place of
# OWNER/tfrelay. It needs the secret TFRELAY_CACHE_SECRET, a long random string.
#
# Optional: the secret TFRELAY_REMOTE_CACHE, and the variable TFRELAY_MAX_SLOWDOWN (such as 25%,10s),
# which fails a pull request whose plan got slower.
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

      - uses: OWNER/tfrelay@v0.1.0
        with:
          cache-secret: ${{ secrets.TFRELAY_CACHE_SECRET }}
          # If that repository is private, add a token that may read it: this job's own can't.
          # token: ${{ secrets.TFRELAY_RELEASE_TOKEN }}
        env:
          TFRELAY_REMOTE_CACHE: ${{ secrets.TFRELAY_REMOTE_CACHE }}
          TFRELAY_REMOTE_CACHE_READ_ONLY: ${{ github.event_name == 'pull_request' }}
          TFRELAY_MAX_SLOWDOWN: ${{ vars.TFRELAY_MAX_SLOWDOWN }}

      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: tfrelay-report
          path: .tfrelay/reports
          include-hidden-files: true
