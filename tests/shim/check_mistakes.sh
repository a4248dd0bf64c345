#!/usr/bin/env bash
# Shows that the shim passes a right program, catches each planted mistake, and keeps up each of its
# pretences. The status is 77 without a GPU.
#   check_mistakes.sh SHIM PROGRAM
set -euo pipefail

shim=$(realpath "${1:?usage: check_mistakes.sh SHIM PROGRAM}")
program=${2:?usage: check_mistakes.sh SHIM PROGRAM}
aborted=134
failures=0
ulimit -c 0

# check 'SCENARIO [SETTING...]' STATUS PATTERN...
check() {
  local words status=0 output pattern wrong=
  read -ra words <<<"$1"
  output=$(timeout 100 env "LD_PRELOAD=$shim" "${words[@]:1}" "$program" "${words[0]}" 2>&1) ||
    status=$?
  if ((status == 77)) && [[ -z ${SPILLWAY_TEST_REQUIRE_GPU:-} ]]; then exit 77; fi
  ((status == $2)) || wrong="status $status, not $2"
  for pattern in "${@:3}"; do
    grep -qE -- "$pattern" <<<"$output" || wrong+=" no line matches '$pattern'"
  done
  if [[ -z $wrong ]]; then
    echo "ok: $1"
  else
    echo "FAILED: $1: $wrong; it printed:"
    sed -n 1,24p <<<"$output" | cut -c -240
    failures=$((failures + 1))
  fi
}

foreign='.* belongs to GPU 0, but GPU 1 is current'
check none 0 'peer access 1, result 9$'
check launch-stream $aborted "^shim: .*add_one.*: the stream$foreign"
check launch-pointer $aborted "^shim: .*add_one.*: the pointer$foreign"
check generated-pointer $aborted "^shim: cudaLaunchKernel of clear: the pointer$foreign"
check table-pointer $aborted 'a kernel has faulted' 'pointer to GPU 0 at byte 0 .*add_one_to_each'
check copy-pointer $aborted "^shim: cudaMemcpyAsync: the source$foreign"
check event $aborted "^shim: cudaEventRecord: the event$foreign"
check handle $aborted "^shim: cublasDgemm.*: the handle$foreign"
check handle-stream $aborted "^shim: cublasSetStream.*: the stream$foreign"
check handle-pointer $aborted "^shim: cublasDgemm.*: the pointer$foreign"

check 'none SPILLWAY_SHIM_PEERS=denied SPILLWAY_SHIM_CAPABILITY=86' 0 \
  '^capability 8.6, peer access 0, result 9$'
check 'none SPILLWAY_SHIM_PEERS=dropped' 0 'peer access 1, result 4$'

right='^right, across GPUs$'
check 'spillway SPILLWAY_SHIM_GPUS=4' 0 "$right" '^peer links: .*cuda:3 from cuda:2'
check 'spillway SPILLWAY_SHIM_PEERS=denied SPILLWAY_SHIM_CAPABILITY=80' 0 "$right" \
  '^peer links: none'
check 'spillway SPILLWAY_SHIM_PEERS=dropped' 0 "$right" '^peer links: none' 'delivered wrong bytes'
check 'spillway SPILLWAY_SHIM_PEERS=dropped SPILLWAY_PEER_ACCESS=0' 0 "$right" '^peer links: none'

((failures == 0)) || exit 1
echo "PASSED: the shim catches every planted mistake"
