#!/bin/sh
# The GitHub Action's first step: installs the release VERSION of REPOSITORY for the steps after it.
# TFRELAY_DOWNLOAD_URL names another place to get it from.
set -eu

export TFRELAY_INSTALL_DIR="$RUNNER_TEMP/tfrelay"
if [ -z "${TFRELAY_DOWNLOAD_URL:-}" ]; then
  # Unlike a plain download, this works for a private repository too.
  gh release download "$VERSION" --repo "$REPOSITORY" --dir "$RUNNER_TEMP/tfrelay-release" --clobber
  export TFRELAY_DOWNLOAD_URL="file://$RUNNER_TEMP/tfrelay-release"
fi
sh "$(dirname "$0")/../install.sh"
echo "$TFRELAY_INSTALL_DIR" >>"$GITHUB_PATH"
