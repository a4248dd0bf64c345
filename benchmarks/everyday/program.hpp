// What an everyday program is: one that is written as an ordinary user would write it. To add one,
// write its function, and give it a row in table.cpp and a twin in peers/torch_families.
#pragma once

#include <functional>
#include <span>
#include <spillway/spillway.hpp>
#include <string_view>
#include <variant>
#include <vector>

#include "everyday/inputs.hpp"

namespace bench::everyday {

using Result = std::variant<Doubles, Floats, Indices, sw::Matrix<sw::bfloat16>>;
/// One timed run. It builds its expressions anew on every call.
using Run = std::function<std::vector<Result>()>;

/// Starts the results together.
template <class... T>
std::vector<Result> stored(const sw::Matrix<T>&... results) {
  eval(results...);
  return {results...};
}

struct Program {
  std::string_view name;
  /// Makes the inputs. The run may refer to the runtime.
  Run (*prepare)(const Inputs&);
  /// The relative difference from a peer's results that rounding can explain.
  double tolerance;
  /// Spillway was tuned on the "tuned" programs. The "varied" ones have other shapes, types and
  /// spellings, and show how far that tuning carries, so none is rewritten to suit Spillway.
  /// The "solvers" are single calls, beside those of other libraries, and the "arrays" have
  /// more axes or narrow cells.
  std::string_view set = "tuned";
};

[[nodiscard]] std::span<const Program> all_programs();

// models.cpp
Run mlogreg10(const Inputs& in);
Run glm_irls(const Inputs& in);
Run sgd_epoch(const Inputs& in);
// distances.cpp
Run knn(const Inputs& in);
Run rbf_matvec(const Inputs& in);
Run kmeans1024(const Inputs& in);
// layers.cpp
Run softmax_1k(const Inputs& in);
Run layer_norm(const Inputs& in);
Run attention(const Inputs& in);
Run mlp(const Inputs& in);
// sparse.cpp
Run als_cg(const Inputs& in);
Run gcn_layer(const Inputs& in);
Run spgemm(const Inputs& in);
// solvers.cpp
Run cg_dense(const Inputs& in);
Run cholesky16k(const Inputs& in);
Run solve8k(const Inputs& in);
Run solve20k(const Inputs& in);
Run qr_tall(const Inputs& in);
// algorithms.cpp
Run svds_sparse(const Inputs& in);
Run svds_dense(const Inputs& in);
Run eigsh_sparse(const Inputs& in);
Run eigsh_dense(const Inputs& in);
Run cg_sparse(const Inputs& in);
Run kmeans_lloyd(const Inputs& in);
// arrays.cpp
Run black_scholes(const Inputs& in);
Run jacobi2d(const Inputs& in);
Run sort_cols(const Inputs& in);
Run col_quantiles(const Inputs& in);
Run cumsum_cols(const Inputs& in);
Run cumsum_vector(const Inputs& in);
Run group_sums(const Inputs& in);
Run transpose_flat(const Inputs& in);
// varied_models.cpp
Run mlogreg100(const Inputs& in);
Run line_search(const Inputs& in);
Run sparse_ridge(const Inputs& in);
Run poisson_nmf(const Inputs& in);
Run gaussian_mixture(const Inputs& in);
Run kmeans_one_hot(const Inputs& in);
Run lstsq_tall(const Inputs& in);
// varied_arrays.cpp
Run causal_attention(const Inputs& in);
Run wide_rows(const Inputs& in);
Run cosine_knn(const Inputs& in);
Run nbody(const Inputs& in);
Run covariance(const Inputs& in);
Run transposed(const Inputs& in);
Run stencil9(const Inputs& in);
// volumes.cpp
Run stencil7(const Inputs& in);
Run attention16(const Inputs& in);
Run permute4(const Inputs& in);
Run solves16(const Inputs& in);
Run gemm_bfloat16(const Inputs& in);
Run ridge_float(const Inputs& in);
Run ridge_float16(const Inputs& in);
Run ridge_uint8(const Inputs& in);

}  // namespace bench::everyday
