#!/usr/bin/env bash
# Runs the operation suite on several ranks, and checks that every matrix that its tests read has
# the bits of a run in one process.
#   check_suite.sh PROGRAM CONFIGURATION...
# RANKS lists the counts: "2 3" by default. SUITES replaces the list of suites or of tests,
# SPARSE_SUITES only those of sparse matrices and files, and ALGORITHM_SUITES only those of
# factorisations, array operations, collectors and programs' own code.
# The status is 77 if every test is skipped.
set -euo pipefail

program=${1:?usage: check_suite.sh PROGRAM CONFIGURATION...}
launch=$(dirname "${BASH_SOURCE[0]}")/../../tools/local-ranks
# The other suites are about one process's memory, threads or layers.
usual='Cellwise Reducing IdleDevices Multiplying Solving Slicing Setting Rearranging Casting
  Creation RandomNumbers Reads FusedResults Loops LoopsOverMatrices SameBits RandomPrograms
  UnderPressure ShortProducts Batching Explaining Tracing FloatSums ExtremeCells Planner Costs Replay
  ReadingOrder WarmCache Runs Passes Repetition Links ArrayTraffic SinglePass TiledProducts
  FusedProducts ArrayBasics ArrayCosts ArrayProducts ArrayFactors NarrowMatrices
  RandomArrays ArraysAnywhere ArrayPositions'
sparse='SparseCreation SparseCellwise SparseReducing SparseShaping SparseProducts SparseLoops
  SparseMethods SparseAtScale SparseUnderPressure SparseLinks SparseShares OneHots MatrixFiles
  FilesUnderPressure MatricesOfRealData Tables Printing Habits
  Checkpoints CheckpointFiles CheckpointFormat CheckpointsUnderPressure
  ArrayFiles ArrayCheckpoints ArrayStreams ArrayTensors'
algorithms='Conditioning Factoring FactoringUnderPressure TiledLu TiledLuUnderPressure PseudoInverses
  LeastSquares Scanning Indexing Sorting Norms Collecting
  AlgorithmsEverywhere
  Summaries SummariesUnderPressure Tallies Groups DrawnCells
  MappingBlocks DeviceAccess OwnCodeUnderPressure NnConvolution NnPooling NnLstm NnCellwise
  NnBatchNorm NnGradients NnSteps NnUnderPressure TopCells TopCellsUnderPressure'
chosen="$usual ${SPARSE_SUITES:-$sparse} ${ALGORITHM_SUITES:-$algorithms}"
read -rd '' -a suites <<<"${SUITES:-$chosen}" || true

filter=
for configuration in "${@:2}"; do
  for suite in "${suites[@]}"; do
    [[ $suite == *.* ]] || suite+='.*'
    filter+="Api/$suite/$configuration:"
  done
done
command=("$program" "--gtest_filter=$filter" --gtest_brief=1 --gtest_color=no)

logs=$(mktemp -d)

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# run COUNT [LAUNCHER...]
run() {
  local status=0
  SPILLWAY_TEST_BIT_LOG=$logs/$1 "${@:2}" "${command[@]}" || status=$?
  if ((status == 77)); then exit 77; fi
  ((status == 0)) || fail "status $status on $1 ranks"
  [[ -s $logs/$1 ]] || fail "no test read a matrix on $1 ranks"
  sort -u -o "$logs/$1" "$logs/$1"
}

SPILLWAY_TRANSPORT=auto run 1 &
alone=$!
trap 'wait; rm -rf "$logs"' EXIT
for count in ${RANKS:-2 3}; do run "$count" "$launch" "$count"; done
wait "$alone"
for count in ${RANKS:-2 3}; do
  # Tests that are skipped on ranks have nothing to compare.
  awk 'NR == FNR { ran[$1]; next } $1 in ran' "$logs/$count" "$logs/1" >"$logs/wanted"
  differing=$(comm -3 "$logs/wanted" "$logs/$count" | awk '{ print $1 }' | uniq)
  [[ -z $differing ]] || fail "on $count ranks these have other bits: $differing"
  echo "$count ranks: $(wc -l <"$logs/wanted") results have the bits of one process"
done
