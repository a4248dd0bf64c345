# shellcheck shell=bash disable=SC2034  # the scripts that source this use the variables
# The start of each check on Fashion-MNIST. They all take: PROGRAM [DEVICES [FOLDER]]
# DEVICES is cpu by default. FOLDER is $SPILLWAY_FASHION_MNIST, or else where Debian puts the data.
# The status is 77 if the folder is missing.
set -euo pipefail

program=${1:?usage: ${0##*/} PROGRAM [DEVICES [FOLDER]]}
export SPILLWAY_DEVICES=${2:-cpu}
data=${3:-${SPILLWAY_FASHION_MNIST:-/usr/share/datasets/fashion-mnist}}

if [[ ! -d $data ]]; then
  echo "SKIPPED: $data is missing; install dataset-fashion-mnist"
  exit 77
fi

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# results_in OUTPUT prints the lines that must not depend on where the program ran.
results_in() {
  grep -qxE 'weights hash: [0-9a-f]{16}' <<<"$1" || fail "no hash in: $1"
  grep -vE '^(devices|time|memory|ranks):' <<<"$1"
}
