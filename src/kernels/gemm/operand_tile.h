#pragma once

#include <functional>
#include <vector>

#include "kernels/access/source.h"

// A tile of one matmul operand in shared memory, and the threads that fill it.
namespace litefuse::kernels {

enum class TileLayout : uint8_t {
  kPadded,        // Row-major, with one spare vector in each row against bank conflicts.
  kSwizzled,      // Columns of 128 bytes, with the swizzle that wgmma and TMA know; see ir/wgmma.h.
  kCoreMatrices,  // Weights that were packed for wgmma. Only bulk copies write such a tile.
};

// `outer` counts along M or N, and `k` along K.
struct TileFormat {
  ElementType element = ElementType::kF16;
  int64_t outer = 0;
  int64_t k = 0;
  TileLayout layout = TileLayout::kPadded;
  bool transposed = false;  // Neighbours in memory are neighbours along M or N, rather than along K.

  int64_t rows() const { return transposed ? k : outer; }
  int64_t row_length() const { return transposed ? outer : k; }
  int64_t pitch() const;  // Elements that a row takes, with its padding.
  int64_t elements() const { return rows() * pitch(); }
  int64_t bytes() const { return elements() * byte_size(element); }
};

struct OperandTile {
  TileFormat format;
  ir::Memory memory;
  Index start;
  Index first_outer;  // Added to every coordinate, for a tile that several teams divide among themselves.
  Index first_k;

  OperandTile from(const Index& outer, const Index& k) const {
    return {format, memory, start, first_outer + outer, first_k + k};
  }
  Index address(const Index& outer, const Index& k) const;
};

// Consecutive threads of a workgroup.
struct Threads {
  Index id;
  int64_t count = 0;
};

// One 16-byte vector on its way into a tile.
struct TileWrite {
  ir::Memory memory;
  Index address;
  Values lanes;
  Value guard;
};

using OperandReader = std::function<Value(const Index& outer, const Index& k)>;

// How threads divide the vectors of a tile, so that their loads are wide and coalesced.
struct GatherOrder {
  int64_t run = 1;            // Neighbouring vectors that one thread takes. It divides a row.
  bool down_columns = false;  // Neighbouring threads take neighbouring rows, as when the tile transposes its source.
};

// This thread's share of filling the tile.
std::vector<TileWrite> gather_tile(const OperandTile& tile, const Threads& threads, const OperandReader& read,
                                   const GatherOrder& order = {});

// Fills a swizzled tile by TMA, from a tensor map whose box is one 128-byte column of it. `origin` has the coordinates
// of the tile's first element, innermost first. Each copy arrives once at the mbarrier.
void copy_tile(KernelBuilder& k, const OperandTile& tile, int tensor_map, Coords origin, const Index& mbarrier);
int count_tensor_copies(const TileFormat& format);

}  // namespace litefuse::kernels
