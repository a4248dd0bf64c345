#!/usr/bin/env bash
# Stops kmeans after a few steps on some ranks and resumes it on others. It must print what an
# uninterrupted run in one process does, and its last checkpoint must have the same bytes.
#   check_resume.sh PROGRAM RANKS_THAT_SAVE RANKS_THAT_RESUME
set -euo pipefail

program=${1:?usage: check_resume.sh PROGRAM RANKS_THAT_SAVE RANKS_THAT_RESUME}
launch=$(dirname "${BASH_SOURCE[0]}")/../../tools/local-ranks
export SPILLWAY_BLOCK_SIZE=4K

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
awk 'BEGIN { for (i = 1; i <= 1500; ++i) print sin(i) "," sin(i * i) "," cos(i / 7) }' \
  >"$folder/points.csv"

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# kmeans RANKS ARGUMENT...
kmeans() {
  local command=("$program" "$folder/points.csv" 7 "${@:2}")
  if (($1 == 1)); then "${command[@]}"; else "$launch" "$1" "${command[@]}"; fi
}

plain=$(kmeans 1)
whole=$(kmeans 1 --checkpoint "$folder/whole")
[[ $whole == "$plain" ]] || fail "saving changed the result: $whole"
[[ $(kmeans "$2" --checkpoint "$folder/parts" --steps 3) == *'stopped after step 3'* ]] ||
  fail "the first part did not stop early"
! cmp -s "$folder/whole" "$folder/parts" || fail "there is nothing left to resume"

resumed=$(kmeans "$3" --checkpoint "$folder/parts")
diff <(echo "resuming after step 3" && echo "$whole") <(echo "$resumed") || fail "the output differs"
cmp "$folder/whole" "$folder/parts" || fail "the bits differ"

if other=$(kmeans 1 --seed 2 --checkpoint "$folder/parts" 2>&1) || [[ $other != *'another start'* ]]; then
  fail "it resumed another run: $other"
fi
echo "$resumed"
