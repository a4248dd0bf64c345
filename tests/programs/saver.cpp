// The program that kill_saver.sh kills.
//   spillway-test-saver save PATH [COUNT]  saves one generation after another, for ever by default
//   spillway-test-saver check PATH         prints the generation, if every matrix belongs to it
#include <unistd.h>

#include <exception>
#include <filesystem>
#include <iostream>
#include <limits>
#include <spillway/spillway.hpp>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

namespace sw = spillway;
using sw::Index;

sw::Matrix<double> dense_of(sw::Runtime& rt, Index generation) {
  return rt.random_uniform<double>(4000, 64, generation);
}

sw::Matrix<float> sparse_of(sw::Runtime& rt, Index generation) {
  return sw::one_hot<float>(rt.random_integers(3000, 1, 0, 50, generation), 50);
}

Index checked_generation(sw::Runtime& rt, const std::string& path) {
  const sw::Checkpoint saved(rt, path);
  const Index generation = saved.load<Index>("generation").item();
  if (saved.load<double>("dense").to_vector() != dense_of(rt, generation).to_vector() ||
      saved.load<float>("sparse").to_vector() != sparse_of(rt, generation).to_vector()) {
    throw std::runtime_error("the matrices are not those of their generation");
  }
  return generation;
}

void save_generations(sw::Runtime& rt, const std::string& path, Index count) {
  std::cout << "rank " + std::to_string(rt.rank()) + " is " + std::to_string(getpid()) + "\n"
            << std::flush;
  Index generation = std::filesystem::exists(path) ? checked_generation(rt, path) : 0;
  for (; count > 0; --count) {
    ++generation;
    sw::save(path, {{"dense", dense_of(rt, generation)},
                    {"sparse", sparse_of(rt, generation)},
                    {"generation", rt.full<Index>(1, 1, generation)}});
    if (rt.rank() == 0) std::cout << "saved " + std::to_string(generation) + "\n" << std::flush;
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  try {
    sw::Runtime rt;
    if (arguments.at(0) == "check") {
      std::cout << checked_generation(rt, arguments.at(1)) << '\n';
    } else {
      save_generations(
          rt, arguments.at(1),
          arguments.size() > 2 ? std::stoll(arguments[2]) : std::numeric_limits<Index>::max());
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
