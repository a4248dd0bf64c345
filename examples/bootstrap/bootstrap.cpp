// Confidence intervals for a linear regression, by the bootstrap. Each iteration of a parfor fits
// one resample of the rows, and a Collector gathers the coefficients from all devices and ranks.
#include <cstdio>
#include <spillway/spillway.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "common/program.hpp"

namespace {

namespace sw = spillway;
using example::require;
using sw::Index;
using Matrix = sw::Matrix<double>;

constexpr const char* usage = R"(usage: bootstrap FILE [RESAMPLES]
The last column is the response. Prints the intercept b0 and a coefficient for each other column,
with 95% percentile intervals. There are 1000 resamples by default.
)";

// The resample's number is its seed, so it does not matter where or when it is drawn.
Matrix fit_resample(sw::Runtime& rt, const Matrix& X, const Matrix& y, Index number) {
  const auto rows = rt.random_integers(X.rows(), 1, 0, X.rows(), /*seed=*/number);
  return lstsq(take_rows(X, rows), take_rows(y, rows));
}

// A row of coefficients for each resample.
Matrix bootstrap(sw::Runtime& rt, const Matrix& X, const Matrix& y, Index resamples) {
  sw::Collector fits(rt.zeros<double>(resamples, X.cols()));
  rt.parfor(0, resamples,
            [&](Index i) { fits.set({i, i + 1}, sw::all, fit_resample(rt, X, y, i).t()); },
            {.progress = true});
  return fits.result();
}

// The residuals of a least-squares fit are at right angles to every column.
void check_fit(const Matrix& X, const Matrix& y, const Matrix& fit) {
  const Matrix products = matmul(X.t(), y - matmul(X, fit));
  const Matrix scale = norm(X, sw::per_col).t() * norm(abs(y) + matmul(abs(X), abs(fit)));
  require(min(abs(products) <= 1e-10 * scale).item() != 0,
          "check failed: the fit does not minimise the squared residuals");
}

void run(const example::Arguments& arguments) {
  if (arguments.empty() || arguments.size() > 2) throw example::UsageError{"wrong arguments"};
  const Index resamples =
      arguments.size() == 2 ? example::parse_number("RESAMPLES", arguments[1], 2) : 1000;

  sw::Runtime rt;
  const Matrix table = example::read_finite(rt, arguments[0]).to_dense();
  require(table.rows() > table.cols(), "the file must have more rows than columns");
  const Index last = table.cols() - 1;
  const Matrix X =
      sw::hstack({rt.full<double>(table.rows(), 1, 1), table.slice(sw::all, {0, last})});
  const Matrix y = table.slice(sw::all, {last, last + 1});
  eval(X, y);  // Otherwise each iteration would make them again.
  const Matrix fit = lstsq(X, y);
  check_fit(X, y, fit);

  const Matrix fits = bootstrap(rt, X, y, resamples);
  std::vector<double> bounds;
  try {
    bounds = quantiles(fits, {0.025, 0.975}).t().to_vector();
  } catch (const sw::NumericError& error) {  // A failed fit is thrown by the read that needs it.
    throw std::runtime_error{std::string("a resample has too few distinct rows: ") + error.what()};
  }
  const Matrix again = fit_resample(rt, X, y, resamples - 1).t();
  require(norm(fits.slice({resamples - 1, resamples}) - again).item() <= 1e-9 * norm(again).item(),
          "check failed: the last resample's fit differs outside the loop");

  const auto estimates = fit.to_vector();  // Every rank reads, and one prints.
  if (rt.rank() != 0) return;
  for (std::size_t i = 0; i < estimates.size(); ++i) {
    std::printf("b%zu: %.6g, from %.6g to %.6g\n", i, estimates[i], bounds[2 * i],
                bounds[2 * i + 1]);
  }
}

}  // namespace

int main(int argc, char** argv) {
  return example::run_program("bootstrap", usage, {argv + 1, argv + argc}, run);
}
