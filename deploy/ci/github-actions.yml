# Copy to .github/workflows/plan.yml. It needs the secret TFRELAY_CACHE_SECRET (a long random
# string) and the variable TFRELAY_REPOSITORY (the OWNER/NAME that publishes tfrelay's releases).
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

      # A saved cache never changes, so each run saves a new one and restores the latest.
      - uses: actions/cache@v4
        with:
          path: ~/.cache/tfrelay
          key: tfrelay-${{ runner.os }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: tfrelay-${{ runner.os }}-

      - run: terraform init -input=false

      - name: Plan
        env:
          # Without it each runner makes a key of its own, and the restored cache never hits.
          TFRELAY_CACHE_SECRET: ${{ secrets.TFRELAY_CACHE_SECRET }}
        run: tfrelay --profile "$RUNNER_TEMP/profile" terraform plan -input=false

      - name: Report
        run: tfrelay report "$RUNNER_TEMP/profile" --format markdown >>"$GITHUB_STEP_SUMMARY"
