#!/usr/bin/env bash
# Checks that classify prints the results of one process on several ranks, once, and that the
# transport named by SPILLWAY_TRANSPORT (MPI by default) carried the bytes.
# RANKS lists the counts: "2 3" by default.
# shellcheck source=examples/classify/check_common.sh
source "$(dirname "${BASH_SOURCE[0]}")/check_common.sh"

launch=$(dirname "${BASH_SOURCE[0]}")/../../tools/local-ranks
export SPILLWAY_TRANSPORT=${SPILLWAY_TRANSPORT:-mpi}
command=("$program" "$data" --penalty 10 --penalty 100)

output=$(SPILLWAY_TRANSPORT=auto "${command[@]}") || fail "status $? after: $output"
expected=$(results_in "$output")

for count in ${RANKS:-2 3}; do
  output=$("$launch" "$count" "${command[@]}") || fail "$count ranks: status $? after: $output"
  grep -E '^(ranks|weights hash|time):' <<<"$output" | paste -sd ';'
  diff <(echo "$expected") <(results_in "$output") || fail "$count ranks differ from one process"

  pattern="ranks: $count, of which the first sent ([0-9]+) bytes over NCCL and ([0-9]+) over MPI"
  [[ $output =~ $pattern ]] || fail "no line for $count ranks in: $output"
  read -r over_nccl over_mpi <<<"${BASH_REMATCH[*]:1}"
  if [[ $SPILLWAY_TRANSPORT == nccl ]]; then
    ((over_nccl > 0)) || fail "NCCL carried nothing"
  else
    ((over_nccl == 0 && over_mpi > 0)) || fail "MPI did not carry everything"
  fi
done
echo "PASSED on $SPILLWAY_DEVICES over $SPILLWAY_TRANSPORT"
