#!/usr/bin/env bash
# Runs kmeans, pca, bootstrap, nmf and custom_kernel, which check their own results, and expects the
# same output for split 1 and 4. DEVICES is a value of SPILLWAY_DEVICES, such as cpu or cuda.
# DATA_DIR is the folder that SPILLWAY_DATA_DIR names; the status is 77 if it is missing.
set -euo pipefail

if (($# != 3)); then
  echo "usage: ${0##*/} BIN_DIR DEVICES DATA_DIR" >&2
  exit 2
fi
bin=$1
export SPILLWAY_DEVICES=$2
data=$3

if [[ ! -d $data ]]; then
  echo "SKIPPED: there is no folder of data sets at '$data'"
  exit 77
fi

failed=()

# check BLOCK_SIZE EXAMPLE ARGUMENT... The size must cut the input into blocks for four devices.
check() {
  local -x SPILLWAY_BLOCK_SIZE=$1
  local example=$2 one four
  shift 2
  echo "== $example"
  if one=$(SPILLWAY_SPLIT=1 "$bin/$example" "$@") && four=$(SPILLWAY_SPLIT=4 "$bin/$example" "$@") &&
    [[ -n $one ]] && diff <(echo "$one") <(echo "$four"); then
    echo "$one"
  else
    failed+=("$example")
  fi
}

check 16K kmeans "$data/csv/breast_cancer.csv" 4
check 128K pca "$data/csv/digits.csv"
check 8K bootstrap "$data/libsvm/heart_scale" 100
check 128K nmf "$data/csv/digits.csv" 4 40
check 128K custom_kernel "$data/csv/digits.csv"

if ((${#failed[@]} > 0)); then
  echo "FAILED on $SPILLWAY_DEVICES: ${failed[*]}" >&2
  exit 1
fi
echo "PASSED on $SPILLWAY_DEVICES"
