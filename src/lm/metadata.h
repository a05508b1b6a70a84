#pragma once

#include "litefuse/lm.h"
#include "runtime/model_file.h"

namespace litefuse::generation {

// Throws an InputError if the metadata's section is damaged.
lm::Metadata read_metadata(const ModelFile& file);

}  // namespace litefuse::generation
