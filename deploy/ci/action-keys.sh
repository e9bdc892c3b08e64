#!/usr/bin/env bash
# The GitHub Action's keys for actions/cache, which matches by prefix and refuses commas and long keys.
# So each part is a digest of one length, and no directory's key is the start of another's.
set -euo pipefail

digest() {
  printf '%s\0' "$@" | if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -c1-32
}

here=$(pwd -P)
checkout=$(cd "$GITHUB_WORKSPACE" && pwd -P)
scope=tfrelay-$RUNNER_OS-$RUNNER_ARCH-$(digest "${here#"$checkout"}" "$PLAN_TOOL" "${TF_WORKSPACE:-}" "$PLAN_SCOPE")-
# These are preferred but not required: a pull request often has other ones than the main branch.
plan=$scope$(digest "$GITHUB_JOB" "$PLAN_ARGUMENTS")-
printf '%s\n' "key=$plan$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT" "same-plan=$plan" "same-scope=$scope" >>"$GITHUB_OUTPUT"

# An earlier use of the action in this job has left another plan's.
rm -rf "$PLAN_BASELINE"
