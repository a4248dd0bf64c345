#include <gmock/gmock.h>

#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "tests/support/failure.hpp"
#include "tests/support/pressure.hpp"
#include "tests/support/shared_folder.hpp"

namespace spillway::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Key;
using testing::Not;

std::string explained(const Matrix<double>& matrix) {
  std::ostringstream text;
  explain(matrix, text);
  return text.str();
}

SPILLWAY_PRESSURE_SUITE(Explaining);

TEST_P(Explaining, ShowsOnePassForTheRidgeStepAndRunsNothing) {
  start({.device = 64});
  const auto x = panels(8).matrix;
  const auto p = rt().full<double>(panel_cols, 1, 1).eval();
  const auto step = matmul(x.t(), matmul(x, p));
  reset_stats();
  const std::string text = explained(step);
  EXPECT_EQ(settled_stats().tasks, 0);
  EXPECT_THAT(text, HasSubstr("from 4096 x 64 double, 8 blocks of up to 512 x 64"));
  EXPECT_THAT(text,
              HasSubstr("1. multiply, row sum, multiply -> column sum: 8 tasks, reading 2.00 MiB"));
  EXPECT_THAT(text, HasSubstr(job_size() == 1 ? "2. merge: 1 task," : "2. merge: "));
  if (job_size() == 1) {
    EXPECT_THAT(text, Not(HasSubstr("3. ")));
  }
  EXPECT_THAT(explained(step.eval()), HasSubstr("evaluated already"));
  if (job_size() == 1) {  // Each rank merges its own parts first.
    EXPECT_EQ(settled_stats().tasks, 9);
  }
}

