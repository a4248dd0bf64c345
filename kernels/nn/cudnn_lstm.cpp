#include <vector>

#include "device/sizes.hpp"
#include "kernels/nn/cudnn_plan.hpp"
#include "kernels/nn/cudnn_support.hpp"
#include "kernels/types/elements.hpp"

namespace spillway::kernels::nn {
namespace {

using device::aligned;
using SequenceDescriptor = Descriptor<cudnnRNNDataDescriptor_t, cudnnCreateRNNDataDescriptor,
                                      cudnnDestroyRNNDataDescriptor>;

SequenceDescriptor describe_sequences(const Lstm& problem, int width) {
  SequenceDescriptor sequences;
  const std::vector<int> lengths(problem.sequences, problem.steps);
  SPILLWAY_CUDNN(cudnnSetRNNDataDescriptor, sequences, data_type(problem.type),
                 CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED, problem.steps, problem.sequences,
                 width, lengths.data(), nullptr);
  return sequences;
}

/// Its scratch holds the weights as cuDNN packs them and the workspace; for the backward pass, also
/// what the repeated forward pass leaves: the reserve and y.
class LstmPlan final : public Plan {
 public:
  LstmPlan(cudnnHandle_t handle, const Lstm& problem)
      : problem_(problem),
        mode_(problem.backward ? CUDNN_FWD_MODE_TRAINING : CUDNN_FWD_MODE_INFERENCE),
        x_(describe_sequences(problem, problem.inputs)),
        y_(describe_sequences(problem, problem.hidden)) {
    const cudnnDataType_t cells = data_type(problem.type);
    const std::array extents{1, problem.sequences, problem.hidden};
    const std::array strides{problem.sequences * problem.hidden, problem.hidden, 1};
    SPILLWAY_CUDNN(cudnnSetTensorNdDescriptor, state_, cells, 3, extents.data(), strides.data());
    SPILLWAY_CUDNN(cudnnSetDropoutDescriptor, no_dropout_, handle, 0, nullptr, 0, 0);
    SPILLWAY_CUDNN(cudnnSetRNNDescriptor_v8, rnn_, CUDNN_RNN_ALGO_STANDARD, CUDNN_LSTM,
                   CUDNN_RNN_DOUBLE_BIAS, CUDNN_UNIDIRECTIONAL, CUDNN_LINEAR_INPUT, cells, cells,
                   full_precision(problem.type), problem.inputs, problem.hidden, problem.hidden, 1,
                   no_dropout_, CUDNN_RNN_PADDED_IO_ENABLED);
    SPILLWAY_CUDNN(cudnnGetRNNWeightSpaceSize, handle, rnn_, &weight_bytes_);
    SPILLWAY_CUDNN(cudnnGetRNNTempSpaceSizes, handle, rnn_, mode_, x_, &work_bytes_,
                   &reserve_bytes_);
  }

  [[nodiscard]] std::size_t scratch_bytes() const override {
    const Index y_cells = Index{problem_.sequences} * problem_.steps * problem_.hidden;
    return aligned(weight_bytes_) + aligned(work_bytes_) +
           (problem_.backward ? aligned(reserve_bytes_) + bytes_of(y_cells) : 0);
  }

