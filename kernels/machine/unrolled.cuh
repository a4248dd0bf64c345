#pragma once

/// A loop that is always unrolled, so that the arrays it indexes can stay in registers.
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)
