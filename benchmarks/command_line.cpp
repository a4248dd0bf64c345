#include "command_line.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>

#include "everyday/timing.hpp"
#include "programs.hpp"

namespace bench {
namespace {

void add_check_machine(CLI::App& app, Settings& settings) {
  CLI::App* command = app.add_subcommand(
      "check-machine", "Check the links, the bits and the scaling, and write one page about them");
  command->add_option("page", settings.page_path, "The HTML file to write")
      ->required()
      ->check([](const std::string& path) { return path.empty() ? "must not be empty" : ""; });
  command->add_flag("--quick", settings.quick, "Tiny problems, whose times mean little");
  command->fallthrough();
  for (const char* name : {"workloads", "--rows", "--cols", "--scaling", "--json", "--read",
                           "--program", "--cases", "--dry-run"}) {
    command->excludes(app.get_option(name));
  }
}

void add_everyday(CLI::App& app, Settings& settings) {
  CLI::App* command =
      app.add_subcommand("everyday", "Time everyday programs, instead of the workloads");
  const CLI::Option* names = command->add_option("programs", "What to run; the set by default")
                                 ->expected(0, -1)
                                 ->allow_extra_args();
  const CLI::Option* set =
      command->add_option("--set", "What Spillway was tuned on, variations, solvers, or arrays")
          ->check(CLI::IsMember({"tuned", "varied", "solvers", "arrays"}))
          ->default_val("tuned");
  command->callback([names, set, &settings] {
    const std::vector<std::string> members = everyday::names_in(set->as<std::string>());
    for (const std::string& name : names->results()) {
      const std::string problem = CLI::IsMember(members)(name);
      if (!problem.empty()) throw CLI::ValidationError{"--set " + set->as<std::string>(), problem};
    }
    settings.everyday = names->empty() ? members : names->results();
  });
  command->fallthrough();
  for (const char* name : {"workloads", "--rows", "--cols", "--scaling", "--type", "--warm-up",
                           "--read", "--program", "--cases"}) {
    command->excludes(app.get_option(name));
  }
}

/// For a subcommand that chooses its own work.
void exclude_workloads(CLI::App& app, CLI::App& command) {
  command.fallthrough();
  for (const char* name : {"workloads", "--rows", "--cols", "--scale", "--scaling", "--type",
                           "--warm-up", "--read", "--program", "--cases", "--dry-run"}) {
    command.excludes(app.get_option(name));
  }
}

constexpr int most_posed_ranks = 1 << 16;

void add_control_plane(CLI::App& app, Settings& settings) {
  CLI::App* command = app.add_subcommand(
      "control-plane", "Time steps whose kernels cost nothing, instead of the workloads");
  command->add_option("blocks", settings.control_plane_blocks, "Blocks of the main operand")
      ->required()
      ->check(CLI::Range(Index{1}, Index{std::numeric_limits<std::int32_t>::max()}));
  command
      ->add_option("--pose-as-one-of", settings.posed_ranks,
                   "Be one of this many ranks, each with that many blocks, with kernels off")
      ->check(CLI::Range(2, most_posed_ranks));
  exclude_workloads(app, *command);
  command->excludes(app.get_option("--block-size"));
}

void add_predict(CLI::App& app, Settings& settings) {
  CLI::App* command =
      app.add_subcommand("predict", "Predict the scaling over GPUs that are not at hand");
  const auto machine = std::make_shared<Prediction>();
  const auto add = [&](const char* name, auto& value, const char* text, double least, double most) {
    command->add_option(name, value, text)->check(CLI::Range(least, most))->capture_default_str();
  };
  add("--gpus", machine->gpus, "The sizes of the jobs", 2, most_posed_ranks);
  add("--gpus-per-node", machine->gpus_per_node, "Larger jobs go over the network", 1,
      most_posed_ranks);
  add("--gib-per-gpu", machine->gib_per_gpu, "Of the main operand", 0.001, 1024);
  add("--memory-rate", machine->memory_rate, "A GPU's own, in GB/s", 0.001, 1e6);
  add("--node-rate", machine->node_rate, "A GPU's link within a node, in GB/s", 0.001, 1e6);
  add("--network-rate", machine->network_rate, "A GPU's link to other nodes, in GB/s", 0.001, 1e6);
  add("--node-latency", machine->node_latency, "Of a hop within a node, in us", 0, 1e6);
  add("--network-latency", machine->network_latency, "Of a hop between nodes, in us", 0, 1e6);
  command->callback([machine, &settings] { settings.prediction = *machine; });
  exclude_workloads(app, *command);
  for (const char* name : {"--json", "--split", "--devices", "--transport"})
    command->excludes(app.get_option(name));
}

}  // namespace

std::optional<int> parse_command_line(int argc, char** argv, Settings& settings) {
  const auto workloads = all_workloads();
  std::vector<std::string> known;
  std::string footer = "Workloads:\n";
  for (const Workload& workload : workloads) {
    known.emplace_back(workload.name);
    footer += fmt::format("  {:<17}{}\n", workload.name, workload.summary);
  }
  known.emplace_back("info");
  footer += fmt::format("\n  {:<17}{}\n", "info", "describe the build and the devices instead");

  std::vector<std::string> chosen;
  std::optional<std::uint64_t> device_bytes;
  std::optional<std::uint64_t> block_bytes;
  std::string study;
  std::string transport;
  const CLI::Range extent{Index{1}, Index{std::numeric_limits<std::int32_t>::max()}};
  const CLI::AsSizeValue size{/*kb_is_1000=*/false};

  CLI::App app{"Checks and times Spillway's benchmark workloads.", "spillway-bench"};
  app.footer(footer);
  app.add_option("workloads", chosen, "What to run; by default all but planning and spill-solve")
      ->check(CLI::IsMember(known));
  app.add_option("--rows", settings.rows, "Rows of the main operand, or of each fit's slice")
      ->check(extent);
  app.add_option("--cols", settings.cols, "Columns of the main operand")->check(extent);
  app.add_option(
      "--scale", settings.scale,
      "Multiplies the data's size and a spill workload's budget, or a loop's iterations");
  app.add_option("--scaling", study,
                 "Compare with one device; weak multiplies the work by the devices of all ranks")
      ->check(CLI::IsMember({"strong", "weak"}));
  app.add_option("--type", settings.type,
                 "Element type; by default float for kmeans and lenet, else double")
      ->check(CLI::IsMember({"float", "double"}));
  app.add_option("--devices", settings.runtime.devices, "auto, cpu, cuda or a list like cuda:0,2");
  app.add_option("--split", settings.runtime.split, "Logical devices per physical one");
  app.add_option("--transport", transport, "How blocks travel between ranks")
      ->check(CLI::IsMember({"auto", "nccl", "mpi"}));
  app.add_option("--device-memory", device_bytes,
                 "Each device's budget; 8 GiB for the spill workloads, or 4 with float")
      ->transform(size);
  app.add_option("--block-size", block_bytes, "The largest block")->transform(size);
  app.add_option("--runs", settings.runs, "Timed runs, of which the median is reported")
      ->check(CLI::Range(1, 1'000'000));
  app.add_option("--warm-up", settings.warm_up_seconds, "Seconds of untimed runs; 0.1 by default")
      ->check(CLI::Range(0.0, 3600.0));
  app.add_option("--json", settings.json_path, "Also write the results to this file");
  app.add_option("--read", settings.read_path, "Time the reading of this file, and nothing else")
      ->excludes("workloads", "--scaling");
  app.add_option("--program", settings.program, "Run this whole program once, and nothing else")
      ->check(CLI::IsMember(program_names()))
      ->excludes("workloads", "--scaling", "--read", "--type");
  app.add_option("--cases", settings.cases_path,
                 "Run a JSON list of objects, each with a workload's name and any of type, rows, "
                 "cols, scale, split and runs")
      ->excludes("workloads", "--read", "--program");
  app.add_option("--check-size", settings.check_bytes,
                 "Check a tall operand larger than this on its first rows only")
      ->transform(size);
  app.add_flag("--keep-runtime", settings.keep_runtime,
               "Let cases with the same settings share a runtime, which saves starting it");
  app.add_flag("!--no-ceilings", settings.ceilings, "Do not measure the machine's ceilings");
  app.add_flag("--dry-run", settings.dry_run, "Report the shapes, and run nothing")
      ->excludes("--read", "--program");

  app.require_subcommand(0, 1);
  add_everyday(app, settings);
  add_check_machine(app, settings);
  add_control_plane(app, settings);
  add_predict(app, settings);

  try {
    app.parse(argc, argv);
    if (std::isnan(settings.scale) || settings.scale <= 0 || settings.scale > 1e6) {
      throw CLI::ValidationError{"--scale", "must be above 0 and at most 1e6"};
    }
    settings.info = std::erase(chosen, "info") > 0;
    if (settings.info && !chosen.empty()) throw CLI::ValidationError{"info", "takes no workloads"};
  } catch (const CLI::ParseError& error) {
    return app.exit(error);
  }

  if (!study.empty()) settings.study = study == "weak" ? Study::weak : Study::strong;
  if (transport == "auto") settings.runtime.transport = sw::Transport::automatic;
  if (transport == "nccl") settings.runtime.transport = sw::Transport::nccl;
  if (transport == "mpi") settings.runtime.transport = sw::Transport::mpi;
  if (device_bytes) settings.runtime.device_memory = sw::Bytes{*device_bytes};
  if (block_bytes) settings.runtime.block_size = sw::Bytes{*block_bytes};
  for (const std::string& name : chosen) settings.workloads.push_back(&find_workload(name));
  for (const Workload& workload : workloads) {
    if (chosen.empty() && !workload.on_request) settings.workloads.push_back(&workload);
  }
  return std::nullopt;
}

}  // namespace bench