  void run(device::CudaStream& stream, const device::Launch& launch) const override {
    cudnnHandle_t handle = stream.handles().dnn();
    const device::Addresses& in = launch.inputs;
    const device::Addresses& out = launch.outputs;
    std::byte* weights = launch.scratch;
    std::byte* work = weights + aligned(weight_bytes_);

    // cuDNN has a second bias, which stays 0.
    stream.zero(weights, weight_bytes_);
    for_each_part(handle, weights, in[Lstm::input_weights], in[Lstm::recurrent_weights],
                  in[Lstm::bias], [&](void* packed, std::byte* plain, std::size_t size_bytes) {
                    stream.copy(packed, plain, size_bytes);
                  });
    if (!problem_.backward) {
      SPILLWAY_CUDNN(cudnnRNNForward, handle, rnn_, mode_, nullptr, x_, in[Lstm::data], y_,
                     out[Lstm::sequence], state_, in[Lstm::initial_hidden], out[Lstm::hidden_state],
                     state_, in[Lstm::initial_cell], out[Lstm::cell_state], weight_bytes_, weights,
                     work_bytes_, work, 0, nullptr);
      return;
    }

    std::byte* reserve = work + aligned(work_bytes_);
    std::byte* y = reserve + aligned(reserve_bytes_);
    SPILLWAY_CUDNN(cudnnRNNForward, handle, rnn_, mode_, nullptr, x_, in[Lstm::data], y_, y, state_,
                   in[Lstm::initial_hidden], out[Lstm::hidden_state], state_,
                   in[Lstm::initial_cell], out[Lstm::cell_state], weight_bytes_, weights,
                   work_bytes_, work, reserve_bytes_, reserve);
    SPILLWAY_CUDNN(cudnnRNNBackwardData_v8, handle, rnn_, nullptr, y_, y, in[Lstm::output_gradient],
                   x_, out[Lstm::sequence], state_, in[Lstm::initial_hidden],
                   in[Lstm::last_hidden_gradient], out[Lstm::hidden_state], state_,
                   in[Lstm::initial_cell], in[Lstm::last_cell_gradient], out[Lstm::cell_state],
                   weight_bytes_, weights, work_bytes_, work, reserve_bytes_, reserve);
    // The weights are done with, so their gradients take their place.
    stream.zero(weights, weight_bytes_);
    SPILLWAY_CUDNN(cudnnRNNBackwardWeights_v8, handle, rnn_, CUDNN_WGRAD_MODE_ADD, nullptr, x_,
                   in[Lstm::data], state_, in[Lstm::initial_hidden], y_, y, weight_bytes_, weights,
                   work_bytes_, work, reserve_bytes_, reserve);
    std::byte* sums = out[Lstm::weights];
    for_each_part(handle, weights, sums, sums + bytes_of(problem_.recurrent_offset()),
                  sums + bytes_of(problem_.bias_offset()),
                  [&](void* packed, std::byte* plain, std::size_t size_bytes) {
                    stream.copy(plain, packed, size_bytes);
                  });
  }

 private:
  [[nodiscard]] std::size_t bytes_of(Index cells) const { return cells * size_of(problem_.type); }

  /// Calls `visit(packed, plain, size_bytes)` for each gate's share of the three weights. cuDNN has
  /// our order of gates, first for the input and then for the hidden state.
  template <class Visit>
  void for_each_part(cudnnHandle_t handle, std::byte* packed, std::byte* input,
                     std::byte* recurrent, std::byte* bias, const Visit& visit) const {
    const std::size_t bias_bytes = bytes_of(problem_.hidden);
    const std::size_t input_bytes = bias_bytes * problem_.inputs;
    const std::size_t recurrent_bytes = bias_bytes * problem_.hidden;
    const TensorDescriptor matrix_shape;
    const TensorDescriptor bias_shape;
    void* its_matrix = nullptr;
    void* its_bias = nullptr;
    const auto find = [&](int part) {
      SPILLWAY_CUDNN(cudnnGetRNNWeightParams, handle, rnn_, 0, weight_bytes_, packed, part,
                     matrix_shape, &its_matrix, bias_shape, &its_bias);
    };
    for (int gate = 0; gate < Lstm::gates; ++gate) {
      find(gate);
      visit(its_matrix, input + gate * input_bytes, input_bytes);
      visit(its_bias, bias + gate * bias_bytes, bias_bytes);
      find(Lstm::gates + gate);
      visit(its_matrix, recurrent + gate * recurrent_bytes, recurrent_bytes);
    }
  }

  Lstm problem_;
  cudnnForwardMode_t mode_;
  SequenceDescriptor x_, y_;
  TensorDescriptor state_;
  Descriptor<cudnnDropoutDescriptor_t, cudnnCreateDropoutDescriptor, cudnnDestroyDropoutDescriptor>
      no_dropout_;
  Descriptor<cudnnRNNDescriptor_t, cudnnCreateRNNDescriptor, cudnnDestroyRNNDescriptor> rnn_;
  std::size_t weight_bytes_ = 0, work_bytes_ = 0, reserve_bytes_ = 0;
};

}  // namespace

std::unique_ptr<const Plan> make_plan(cudnnContext* handle, const Lstm& problem) {
  return std::make_unique<LstmPlan>(handle, problem);
}

}  // namespace spillway::kernels::nn
