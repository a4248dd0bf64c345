#!/usr/bin/env bash
# Checks classify on Fashion-MNIST: NumPy's accuracies, and the same bits for every split.
# shellcheck source=examples/classify/check_common.sh
source "$(dirname "${BASH_SOURCE[0]}")/check_common.sh"

# run SPLIT [ARGUMENT...] prints the program's output, and leaves it in $output.
run() {
  echo "== split $*"
  output=$(SPILLWAY_SPLIT=$1 "$program" "$data" "${@:2}") || fail "status $? after: $output"
  echo "$output"
}

expect() {
  grep -qxE "$1" <<<"$output" || fail "no line matches '$1'"
}

run 1 --penalty 100
expect 'test accuracy: 0\.8121'

# Cross-validation over the default grid picks 10, as it does in NumPy.
for split in 1 2 3 8; do
  run "$split"
  expect 'penalty +10: folds 0\.8224 0\.8281 0\.8154 0\.8233 0\.8199, .*'
  expect 'chosen penalty: 10'
  expect 'test accuracy: 0\.8112'
  results=$(results_in "$output")
  [[ $results == "${first:=$results}" ]] || fail "split $split differs from split 1"
done
echo "PASSED on $SPILLWAY_DEVICES"
