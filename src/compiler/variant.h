#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace litefuse {

// The ways to compute a convolution or a matmul. One kernel may combine several.
enum class Variant : uint8_t {
  kDirect,           // A thread takes one output pixel, and reads its input in place.
  kBlocked,          // A thread takes several pixels, which share weights and overlapping taps.
  kTiled,            // A workgroup first copies its input, with the halo, to shared memory.
  kMatrix,           // On tensor cores.
  kConstantWeights,  // With the weights in constant memory.
  kTextureWeights,   // With the weights in a texture.
  kWinograd,         // F(4x4, 3x3).
  kPipelined,        // Hopper GEMM: wgmma, with pipelined loads of both operands.
};

constexpr std::array<std::string_view, 8> kVariantNames = {
    "direct", "blocked", "tiled", "matrix", "constant_weights", "texture_weights", "winograd", "pipelined"};

constexpr std::string_view name(Variant variant) { return kVariantNames.at(static_cast<size_t>(variant)); }

}  // namespace litefuse
