#pragma once

#include <cstdint>

#include "print/cuda/ptx.h"

// The inline PTX for bulk copies and warpgroup products. Signals and panels are shared addresses.
namespace litefuse::print::ptx {

Helper mbarrier_init();              // (signal, copies)
Helper bulk_copy(int architecture);  // (shared address, offset, global address, offset, bytes, signal)
Helper mbarrier_wait();              // (signal, parity)
Helper expect();                     // (signal, bytes)
Helper send();                       // (shared address, offset, member, signal, four floats)
Helper cluster_barrier();            // ()

Helper commit_copies();           // ()
Helper await_copy_groups();       // (pending)
Helper wgmma(int64_t fragments);  // (left, right, each float4)
Helper await_wgmma();             // (pending)
Helper hold_sums();               // (float4): keeps the compiler from reading it any sooner.

}  // namespace litefuse::print::ptx
