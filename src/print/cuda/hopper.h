#pragma once

#include "ir/wgmma.h"
#include "print/cuda/ptx.h"

// The PTX of Hopper's asynchronous units. The emulator has a host twin of each helper.
namespace litefuse::print::ptx {

Helper mbarrier_init();               // (mbarrier, arrivals)
Helper mbarrier_arrive(bool remote);  // (mbarrier[, rank])
Helper mbarrier_expect();             // (mbarrier, bytes)
Helper mbarrier_track();              // (mbarrier)
Helper mbarrier_wait();               // (mbarrier, parity)
Helper bulk_copy(int architecture);   // (shared address, offset, global address, offset, bytes, mbarrier)
Helper multicast_copy();              // Likewise, and (mask of workgroups)
Helper tensor_copy(size_t rank);      // (shared address, offset, map, bytes, mbarrier, coordinates...)
Helper prefetch_tensor_map();         // (map)
Helper send();                        // (shared address, offset, rank, mbarrier, four floats)
Helper cluster_barrier();
Helper partial_barrier();           // (threads)
Helper set_registers(bool raises);  // (count)
Helper proxy_fence();
// (form, fragments, right address, left address or fragments..., accumulators...)
Helper wgmma();
Helper wgmma_instance(const ir::WgmmaForm& form, int64_t fragments);  // What that expands to.
Helper wgmma_commit();
Helper await_wgmma();                       // (pending groups)
Helper hold_accumulator(bool of_integers);  // (accumulator): no use of it moves across this.

}  // namespace litefuse::print::ptx