TEST_P(Explaining, ListsOperationsAndSaysWhatIsStoredAndWhy) {
  start({.device = 32});
  Matrix<double> x;
  {
    const Label label(rt(), "the \"points\"");
    x = panels(8).matrix;
  }
  const std::string text = explained(logsumexp(matmul(x, x.t()), per_row));
  EXPECT_THAT(text, HasSubstr(R"(: #1 "the \"points\"")"));
  EXPECT_THAT(text, HasSubstr(R"(#2 = matmul(#1 "the \"points\"", #1 "the \"points\"".t()))"));
  EXPECT_THAT(text, HasSubstr("4096 x 4096 double, made again when it is read: it is read more "
                              "than once, but 128.00 MiB would take too much of the budgets"));
  EXPECT_THAT(
      text,
      HasSubstr("= max(#2, per_row): 4096 x 1 double, stored (32.00 KiB): it cannot be made"));
  EXPECT_THAT(text, HasSubstr("4096 x 4096 double, fused"));
  EXPECT_THAT(text, HasSubstr("it is the result"));
  EXPECT_THAT(explained(matmul(x, x.t())), HasSubstr("it cannot run: "));
}

TEST_P(Explaining, ShowsOperationsThatStartAtTheirCall) {
  start({.device = 64});
  const auto x = panels(8).matrix;
  const auto sparse = (x < 100).to_sparse();
  const auto running = cumsum(x, per_col);
  EXPECT_THAT(explained(sum(running)), HasSubstr("made by cumsum"));
  EXPECT_THAT(explained(2 * sqrt(sparse)), HasSubstr("= sqrt(#1)"));
  EXPECT_THAT(explained(matmul(sparse, x.slice({0, panel_cols}))),
              HasSubstr("= fold sparse rows("));
  reset_stats();
  const auto of = [](const auto& make) {
    std::ostringstream text;
    explain(make, text);
    return text.str();
  };
  const std::string scan = of([&] { return cumsum(exp(x), per_col); });
  EXPECT_THAT(scan, HasSubstr("#2 = exp(#1): 4096 x 64 double, made a block at a time"));
  EXPECT_THAT(scan, HasSubstr("= cumsum(#2, "));
  EXPECT_THAT(of([&] { return sort(x, per_col); }), HasSubstr("= sort("));
  EXPECT_THAT(of([&] { return cholesky(matmul(x.t(), x)); }), HasSubstr("= cholesky("));
  EXPECT_THAT(of([&] { return lstsq(x, x.slice(all, {0, 1})); }), HasSubstr("= qr("));
  EXPECT_EQ(settled_stats().tasks, 0);
}

TEST_P(Explaining, ForeseesTheBytesThatMove) {
  SPILLWAY_REQUIRE_ONE_PROCESS();
  start({.device = 64, .host = 64, .split = 2});
  const auto x = panels(8).matrix;
  EXPECT_THAT(explained(x + 1), HasSubstr("to move: 0 B from the host"));
  offload(x);
  const auto totals = sum(x, per_col);
  EXPECT_THAT(explained(totals), HasSubstr("2.00 MiB from the host"));
  EXPECT_THAT(explained(totals), HasSubstr("512 B between devices"));
  reset_stats();
  std::ignore = totals.eval();
  EXPECT_EQ(settled_stats().bytes_to_device, 8 * panel_size.count);
  EXPECT_EQ(settled_stats().bytes_between_devices, 512);
}

TEST_P(Explaining, DoesNotChangeLaterPlans) {
  start({.device = 64});
  const auto held = rt().random_normal<double>(8 * panel_rows, panel_cols, 1);
  const std::string first = explained(sum(held));
  EXPECT_EQ(explained(sum(held)), first);
  std::ignore = sum(held).item();
  EXPECT_NE(explained(sum(held)), first);  // Now it would be stored.
  EXPECT_THROW(explain(Matrix<double>()), ArgumentError);
}

TEST_P(Explaining, TheRuntimeDescribesItsSettings) {
  start({.device = 64, .host = 8, .split = 2});
  EXPECT_EQ(rt().on_gpu(), on_gpu());
  EXPECT_THAT(rt().describe(),
              testing::AllOf(HasSubstr("device_memory: 16.00 MiB\nhost_memory: 2.00 MiB\n"),
                             HasSubstr("\ndevice 1: "), HasSubstr("BLAS: OpenBLAS")));
}

struct Trace {
  explicit Trace(const std::filesystem::path& path) {
    const auto document = nlohmann::json::parse(std::ifstream(path));
    std::map<Index, std::string> lanes;
    for (const auto& event : document.at("traceEvents")) {
      const std::string name = event.at("name");
      if (name == "process_name") processes.insert(event.at("args").at("name").get<std::string>());
      if (name == "thread_name") {
        EXPECT_TRUE(lanes.emplace(event.at("tid"), event.at("args").at("name")).second) << event;
        EXPECT_LT(event.at("tid").get<Index>(), 200 * job_size())
            << "ids must fit 32 bits on any number of ranks";
      }
      if (event.at("ph") != "X") continue;
      Total& total = totals[name];
      total.lanes.insert(lanes.at(event.at("tid")));
      total.bytes += event.at("args").at("bytes").get<Index>();
      total.tasks += event.at("args").at("tasks").get<Index>();
      total.first = std::min(total.first, event.at("ts").get<double>());
      total.last =
          std::max(total.last, event.at("ts").get<double>() + event.at("dur").get<double>());
    }
  }

  struct Total {
    std::set<std::string> lanes;
    Index bytes = 0, tasks = 0;
    double first = INFINITY, last = 0;
  };
  std::set<std::string> processes;
  std::map<std::string, Total> totals;
};

SPILLWAY_PRESSURE_SUITE(Tracing);

TEST_P(Tracing, RecordsEveryKindOfWorkUnderItsLabel) {
  const SharedFolder folder;
  Options traced = options_for({.device = 6, .host = 4, .disk = 64, .split = 2});
  traced.trace = folder.path() / "run.json";
  const std::string awkward = "\"fit\"\\\n\xff";
  {
    Runtime runtime(traced);
    offload(upload_counting(runtime, {panel_rows, panel_cols}).matrix);
    const Index blocks = Index{24} * job_size();
    const auto x = upload_counting(runtime, {blocks * panel_rows, panel_cols}).matrix;
    const Label outer(runtime, "job");
    std::ignore = sum(x).item();
    const Label inner(runtime, awkward);
    runtime.parfor(0, 5, [&](Index i) { std::ignore = max(x.slice({i, i + 2})).item(); },
                   {.rank_local = true});
  }
  if (job_rank() != 0) return;
  const Trace trace(*traced.trace);
  const auto& totals = trace.totals;
  const std::string label = "job / \"fit\"\\\n\uFFFD";
  EXPECT_EQ(trace.processes.size(), 3 * job_size());
  EXPECT_THAT(totals.at(label + ": cells -> max").lanes, Contains(HasSubstr("compute")));
  EXPECT_EQ(totals.at(label + ": cells -> max").tasks, 5);
  EXPECT_EQ(totals.at("job: cells -> sum").tasks, 24 * job_size());
  EXPECT_THAT(totals.at("job: fetch from host").lanes, testing::ElementsAre("copies in"));
  EXPECT_GE(totals.at("upload").bytes, 12 * job_size() * panel_size.count);
  EXPECT_THAT(totals, Contains(Key(label + ": iteration 4")));
  EXPECT_THAT(totals, Contains(Key("job: fetch from disk")));
  EXPECT_THAT(totals, Contains(Key(HasSubstr("to disk"))));
  for (const auto& [name, total] : totals) EXPECT_GE(total.first, -1000) << name;
  EXPECT_THAT(totals, Contains(Key(HasSubstr("to host"))));
  EXPECT_EQ(totals.contains("job: exchange"), job_size() > 1);
  // The devices' clocks agree with the host's: a kernel lies within the scope that waited for it.
  constexpr double microseconds_of_doubt = 20000;
  EXPECT_GT(totals.at("job: cells -> sum").first, totals.at("job").first - microseconds_of_doubt);
  EXPECT_LT(totals.at("job: cells -> sum").last, totals.at("job").last + microseconds_of_doubt);
}

TEST_P(Tracing, APathThatCannotBeWrittenIsRefusedAtTheStart) {
  Options traced = options();
  traced.trace = spill_folder().path() / "missing" / "run.json";
  EXPECT_THAT(failure_of<Error>([&] { return Runtime(traced); }), HasSubstr("run.json"));
}

}  // namespace
}  // namespace spillway::test
