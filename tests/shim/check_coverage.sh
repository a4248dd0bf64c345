#!/usr/bin/env bash
# Checks that the shim stands in for every call of the library that could go to the wrong GPU.
#   check_coverage.sh SHIM LIBRARY
set -euo pipefail

shim=${1:?usage: check_coverage.sh SHIM LIBRARY}
library=${2:?usage: check_coverage.sh SHIM LIBRARY}

# These take nothing that belongs to a GPU, or are right whichever is current.
harmless='__cuda(Register|Unregister|Push|Pop|InitModule).*|.*(Version|ErrorString|StatusString)'
harmless+='|cuda(GetErrorName|GetLastError|PeekAtLastError|HostRegister|HostUnregister)'
harmless+='|cuda(Func[GS]etAttributes?|Occupancy.*|LibraryLoadData|LibraryUnload)'
harmless+='|cudaStream(CreateWithFlags|Destroy)'
harmless+='|cudnn((Create|Destroy|Set).*Descriptor(_v8)?|SetConvolutionMathType)'

symbols() { nm -D "$@" | awk '{ sub(/@.*/, "", $NF); print $NF }' | sort -u; }

called=$(symbols --undefined-only "$library" | grep -E '^_*cu(da|blas|solver|sparse|dnn|[A-Z])')
missing=$(comm -23 - <(symbols --defined-only "$shim") <<<"$called" | grep -vxE "$harmless") || true
if [[ -n $missing ]]; then
  echo "FAILED: tests/shim does not check:" "$missing"
  exit 1
fi
echo "PASSED: $(wc -l <<<"$called") calls are checked or harmless"
