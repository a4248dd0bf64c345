// Spillway inside an application that runs MPI itself. Rank 0 is left free for other work. The
// others each hold some rows of a table, and get them back less the whole table's column means.
#include <mpi.h>

#include <cmath>
#include <cstdio>
#include <exception>
#include <spillway/mpi.hpp>
#include <spillway/spillway.hpp>
#include <vector>

namespace {

namespace sw = spillway;

constexpr sw::Index cols = 3;

std::vector<double> centre(MPI_Comm workers, const std::vector<double>& own) {
  sw::Runtime rt = sw::make_runtime(workers);
  const sw::Index own_rows = std::ssize(own) / cols;
  const auto X = rt.from_local_rows<double>(own_rows, cols, own);  // stacked in rank order
  return (X - mean(X, sw::per_col)).to_local_rows(own_rows);
}

// Whether `centre` agrees with the same computation in plain MPI.
bool centres_rows(MPI_Comm workers) {
  int worker = 0;
  MPI_Comm_rank(workers, &worker);
  sw::Index rows = 1000 + 500 * worker;  // The shares need not be equal.
  std::vector<double> own(rows * cols);
  std::vector<double> sums(cols);
  for (sw::Index i = 0; i < rows * cols; ++i) {
    own[i] = worker + std::sin(i);
    sums[i % cols] += own[i];
  }

  const std::vector<double> centred = centre(workers, own);

  MPI_Allreduce(MPI_IN_PLACE, sums.data(), cols, MPI_DOUBLE, MPI_SUM, workers);
  MPI_Allreduce(MPI_IN_PLACE, &rows, 1, MPI_INT64_T, MPI_SUM, workers);
  bool right = centred.size() == own.size();
  for (sw::Index i = 0; right && i < std::ssize(own); ++i) {
    right = std::abs(own[i] - sums[i % cols] / static_cast<double>(rows) - centred[i]) < 1e-9;
  }
  return right;
}

}  // namespace

int main(int argc, char** argv) {
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const bool works = rank > 0 || ranks == 1;
  MPI_Comm workers = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, works ? 0 : MPI_UNDEFINED, rank, &workers);

  int wrong = 0;
  if (works) {
    try {
      wrong = centres_rows(workers) ? 0 : 1;
    } catch (const std::exception& error) {
      std::fprintf(stderr, "mpi_embed: rank %d: %s\n", rank, error.what());
      MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Comm_free(&workers);
  }
  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) std::printf("ranks with wrong rows: %d\n", wrong);
  MPI_Finalize();
  return wrong == 0 ? 0 : 1;
}
