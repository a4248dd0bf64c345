#!/usr/bin/env bash
# Kills a program that does nothing but save checkpoints, again and again. Each time the checkpoint
# must be whole, and no older than the last that was reported saved. On ranks, each is killed in turn.
# Ranks share a draft, which the next save must remove. One process must leave no partial file.
#   kill_saver.sh PROGRAM [RANKS]
set -euo pipefail
shopt -s nullglob

program=${1:?usage: kill_saver.sh PROGRAM [RANKS]}
ranks=${2:-1}
saver=("$program")
least_kills=20
if ((ranks > 1)); then
  saver=("$(dirname "${BASH_SOURCE[0]}")/../../tools/local-ranks" "$ranks" "$program")
  least_kills=$((2 * ranks))
fi
export SPILLWAY_DEVICES=cpu SPILLWAY_BLOCK_SIZE=64K SPILLWAY_DEVICE_MEMORY=64M

work=$(mktemp -d)
folder=$work/saves
log=$work/log
mkdir "$folder"
job=
case $(stat -f -c %T "$folder") in
  ext2/ext3 | xfs | btrfs | tmpfs) has_nameless_files=1 ;;
  *) has_nameless_files=0 ;;
esac

pid_of() { awk -v rank="$1" '$1 == "rank" && $2 == rank && $3 == "is" { print $4 }' "$log"; }
clean_up() {
  if [[ -n $job ]]; then kill -9 "$(pid_of 0)" 2>/dev/null || true; fi
  rm -rf "$work"
}
trap clean_up EXIT

fail() {
  cat "$log" >&2
  echo "FAILED: $*" >&2
  exit 1
}

has_saved() { grep -q '^saved' "$log" && [[ -n $(pid_of "$1") ]]; }
has_draft() {
  drafts=("$folder"/.spillway-checkpoint-*)
  ((${#drafts[@]} > 0))
}

is_saving() {
  if ((ranks > 1)); then
    has_draft
  else
    [[ -n $(find "/proc/$victim/fd" -lname "$folder/*" 2>/dev/null) ]]
  fi
}

# await COMMAND...
await() {
  local deadline=$((SECONDS + 60))
  until "$@"; do
    kill -0 "$job" 2>/dev/null || fail "the program ended by itself"
    ((SECONDS < deadline)) || fail "no progress: $*"
    sleep 0.002
  done
}

# On ranks, it goes on until a kill has left a draft for the last save to remove.
kills=0
mid_save=0
until ((kills >= least_kills)) && { ((ranks == 1)) || has_draft; }; do
  ((kills < 10 * least_kills)) || fail "no kill fell within a save"
  : >"$log"
  "${saver[@]}" save "$folder/run" >>"$log" 2>&1 &
  job=$!
  rank=$((kills % ranks))
  await has_saved "$rank"
  victim=$(pid_of "$rank")
  sleep "0.0$((RANDOM % 10))$((RANDOM % 10))"
  if ((kills % 2 == 1)); then await is_saving; fi
  kill -9 "$victim"
  if wait "$job" 2>/dev/null; then fail "the job survived"; fi
  job=
  kills=$((kills + 1))

  found=$("$program" check "$folder/run") || fail "kill $kills broke the checkpoint"
  reported=$(awk '$1 == "saved" { last = $2 } END { print last }' "$log")
  ((found >= reported)) || fail "generation $reported was saved, but $found is there"
  if has_draft; then mid_save=$((mid_save + 1)); fi
  # A nameless file gets a name only between its last byte and the rename.
  if ((ranks == 1 && has_nameless_files)) && has_draft; then
    "$program" check "${drafts[0]}" >/dev/null || fail "kill $kills left a partial file"
  fi
  ((${#drafts[@]} <= 1)) || fail "drafts pile up: ${drafts[*]}"
done

"${saver[@]}" save "$folder/run" 1 >"$log" 2>&1 || fail "the last save failed"
[[ $(ls -A "$folder") == run ]] || fail "more than the checkpoint is left: $(ls -A "$folder")"
echo "PASSED: $kills kills, of which $mid_save left a draft"
