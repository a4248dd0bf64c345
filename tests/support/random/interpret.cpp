#include <optional>
#include <spillway/cuda.hpp>
#include <spillway/nn.hpp>
#include <spillway/spillway.hpp>
#include <string>

#include "tests/support/array_reference.hpp"
#include "tests/support/random/steps.hpp"
#include "tests/support/sparse.hpp"

namespace spillway::test::steps {
namespace {

template <Real T>
Matrix<T> add_row_less_col(Runtime& runtime, const Matrix<T>& matrix) {
  const std::string source =
      std::string(sizeof(T) == 4 ? "using T = float;" : "using T = double;") + R"(
    using namespace spillway;
    extern "C" __global__ void add(BlockView<T> out, BlockView<const T> in) {
      const Index i = Index(blockIdx.x) * blockDim.x + threadIdx.x;
      const Index r = i / out.cols, c = i % out.cols;
      if (r < out.rows) out(r, c) = in(r, c) + T(out.first_row + r - out.first_col - c);
    })";
  std::optional<cuda::Kernel> kernel;
  if (runtime.on_gpu()) kernel.emplace(runtime, source, "add");
  const auto add = [&](BlockContext& context, BlockView<T> out, BlockView<const T> in) {
    if (kernel)
      return kernel->launch(context, cuda::LaunchShape::covering(out.rows * out.cols), out, in);
    for (Index r = 0; r < out.rows; ++r) {
      for (Index c = 0; c < out.cols; ++c) {
        out(r, c) = in(r, c) + static_cast<T>(out.first_row + r - out.first_col - c);
      }
    }
  };
  return map_blocks(add, matrix);
}

template <Real T>
Matrix<T> collect(Runtime& runtime, const Step& step, const std::vector<Matrix<T>>& in) {
  Collector<T> collector(in[0]);
  runtime.parfor(0, collected_iterations, [&](Index i) {
    collector.add(in[0]);
    if (i == 1) collector.set(step.rows, step.cols, in[1]);
  });
  return collector.result();
}

template <Real T>
Matrix<T> apply(Runtime& runtime, const Step& step, const std::vector<Matrix<T>>& in) {
  const auto picks = [&] { return upload<Index>(runtime, step.picks); };
  const auto conditioned = [&] {
    return in[0] * static_cast<T>(step.scale) +
           upload<T>(runtime, reference::identity(in[0].rows(), in[0].cols()));
  };
  switch (step.kind) {
    case Kind::input: break;
    case Kind::abs: return abs(in[0]);
    case Kind::halve: return in[0] * 0.5;
    case Kind::tanh: return tanh(in[0]);
    case Kind::sigmoid: return sigmoid(in[0]);
    case Kind::add: return in[0] + in[1];
    case Kind::subtract: return in[0] - in[1];
    case Kind::multiply: return in[0] * in[1];
    case Kind::maximum: return maximum(in[0], in[1]);
    case Kind::less: return in[0] < in[1];
    case Kind::where: return where(in[0], in[1], in[2]);
    case Kind::sum: return sum(in[0], step.axis);
    case Kind::mean: return mean(in[0], step.axis);
    case Kind::min: return min(in[0], step.axis);
    case Kind::argmax: return argmax(in[0], step.axis).template cast<T>();
    case Kind::transpose: return in[0].t();
    case Kind::slice: return in[0].slice(step.rows, step.cols);
    case Kind::set: {
      Matrix<T> changed = in[0];
      changed.set(step.rows, step.cols, in[1]);
      return changed;
    }
    case Kind::hstack: return hstack(in);
    case Kind::vstack: return vstack(in);
    case Kind::matmul: return matmul(in[0], in[1]);
    case Kind::take_rows: return take_rows(in[0], picks());
    case Kind::to_dense: return in[0].to_dense();
    case Kind::to_sparse: return in[0].to_sparse();
    case Kind::cumsum: return cumsum(in[0], step.axis);
    case Kind::cumprod: return cumprod(sign(in[0]), step.axis);
    case Kind::cummin: return cummin(in[0], step.axis);
    case Kind::cummax: return cummax(in[0], step.axis);
    case Kind::reshape: return reshape(in[0], step.extents.rows, step.extents.cols);
    case Kind::take_cols: return take_cols(in[0], picks());
    case Kind::filter_rows: return filter_rows(in[0], picks());
    case Kind::sum_by_group: return sum_by_group(in[0], picks(), step.extents.rows);
    case Kind::sort: return sort(in[0], step.axis);
    case Kind::argsort: return argsort(in[0], step.axis).template cast<T>();
    case Kind::norm: return norm(in[0], step.axis);
    case Kind::softmax: return softmax(in[0]);
    case Kind::logsumexp: return logsumexp(in[0], step.axis);
    case Kind::quantile: return quantile(in[0], 0.5, step.axis);
    case Kind::logic:
      return logical_and(logical_or(in[0], in[1]), logical_not(logical_and(in[0], in[1])));
    case Kind::shuffle: {
      const auto order = runtime.permutation(in[0].rows(), step.last_use);
      return take_rows(take_rows(in[0], order), argsort(order, per_col));
    }
    case Kind::random_groups: {
      const auto groups = runtime.random_integers(in[0].rows(), 1, 0, 5, step.last_use);
      return sum(sum_by_group(in[0], groups, 5), per_col);
    }
    case Kind::map_blocks: return add_row_less_col(runtime, in[0]);
    case Kind::layers: {
      const nn::ImageShape line{1, 1, in[0].cols()};
      const auto y = nn::conv2d(in[0], upload<T>(runtime, step.picks),
                                {.input = line, .filters = 1, .window = {1, 3}, .padding = {0, 1}});
      return nn::max_pool2d(nn::relu(y),
                            {.input = line, .window = {1, 3}, .stride = 1, .padding = {0, 1}});
    }
    case Kind::collect: return collect(runtime, step, in);
    case Kind::qr: {
      const auto [q, r] = qr(conditioned());
      return hstack({q.t(), r});
    }
    case Kind::svd: {
      const auto [u, s, vt] = svd(conditioned());
      return matmul(u * s.t(), vt);
    }
    case Kind::lstsq: return lstsq(conditioned(), in[1]);
    case Kind::eigh: {
      const auto [values, vectors] = eigh(conditioned());
      return matmul(vectors * values.t(), vectors.t());
    }
    case Kind::cholesky: return cholesky(conditioned());
    case Kind::solve_triangular: return solve_triangular(conditioned(), in[1], Triangle::lower);
  }
  return (step.is_sparse_input ? upload_sparse<T> : upload<T>)(runtime, step.wanted);
}

}  // namespace

template <Real T>
std::vector<HostMatrix> interpret(Runtime& runtime, const std::vector<Step>& steps) {
  std::vector<Matrix<T>> values(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    std::vector<Matrix<T>> operands;
    operands.reserve(steps[i].operands.size());
    for (const std::size_t operand : steps[i].operands) operands.push_back(values[operand]);
    values[i] = apply(runtime, steps[i], operands);

    // What the program still holds decides what is fused away and whose buffers are reused.
    operands.clear();
    for (const std::size_t operand : steps[i].operands) {
      if (steps[operand].last_use == i && !steps[operand].is_result) values[operand] = {};
    }
    if (steps[i].is_evaluated_early) values[i].eval();
  }
  std::vector<HostMatrix> results;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (steps[i].is_result) results.push_back(download(values[i]));
  }
  return results;
}

template std::vector<HostMatrix> interpret<float>(Runtime&, const std::vector<Step>&);
template std::vector<HostMatrix> interpret<double>(Runtime&, const std::vector<Step>&);

}  // namespace spillway::test::steps
