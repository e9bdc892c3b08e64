#!/bin/sh
# Installs tfrelay from a release, after checking the archive against the release's checksums.
#
#   TFRELAY_DOWNLOAD_URL   where the release's files are; a release's own copy of this script knows
#   TFRELAY_INSTALL_DIR    default ~/.local/bin
set -eu

published=
fail() { echo "install.sh: $1" >&2; exit 1; }

# All in a function, so that a download that is cut short runs nothing.
main() {
  url=${TFRELAY_DOWNLOAD_URL:-$published}
  place=${TFRELAY_INSTALL_DIR:-$HOME/.local/bin}
  [ -n "$url" ] || fail "set TFRELAY_DOWNLOAD_URL to the address of a release's files"
  case $(uname -s) in
    Linux) system=unknown-linux-gnu ;;
    Darwin) system=apple-darwin ;;
    *) fail "there is no build for $(uname -s)" ;;
  esac
  archive=tfrelay-$(uname -m | sed s/arm64/aarch64/)-$system.tar.gz

  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  for name in SHA256SUMS "$archive"; do
    curl --fail --silent --show-error --location --output "$scratch/$name" "${url%/}/$name" ||
      fail "can't download $name"
  done
  expected=$(awk -v name="$archive" '$2 == name { print $1 }' "$scratch/SHA256SUMS")
  actual=$({ sha256sum 2>/dev/null || shasum -a 256; } <"$scratch/$archive")
  [ "${actual%% *}" = "$expected" ] || fail "$archive doesn't match its checksum, so nothing was installed"

  tar -xzf "$scratch/$archive" -C "$scratch" tfrelay
  version=$("$scratch/tfrelay" --version)
  mkdir -p "$place"
  # By renaming, since the old one may be running.
  cp "$scratch/tfrelay" "$place/.tfrelay.$$"
  mv -f "$place/.tfrelay.$$" "$place/tfrelay"
  echo "Installed $version in $place."
  case :$PATH: in *:"$place":*) ;; *) echo "Add that directory to PATH." ;; esac
  echo "Try \`tfrelay terraform plan\`. To make the plain command use it, run \`tfrelay setup\`."
}

main
