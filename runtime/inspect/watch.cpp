#include "runtime/inspect/watch.hpp"

#include <cstdio>
#include <utility>

#include "runtime/inspect/report.hpp"
#include "runtime/inspect/trace.hpp"

namespace spillway::runtime {
namespace {

template <class Write>
void write_or_complain(const char* what, const Write& write) noexcept {
  try {
    write();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "spillway: no %s: %s\n", what, error.what());
  }
}

}  // namespace

void watch(Engine& engine, const Options& options) {
  std::filesystem::path trace = options.trace.value_or(std::filesystem::path());
  const bool reports = engine.settings().memory.timed;
  if (!trace.empty()) {
    engine.on_every_rank("starting a trace", [&] {
      if (engine.rank() == 0) check_trace_path(trace);
    });
    trace = std::filesystem::absolute(trace);
    engine.start_timeline();
  } else if (!reports) {
    return;
  }
  engine.before_shutdown([&engine, trace, reports](bool is_last) mutable {
    if (!trace.empty()) {
      write_or_complain("trace", [&] { write_trace(engine, std::exchange(trace, {})); });
    }
    if (reports && is_last) {
      write_or_complain("report", [&] { std::fputs(format_report(engine).c_str(), stderr); });
    }
  });
}

}  // namespace spillway::runtime
