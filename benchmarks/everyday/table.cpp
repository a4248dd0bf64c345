#include <array>

#include "everyday/program.hpp"

namespace bench::everyday {
namespace {

/// Libraries' sines differ in the last place, and the inputs' hash makes that about 1e-11.
constexpr double in_double = 1e-7;
constexpr double in_float = 2e-4;
constexpr double in_bfloat16 = 1e-2;
/// Rounding decides which of two points at nearly one distance is taken.
constexpr double with_near_ties = 5e-2;
/// A vector is off by its residual of 1e-8 over the gap to the next value.
constexpr double with_close_values = 1e-6;

constexpr std::array everyday_programs{
    Program{"mlogreg10", mlogreg10, in_double},
    Program{"glm_irls", glm_irls, in_double},
    Program{"als_cg", als_cg, in_float},
    Program{"black_scholes", black_scholes, in_double},
    Program{"jacobi2d", jacobi2d, in_double},
    Program{"cg_dense", cg_dense, in_double},
    Program{"softmax_1k", softmax_1k, in_float},
    Program{"layer_norm", layer_norm, in_float},
    Program{"attention", attention, in_float},
    Program{"mlp", mlp, in_float},
    Program{"knn", knn, with_near_ties},
    Program{"rbf_matvec", rbf_matvec, in_float},
    Program{"kmeans1024", kmeans1024, with_near_ties},
    Program{"gcn_layer", gcn_layer, in_float},
    Program{"spgemm", spgemm, in_double},
    Program{"cholesky16k", cholesky16k, in_double},
    Program{"solve8k", solve8k, in_float},  // Its matrix is ill-conditioned.
    Program{"qr_tall", qr_tall, in_double},
    Program{"sort_cols", sort_cols, in_float},
    Program{"quantiles", col_quantiles, in_double},
    Program{"cumsum_cols", cumsum_cols, in_double},
    Program{"cumsum_vector", cumsum_vector, in_double},
    Program{"sgd_epoch", sgd_epoch, in_float},
    Program{"group_sums", group_sums, in_double},
    Program{"transpose_flat", transpose_flat, in_float},

    Program{"mlogreg100", mlogreg100, in_float, "varied"},
    Program{"line_search", line_search, in_double, "varied"},
    Program{"sparse_ridge", sparse_ridge, in_double, "varied"},
    Program{"poisson_nmf", poisson_nmf, in_float, "varied"},
    Program{"gaussian_mixture", gaussian_mixture, in_double, "varied"},
    Program{"kmeans_one_hot", kmeans_one_hot, in_double, "varied"},
    Program{"lstsq_tall", lstsq_tall, in_float, "varied"},
    Program{"causal_attention", causal_attention, in_float, "varied"},
    Program{"wide_rows", wide_rows, in_float, "varied"},
    Program{"cosine_knn", cosine_knn, with_near_ties, "varied"},
    Program{"nbody", nbody, in_float, "varied"},
    Program{"covariance", covariance, in_float, "varied"},
    Program{"transposed", transposed, in_double, "varied"},
    Program{"stencil9", stencil9, in_float, "varied"},

    Program{"solve20k", solve20k, in_float, "solvers"},  // As `solve8k`.
    Program{"svds_sparse", svds_sparse, with_close_values, "solvers"},
    Program{"svds_dense", svds_dense, with_close_values, "solvers"},
    Program{"eigsh_sparse", eigsh_sparse, with_close_values, "solvers"},
    Program{"eigsh_dense", eigsh_dense, with_close_values, "solvers"},
    Program{"cg_sparse", cg_sparse, in_double, "solvers"},
    Program{"kmeans_lloyd", kmeans_lloyd, in_double, "solvers"},

    Program{"stencil7", stencil7, in_float, "arrays"},
    Program{"attention16", attention16, in_float, "arrays"},
    Program{"permute4", permute4, in_float, "arrays"},
    Program{"solves16", solves16, in_float, "arrays"},
    Program{"gemm_bfloat16", gemm_bfloat16, in_bfloat16, "arrays"},
    Program{"ridge_float", ridge_float, in_float, "arrays"},
    Program{"ridge_float16", ridge_float16, in_float, "arrays"},
    Program{"ridge_uint8", ridge_uint8, in_float, "arrays"},
};

}  // namespace

std::span<const Program> all_programs() { return everyday_programs; }

}  // namespace bench::everyday
