#pragma once

#include <cstdint>

#include "backends/metal/objc.h"

// The part of Foundation and Metal that litefuse uses. All of it is in macOS 12.
namespace litefuse::metal {

using Count = uint64_t;  // NSUInteger.

// MTLSize and MTLOrigin.
struct Triple {
  Count x = 0;
  Count y = 0;
  Count z = 0;
};

constexpr int64_t kFamilyApple7 = 1007;
constexpr int64_t kFamilyMac2 = 2002;
constexpr Count kLanguageVersion24 = (2 << 16) + 4;
constexpr Count kStorageShared = 0;
constexpr Count kStoragePrivate = 2;
constexpr Count kStorageShift = 4;  // Within MTLResourceOptions.
constexpr Count kTexture2d = 2;
constexpr Count kTexture2dArray = 3;
constexpr Count kTexture3d = 7;
constexpr Count kTextureBuffer = 9;
constexpr Count kRgba16Float = 115;
constexpr Count kRgba32Float = 125;
constexpr Count kUsageReadAndWrite = 1 | 2;
constexpr Count kDispatchConcurrent = 1;
constexpr Count kBarrierBuffersAndTextures = 1 | 2;
constexpr Count kStatusCompleted = 4;

// NSObject, NSString, NSArray and NSError
constexpr Method<Count()> kCount{"count"};
constexpr Method<Id(Count)> kObjectAt{"objectAtIndex:"};

// MTLDevice
constexpr Method<Id()> kName{"name"};
constexpr Method<bool()> kIsLowPower{"isLowPower"};
constexpr Method<bool()> kHasUnifiedMemory{"hasUnifiedMemory"};
constexpr Method<bool(int64_t)> kSupportsFamily{"supportsFamily:"};
constexpr Method<Count()> kMaxBufferLength{"maxBufferLength"};
constexpr Method<Count()> kMaxThreadgroupMemory{"maxThreadgroupMemoryLength"};
constexpr Method<Count(Count)> kTextureBufferAlignment{"minimumTextureBufferAlignmentForPixelFormat:"};
constexpr Method<Id()> kNewQueue{"newCommandQueue"};
constexpr Method<Id(Count, Count)> kNewBuffer{"newBufferWithLength:options:"};
constexpr Method<Id(Id)> kNewTexture{"newTextureWithDescriptor:"};
constexpr Method<Id(Id, Id, Id*)> kNewLibrary{"newLibraryWithSource:options:error:"};
constexpr Method<Id(Id, Id*)> kNewPipeline{"newComputePipelineStateWithFunction:error:"};

// MTLBuffer
constexpr Method<void*()> kContents{"contents"};
constexpr Method<Id(Id, Count, Count)> kNewTextureInBuffer{"newTextureWithDescriptor:offset:bytesPerRow:"};

// MTLTextureDescriptor
constexpr Method<void(Count)> kSetTextureType{"setTextureType:"};
constexpr Method<void(Count)> kSetPixelFormat{"setPixelFormat:"};
constexpr Method<void(Count)> kSetWidth{"setWidth:"};
constexpr Method<void(Count)> kSetHeight{"setHeight:"};
constexpr Method<void(Count)> kSetDepth{"setDepth:"};
constexpr Method<void(Count)> kSetArrayLength{"setArrayLength:"};
constexpr Method<void(Count)> kSetStorageMode{"setStorageMode:"};
constexpr Method<void(Count)> kSetUsage{"setUsage:"};

// MTLCompileOptions, MTLLibrary and MTLComputePipelineState
constexpr Method<void(bool)> kSetFastMath{"setFastMathEnabled:"};
constexpr Method<void(Count)> kSetLanguageVersion{"setLanguageVersion:"};
constexpr Method<Id(Id)> kNewFunction{"newFunctionWithName:"};
constexpr Method<Count()> kMaxThreads{"maxTotalThreadsPerThreadgroup"};
constexpr Method<Count()> kExecutionWidth{"threadExecutionWidth"};

// MTLCommandQueue and MTLCommandBuffer
constexpr Method<Id()> kCommandBuffer{"commandBuffer"};
constexpr Method<Id(Count)> kComputeEncoder{"computeCommandEncoderWithDispatchType:"};
constexpr Method<Id()> kBlitEncoder{"blitCommandEncoder"};
constexpr Method<void()> kCommit{"commit"};
constexpr Method<void()> kWaitUntilCompleted{"waitUntilCompleted"};
constexpr Method<Count()> kStatus{"status"};
constexpr Method<Id()> kError{"error"};
constexpr Method<double()> kGpuStartTime{"GPUStartTime"};
constexpr Method<double()> kGpuEndTime{"GPUEndTime"};

// MTLComputeCommandEncoder and MTLBlitCommandEncoder
constexpr Method<void()> kEndEncoding{"endEncoding"};
constexpr Method<void(Id)> kSetPipeline{"setComputePipelineState:"};
constexpr Method<void(Id, Count, Count)> kSetBuffer{"setBuffer:offset:atIndex:"};
constexpr Method<void(Id, Count)> kSetTexture{"setTexture:atIndex:"};
constexpr Method<void(Count, Count)> kSetThreadgroupMemory{"setThreadgroupMemoryLength:atIndex:"};
constexpr Method<void(Triple, Triple)> kDispatch{"dispatchThreadgroups:threadsPerThreadgroup:"};
constexpr Method<void(Count)> kMemoryBarrier{"memoryBarrierWithScope:"};
constexpr Method<void(Id, Count, Id, Count, Count)> kCopyBuffer{
    "copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:"};
constexpr Method<void(Id, Count, Count, Count, Triple, Id, Count, Count, Triple)> kCopyToTexture{
    "copyFromBuffer:sourceOffset:sourceBytesPerRow:sourceBytesPerImage:sourceSize:toTexture:destinationSlice:"
    "destinationLevel:destinationOrigin:"};
constexpr Method<void(Id, Count, Count, Triple, Triple, Id, Count, Count, Count)> kCopyFromTexture{
    "copyFromTexture:sourceSlice:sourceLevel:sourceOrigin:sourceSize:toBuffer:destinationOffset:"
    "destinationBytesPerRow:destinationBytesPerImage:"};

}  // namespace litefuse::metal
