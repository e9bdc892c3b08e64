#!/bin/sh
# Plans through tfrelay, and reports on the run against the main branch's, even if the plan fails.
#
#   plan.sh terraform|tofu|terragrunt [ARGUMENTS OF PLAN]...
#
#   PLAN_REPORTS           gets summary.md, report.html and profiles/; default .tfrelay/reports
#   PLAN_BASELINE          holds the main branch's profiles; default .tfrelay/baseline
#   PLAN_SAVE_BASELINE     true on the main branch: a plan that succeeds becomes the baseline
#   TFRELAY_NO_FAST_INIT   true leaves every provider to core's own init
#   TFRELAY_MAX_SLOWDOWN   such as 25%,10s: exit with 3 if the plan got slower by more than both
set -eu

tool=${1:?name terraform, tofu or terragrunt}
shift
reports=${PLAN_REPORTS:-.tfrelay/reports}
baseline=${PLAN_BASELINE:-.tfrelay/baseline}
saves_baseline=${PLAN_SAVE_BASELINE:-}
# These differ between the main branch and a pull request, and --trust-cache keys by every variable.
unset PLAN_REPORTS PLAN_BASELINE PLAN_SAVE_BASELINE
rm -rf "$reports/profiles"
mkdir -p "$reports/profiles"
profiles=$(cd "$reports/profiles" && pwd)

plan() (
  export TFRELAY_PROFILE="$profiles/" TFRELAY_FAST_INIT="${TFRELAY_FAST_INIT-true}"
  if [ "$tool" = terragrunt ]; then
    tfrelay terragrunt run --all --non-interactive -- plan "$@"
  else
    tfrelay "$tool" init -input=false && tfrelay "$tool" plan -input=false "$@"
  fi
)

# A report that can't be made never fails the job, but a regression does.
report() {
  code=0
  tfrelay report "$profiles" --against "$baseline" --format "$1" || code=$?
  case $code in
    0) ;;
    3) regression=3 ;;
    *) TFRELAY_MAX_SLOWDOWN='' tfrelay report "$profiles" --format "$1" ||
      echo "No run was recorded; see the job's log." ;;
  esac
}

status=0
plan "$@" || status=$?
# With -detailed-exitcode, 2 means that there are changes.
case $status in 0 | 2) failed=false ;; *) failed=true ;; esac

regression=0
{
  if $failed; then printf '**The plan failed with exit code %s.**\n\n' "$status"; fi
  report markdown
} >"$reports/summary.md"
report html >"$reports/report.html" 2>/dev/null
if [ -n "${GITHUB_STEP_SUMMARY:-}" ]; then cat "$reports/summary.md" >>"$GITHUB_STEP_SUMMARY"; fi

if $failed; then exit "$status"; fi
if [ "$saves_baseline" = true ]; then
  # What has been merged is the new measure, however slow.
  mkdir -p "$baseline"
  rm -f "$baseline"/*.jsonl
  cp "$profiles"/*.jsonl "$baseline"
elif [ "$regression" != 0 ]; then
  exit "$regression"
fi
exit "$status"
