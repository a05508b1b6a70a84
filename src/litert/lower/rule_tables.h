#pragma once

#include <span>
#include <vector>

#include "litert/lower/rule.h"

// Each file of rules in litert/ops and litert/quantized ends in one of these tables.
namespace litefuse::lowering {

std::span<const Rule> arithmetic_rules();
std::span<const Rule> audio_rules();
std::span<const Rule> constant_rules();
std::span<const Rule> index_rules();
std::span<const Rule> layer_rules();
std::span<const Rule> lstm_rules();
std::span<const Rule> movement_rules();
std::span<const Rule> pool_rules();
std::span<const Rule> random_rules();
std::span<const Rule> recurrent_rules();
std::span<const Rule> reduce_window_rules();
std::span<const Rule> sampling_rules();
std::span<const Rule> scatter_rules();
std::span<const Rule> slice_rules();
std::span<const Rule> stablehlo_rules();

// For ops on quantized activations, which get their constants as stored.
std::span<const Rule> quantized_rules();
std::span<const Rule> quantized_function_rules();
std::span<const Rule> quantized_normalization_rules();
std::span<const Rule> quantized_pool_rules();

std::span<const Rule> complex_rules();

// What an op works on, as far as that decides its rule.
enum class Domain : uint8_t { kPlain, kQuantized, kComplex };

// `known` tells whether a tensor is a constant while loading.
Domain domain_of(const model::Subgraph& subgraph, const model::Op& op, const std::function<bool(int)>& known);

// Null if the op is not supported.
const Rule* find_rule(const model::Op& op, Domain domain);

// The rules of all tables. A name may come more than once.
std::vector<Rule> all_rules();

}  // namespace litefuse::lowering
