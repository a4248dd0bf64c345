// Measurements as a table and as JSON.
#pragma once

#include <vector>

#include "machine.hpp"
#include "measure.hpp"
#include "settings.hpp"

namespace bench {

void print_heading(const Machine& machine, const Settings& settings);

void print_row(const Machine& machine, const Outcome& outcome);

/// Writes the file that compare.py and the peers read, if the settings name one.
/// @throws std::runtime_error if it cannot be written.
void write_json(const Machine& machine, const std::vector<Outcome>& outcomes,
                const Settings& settings);

}  // namespace bench
