#!/usr/bin/env bash
# Checks that classify copes with awkward input, and says what is wrong with bad input.
#   check_inputs.sh PROGRAM
set -euo pipefail

program=${1:?usage: check_inputs.sh PROGRAM}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
failures=0

# expect STATUS TEXT ARGUMENT...
expect() {
  local output status=0
  output=$("$program" "${@:3}" 2>&1) || status=$?
  if [[ $status != "$1" || $output != *"$2"* ]]; then
    echo "FAILED: classify ${*:3}: wanted status $1 and '$2', got $status and: $output"
    failures=$((failures + 1))
  fi
}

# Separable, sorted by label, with a constant column and labels that do not count from 0.
for i in {10..29}; do echo "-1$i,0.1,-1"; done >"$work/good.csv"
for i in {10..29}; do echo "1$i,0.1,1"; done >>"$work/good.csv"
expect 0 '32 training rows, 8 test rows, 2 features, 2 classes' "$work/good.csv"
expect 0 'test accuracy: 1.0000' "$work/good.csv"
expect 0 'chosen penalty: 3' --penalty 3 "$work/good.csv"

with_row() { cat "$work/good.csv" - <<<"$1" >"$work/bad.csv"; }
with_row 1,0.1,0.5
expect 1 'row 41: the label 0.5 is not an integer' "$work/bad.csv"
with_row 1,0.1,nan
expect 1 'is not an integer' "$work/bad.csv"
with_row 1,inf,1
expect 1 'row 41, column 2' "$work/bad.csv"
head -n 20 "$work/good.csv" >"$work/bad.csv"
expect 1 'only one class' "$work/bad.csv"
sed -n 18,23p "$work/good.csv" >"$work/bad.csv"
expect 1 'too few rows' "$work/bad.csv"
cut -d, -f3 "$work/good.csv" >"$work/bad.csv"
expect 1 'column of features' "$work/bad.csv"
for i in {1..20}; do echo "1,$i"; done >"$work/bad.csv"
expect 1 'too many classes' "$work/bad.csv"

expect 1 'no such file' "$work/missing.csv"
expect 1 'positive number' --penalty -1
expect 1 'positive number' --penalty
expect 1 'unexpected argument' --penalties

# Ten images of 1 x 2 pixels, dark for label 3 and bright for label 7.
images() { printf '\0\0\10\3\0\0\0\12\0\0\0\1\0\0\0\2' && printf '\1\2\376\377%.0s' {1..5}; }
labels() { printf '\0\0\10\1\0\0\0\12' && printf '\3\7%.0s' {1..5}; }
expect 1 'train-images-idx3-ubyte: no such file' "$work"
images | gzip >"$work/train-images-idx3-ubyte.gz"
labels | gzip >"$work/train-labels-idx1-ubyte.gz"
images >"$work/t10k-images-idx3-ubyte"
labels >"$work/t10k-labels-idx1-ubyte"
expect 0 'test accuracy: 1.0000' "$work"

head -c 30 "$work/t10k-images-idx3-ubyte" >"$work/t10k-images-idx3-ubyte.gz"
expect 1 'promises 20 bytes, and it holds 14' "$work"
head -c 25 "$work/train-images-idx3-ubyte.gz" >"$work/t10k-images-idx3-ubyte.gz"
expect 1 'truncated' "$work"
labels >"$work/t10k-images-idx3-ubyte.gz"
expect 1 'not an idx file' "$work"

[[ $failures == 0 ]]
