// Measurements as a table and as JSON.
#pragma once

#include <string>
#include <vector>

#include "measure.hpp"
#include "settings.hpp"

namespace bench {

void print_heading(const std::vector<std::string>& devices, const Settings& settings);

void print_row(const Measurement& measurement, const Settings& settings);

/// Writes the file that compare.py and the peers read, if the settings name one.
/// @throws std::runtime_error if it cannot be written.
void write_json(const std::vector<std::string>& devices,
                const std::vector<Measurement>& measurements, const Settings& settings);

}  // namespace bench
