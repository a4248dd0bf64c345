#!/usr/bin/env bash
# Fails MPI calls on the last of two ranks. The job must end at once, and say why.
#   check_mpi.sh PROGRAM
# It tries calls 1, 16, 256... of each function, or all with SPILLWAY_TEST_EVERY_FAULT set.
set -euo pipefail

program=${1:?usage: check_mpi.sh PROGRAM}
launch=$(dirname "${BASH_SOURCE[0]}")/../../tools/local-ranks
export OMPI_MCA_odls_base_sigkill_timeout=0

# The ranks of a job that is ended cannot remove their scratch folders.
TMPDIR=$(mktemp -d)
export TMPDIR
trap 'rm -rf "$TMPDIR"' EXIT

fail() {
  echo "FAILED: call $call of $function: $*; it printed:"
  echo "$output"
  exit 1
}

for function in MPI_Comm_dup MPI_Iallgather MPI_Iallgatherv MPI_Iallreduce MPI_Ibarrier MPI_Isend \
  MPI_Irecv MPI_Improbe MPI_Imrecv MPI_Test; do
  call=1 struck=0
  while true; do
    status=0
    output=$(SPILLWAY_TEST_MPI_FUNCTION=$function SPILLWAY_TEST_MPI_CALL=$call \
      timeout --kill-after=5 60 "$launch" 2 "$program" --gtest_filter='MpiFault.*' 2>&1) ||
      status=$?
    if [[ $output != *"injected a fault"* ]]; then
      ((status == 0)) || fail "status $status with no fault"
      break
    fi
    ((status == 1)) || fail "status $status"
    [[ $output == *"spillway: rank 1 ends the job: MPI failed"* ]] || fail "no reason is given"
    struck=$((struck + 1))
    # These two poll, so their calls are as many as the time allows.
    if [[ -n ${SPILLWAY_TEST_EVERY_FAULT:-} && ! $function =~ _(Test|Improbe)$ ]]; then
      call=$((call + 1))
    else
      call=$((call * 16))
    fi
  done
  ((struck > 0)) || fail "the program never calls it"
  echo "$function: $struck faults ended the job"
done
