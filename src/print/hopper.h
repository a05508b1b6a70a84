#pragma once

#include <cstdint>

#include "print/ptx.h"

// The inline PTX for bulk copies and warpgroup products. Signals and panels are shared addresses.
namespace litefuse::print::ptx {

Helper open_signal();                // (signal, copies)
Helper bulk_copy(int architecture);  // (shared address, offset, global address, offset, bytes, signal)
Helper await_signal();               // (signal, parity)
Helper expect();                     // (signal, bytes)
Helper send();                       // (shared address, offset, member, signal, four floats)
Helper cluster_barrier();            // ()

Helper end_batch();                       // ()
Helper await_batches();                   // (pending)
Helper panel_product(int64_t fragments);  // (left, right, each float4)
Helper await_products();                  // (pending)
Helper hold_sums();                       // (float4): keeps the compiler from reading it any sooner.

}  // namespace litefuse::print::ptx
