#!/usr/bin/env bash
# Checks how jobs start and end, with the scenarios of tests/programs/whole_job.cpp.
#   check_jobs.sh PROGRAM [DEVICES]
set -euo pipefail

program=${1:?usage: check_jobs.sh PROGRAM [DEVICES]}
launch=$(dirname "${BASH_SOURCE[0]}")/../../tools/local-ranks
export SPILLWAY_DEVICES=${2:-cpu} SPILLWAY_DEVICE_MEMORY=256M SPILLWAY_BLOCK_SIZE=4K
failures=0
own_cpus=$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc)

fail() {
  echo "FAILED: $scenario: $*; it printed:"
  echo "$output"
  failures=$((failures + 1))
}

# run succeeds|fails RANKS ARGUMENT... leaves what the job printed in $output. With 0 ranks there
# is no launcher.
run() {
  local status=0 outcome=succeeds limit_s=${limit_s:-10} command=("$program" "${@:3}")
  scenario="${*:3} on $2 ranks"
  if (($2 > 0)); then command=("$launch" "$2" "${command[@]}"); fi
  output=$(timeout --kill-after=5 "$limit_s" "${command[@]}" 2>&1) || status=$?
  if ((status != 0)); then outcome=fails; fi
  if ((status == 124)); then
    fail "still running after $limit_s s"
  elif [[ $outcome != "$1" ]]; then
    fail "status $status"
  fi
}

# expect PATTERN [COUNT] wants that many matching lines, or else at least one.
expect() {
  local found
  found=$(grep -cE -- "$1" <<<"$output") || true
  ((${2:-found > 0 ? found : 1} == found)) || fail "$found lines match '$1', not ${2:-1 or more}"
}

# Whether this script has one CPU, or the threads of one core, on a machine that has more.
is_pinned() {
  local allowed
  ((own_cpus < $(getconf _NPROCESSORS_ONLN))) || return 1
  allowed=$(awk '/^Cpus_allowed_list/ { print $2 }' /proc/self/status)
  ((own_cpus == 1)) ||
    grep -qsxF "$allowed" /sys/devices/system/cpu/cpu*/topology/thread_siblings_list
}

# Ranks inherit this script's pinning, and are right to warn of that.
expect_no_complaint() {
  local warnings=0
  if is_pinned; then warnings=1; fi
  expect 'rank 0 is pinned to one core' "$warnings"
  expect spillway "$warnings"
}

# This one mostly sleeps, for longer than any failure may take to show.
(
  limit_s=60 run succeeds 2 slow
  expect 'of 2 has the sum 100000$' 2
  expect_no_complaint
  exit "$failures"
) &
slow=$!

run succeeds 0 no-launcher
expect '^0 of 1 has the sum 100000$'
expect 'MPI has not started'

run succeeds 3 plain
expect 'of 3 has the sum 100000$' 3
expect_no_complaint

if ((own_cpus > 1)); then
  BIND_TO=hwthread run succeeds 2 plain
  expect '--bind-to none' 1
else
  echo "SKIPPED: pinning changes nothing on one core"
fi

run succeeds 3 embedded
expect '^0 of 1 has the sum 100000$' 1
expect 'of 2 has the sum 300000$' 2
expect '^world rank (2 is rank 0|1 is rank 1)$' 2

run succeeds 2 finalised-first
expect '^no thread is left in MPI$' 2
expect 'of 2 has the sum 100000$' 2
expect_no_complaint

run succeeds 2 too-few-threads
expect MPI_THREAD_MULTIPLE 2

run succeeds 2 fork catch
expect '^0 of 1 has the sum 100000$' 2
expect '^caught: .*forked child' 2
expect 'of 2 has the sum 100000$' 2
expect_no_complaint

run fails 3 stray
expect 'spillway: rank 0 .*rank'
run succeeds 2 stray catch
expect '^RemoteError: .*rank 1 .*shut' 1
expect '^spillway: .*rank 0 is computing a value' 1

for ending in return exit; do
  run succeeds 3 "$ending" catch
  expect '^RemoteError: .*rank 1 .*shut' 2
  expect 'has the sum' 0
done
run fails 2 return
expect 'spillway: rank 0 .*rank 1'

run fails 3 throw
expect 'spillway: rank 1 .*the dog ate it'
run succeeds 3 throw catch
expect '^caught: the dog ate it' 1
expect '^RemoteError: .*rank 1' 2

run fails 2 throw-in-body
expect 'spillway: rank .*the dog ate it'
run fails 2 exit-in-body
expect 'spillway: rank 0 .*rank 1 is shutting down'

run succeeds 3 out-of-memory catch
expect '^caught: .*SPILLWAY_DEVICE_MEMORY' 1
expect '^RemoteError: .*rank 1.*SPILLWAY_DEVICE_MEMORY' 2

run fails 3 kill catch
expect 'has the sum' 0

wait "$slow" || failures=$((failures + 1))
((failures == 0)) || exit 1
echo "PASSED on $SPILLWAY_DEVICES"
