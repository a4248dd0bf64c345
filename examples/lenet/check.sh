#!/usr/bin/env bash
# Checks lenet on Fashion-MNIST: its accuracy, and the same bits for split 1 and 4. On GPUs it
# trains in full, and on the CPU for a few steps.
# shellcheck source=examples/classify/check_common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../classify/check_common.sh"

# These block sizes cut a batch into four panels. Chance is an accuracy of 0.1.
if [[ $SPILLWAY_DEVICES == cpu ]]; then
  export SPILLWAY_BLOCK_SIZE=2M
  arguments=(--steps 20 --batch-size 32 --test-images 256)
  least=0.5
else
  export SPILLWAY_BLOCK_SIZE=32M
  arguments=()
  least=0.89
fi

for split in 1 4; do
  echo "== split $split"
  output=$(SPILLWAY_SPLIT=$split "$program" "$data" "${arguments[@]}") ||
    fail "status $? after: $output"
  echo "$output"
  awk -v least="$least" '/^test accuracy: / && $3 >= least { found = 1 } END { exit !found }' \
    <<<"$output" || fail "the accuracy is below $least"
  results=$(results_in "$output")
  [[ $results == "${first:=$results}" ]] || fail "split $split differs from split 1"
done
grep -qE '^memory: [1-9][0-9]* bytes moved' <<<"$output" || fail "one device did all the work"
echo "PASSED on $SPILLWAY_DEVICES"
