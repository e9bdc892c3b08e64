#!/usr/bin/env bash
# The GitHub Action's plan: gives plan.sh PLAN_TOOL, and each line of PLAN_ARGUMENTS as one argument.
set -eu

set -- "$PLAN_TOOL"
while IFS= read -r line; do
  if [[ $line ]]; then set -- "$@" "$line"; fi
done <<<"${PLAN_ARGUMENTS//$'\r'/}"
unset PLAN_TOOL PLAN_ARGUMENTS
exec "$(dirname "$0")/plan.sh" "$@"
