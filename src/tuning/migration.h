#pragma once

#include <string>

#include "tuning/tuning_file.h"

namespace litefuse {

// Reads the present format, or format 2, which is lines of text. Throws an InputError that says why it cannot.
TuningFile read_tuning_file(const std::string& contents);

}  // namespace litefuse
