#pragma once

/// Compiles a loop for several instruction sets, of which the loader picks the widest that the CPU
/// has. They give the same bits, since no sum is reordered or contracted. Clang cannot do this for
/// templates, and the loader would call ThreadSanitizer before it has started.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define SPILLWAY_VECTOR_CLONES __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define SPILLWAY_VECTOR_CLONES
#endif
