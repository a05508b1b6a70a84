#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/options.h"
#include "selftest/net.h"

// The ways in which a case can be compiled.
namespace litefuse::test {

std::vector<Storage> storages_of(const Target& target);
// Those that can matter to the graph, after the compiler's own choice.
std::vector<std::optional<Variant>> variants_for(const Graph& graph, const Target& target, Precision precision);
CompileOptions options_for(Precision precision, Storage storage, std::optional<Variant> variant, int64_t seed);
// At random, but for a precision or a storage that is given.
CompileOptions draw_options(const Graph& graph, const Target& target, Random& random,
                            std::optional<Precision> precision = {}, std::optional<Storage> storage = {});

// Winograd's transforms spread a NaN or an infinity beyond its window, which is why that variant must be asked for.
bool can_match(const Net& net, const CompileOptions& options);

// As in "in f32 with buffer, variant any and seed 0".
std::string describe(const CompileOptions& options);

}  // namespace litefuse::test
