#include "check/links.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <exception>
#include <spillway/cuda.hpp>
#include <stdexcept>

#include "clock.hpp"
#include "job.hpp"
#include "json_file.hpp"
#include "ranks.hpp"
#include "teams.hpp"

namespace bench {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LinkTrial, reader, holder, bytes_per_second, failure)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LinkTable, title, ends, trials)

namespace {

constexpr Index link_cols = 256;
constexpr Index link_row_bytes = link_cols * sizeof(Index);
/// Its multiples, which wrap round, all differ and use every bit.
constexpr Index link_factor = 0x1E37'79B9'7F4A'7C15;

/// `transfer(reader, holder, seed)` gives its seconds, or throws. No seed comes twice, so that what
/// an earlier transfer left in memory cannot pass for a lost one.
template <class Transfer>
void try_pairs(LinkTable& table, Index size_bytes, const Transfer& transfer) {
  constexpr int transfers = 3;
  const auto count = static_cast<int>(table.ends.size());
  Index seed = 0;
  for (int reader = 0; reader < count; ++reader) {
    for (int holder = 0; holder < count; ++holder) {
      if (holder == reader) continue;
      LinkTrial& trial = table.trials.emplace_back(LinkTrial{reader, holder});
      try {
        for (int i = 0; i < transfers; ++i) {
          trial.bytes_per_second =
              std::max(trial.bytes_per_second,
                       static_cast<double>(size_bytes) / transfer(reader, holder, ++seed));
        }
      } catch (const std::exception& error) {
        trial.failure = error.what();
      }
    }
  }
}

void require_moved(double moved_bytes, Index size_bytes) {
  if (moved_bytes >= static_cast<double>(size_bytes)) return;
  throw std::runtime_error{
      fmt::format("only {:.0f} of {} bytes took this link", moved_bytes, size_bytes)};
}

void require_intact(Index wrong_cells) {
  if (wrong_cells != 0)
    throw std::runtime_error{fmt::format("{} cells arrived wrong", wrong_cells)};
}

double transfer_between_devices(sw::Runtime& rt, int reader, int holder, Index rows, Index seed) {
  std::vector<Index> sent(rows * link_cols);
  for (std::uint64_t i = seed * sent.size(); Index & cell : sent)
    cell = static_cast<Index>(link_factor * i++);
  const sw::cuda::ContextPool contexts{rt};
  sw::Matrix<Index> matrix;
  {
    const sw::cuda::Context source = contexts.reserve(holder);
    sw::cuda::Buffer<Index> buffer{source, sent.size()};
    buffer.copy_from(sent);
    matrix = std::move(buffer).to_matrix(rows, link_cols);
  }
  rt.wait();
  rt.reset_stats();

  const sw::cuda::Context target = contexts.reserve(reader);
  std::optional<sw::cuda::ReadAccess<Index>> arrived;
  const double seconds = seconds_of([&] {
    arrived.emplace(target, matrix);
    target.synchronize();
  });
  require_moved(static_cast<double>(rt.stats().bytes_between_devices), rows * link_row_bytes);
  const std::vector<Index> received =
      sw::cuda::from_device(target, arrived->data(), rows, link_cols, link_cols).to_vector();
  Index wrong_cells = 0;
  for (std::size_t i = 0; i < sent.size(); ++i) wrong_cells += received[i] != sent[i] ? 1 : 0;
  require_intact(wrong_cells);
  return seconds;
}

// Each rank makes the same cells, in its run of a matrix's rows. Work goes to its first operand
// among equals, so the reader gets the holder's and compares them with its own.
double transfer_between_ranks(sw::Runtime& rt, int reader, int holder, Index rows, Index seed) {
  const auto starts = (mod(rt.arange<Index>(rt.ranks() * rows), rows) + seed * rows) * link_cols;
  const auto all = ((starts + rt.arange<Index>(link_cols).t()) * link_factor).eval();
  const auto of_rank = [&](int rank) { return all.slice({rank * rows, (rank + 1) * rows}); };
  rt.wait();
  rt.reset_stats();

  sw::Matrix<Index> differs;
  const double seconds = seconds_of([&] {
    differs = (of_rank(reader) != of_rank(holder)).eval();
    rt.wait();
  });
  const sw::Stats stats = rt.stats();
  const Vector moved = max_over_ranks(
      rt, {static_cast<double>(rt.rank() == reader ? stats.bytes_from_other_ranks : 0),
           static_cast<double>(rt.rank() == holder ? stats.bytes_to_other_ranks : 0), seconds});
  require_intact(sum(differs).item());
  require_moved(std::min(moved[0], moved[1]), rows * link_row_bytes);
  return moved[2];
}

}  // namespace

std::vector<LinkTable> try_device_links(const Machine& machine, sw::Options options,
                                        Index size_bytes) {
  const Machine::Rank& own = machine.each_rank.at(machine.rank);
  LinkTable table{machine.ranks == 1 ? "Between devices"
                                     : fmt::format("Between the devices of rank {}", machine.rank)};
  std::string failure;
  try {
    if (machine.device_names.size() > 1) {
      options =
          Team{1, own.physical, own.split, own.physical * own.split}.options(machine, options);
      options.standalone = true;
      options.block_size = sw::Bytes{std::uint64_t{1} << 30U};  // Each matrix is one block.
      sw::Runtime rt{options};
      for (const std::string& name : machine.device_names) {
        table.ends.push_back(own.split == 1
                                 ? short_name(name)
                                 : fmt::format("{} #{}", short_name(name), table.ends.size()));
      }
      try_pairs(table, size_bytes, [&](int reader, int holder, Index seed) {
        return transfer_between_devices(rt, reader, holder, size_bytes / link_row_bytes, seed);
      });
    }
  } catch (const std::exception& error) {
    failure = fmt::format("rank {}: {}", machine.rank, error.what());
  }
  for (const std::string& its : gather_texts(machine, failure)) {
    if (!its.empty()) throw std::runtime_error{its};
  }
  std::vector<LinkTable> tables;
  const std::string text =
      nlohmann::json(table).dump(-1, ' ', false, Json::error_handler_t::replace);
  for (const std::string& its : gather_texts(machine, text)) {
    tables.push_back(nlohmann::json::parse(its).get<LinkTable>());
  }
  std::erase_if(tables, [](const LinkTable& one) { return one.ends.empty(); });
  return tables;
}

LinkTable try_rank_links(const Machine& machine, sw::Options options, Index size_bytes) {
  const int count = std::min(machine.ranks, 32);
  LinkTable table{"Between ranks, over " + machine.transport};
  bool is_member = false;
  for (int i = 0; i < count; ++i) {
    const int rank = i * machine.ranks / count;
    table.ends.push_back(fmt::format("rank {}", rank));
    is_member = is_member || rank == machine.rank;
  }
  options = Team{count, 1, 1, count}.options(machine, options);
  options.block_size = sw::Bytes{static_cast<std::uint64_t>(size_bytes)};
  on_members(machine, is_member, [&](const StartRuntime& start) {
    sw::Runtime rt = start(options);
    try_pairs(table, size_bytes, [&](int reader, int holder, Index seed) {
      return transfer_between_ranks(rt, reader, holder, size_bytes / link_row_bytes, seed);
    });
  });
  return table;
}

}  // namespace bench
