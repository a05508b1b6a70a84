#pragma once

#include <cstdint>

// The numbers that the SPIR-V specification gives to what litefuse uses of it.
namespace litefuse::print::spirv {

// clang-format off
enum class Opcode : uint16_t {
  kNop = 0, kExtension = 10, kExtInstImport = 11, kExtInst = 12, kMemoryModel = 14, kEntryPoint = 15,
  kExecutionMode = 16, kCapability = 17,
  kTypeVoid = 19, kTypeBool = 20, kTypeInt = 21, kTypeFloat = 22, kTypeVector = 23, kTypeImage = 25, kTypeArray = 28,
  kTypeRuntimeArray = 29, kTypeStruct = 30, kTypePointer = 32, kTypeFunction = 33,
  kConstantTrue = 41, kConstantFalse = 42, kConstant = 43, kConstantComposite = 44,
  kFunction = 54, kFunctionEnd = 56, kVariable = 59, kLoad = 61, kStore = 62, kAccessChain = 65,
  kDecorate = 71, kMemberDecorate = 72, kCompositeConstruct = 80, kCompositeExtract = 81,
  kImageFetch = 95, kImageWrite = 99,
  kConvertFToS = 110, kConvertSToF = 111, kConvertUToF = 112, kUConvert = 113, kSConvert = 114, kFConvert = 115,
  kBitcast = 124, kSNegate = 126, kFNegate = 127, kIAdd = 128, kFAdd = 129, kISub = 130, kFSub = 131, kIMul = 132,
  kFMul = 133, kUDiv = 134, kSDiv = 135, kFDiv = 136, kUMod = 137, kUMulExtended = 151,
  kIsNan = 156,
  kLogicalEqual = 164, kLogicalOr = 166, kLogicalAnd = 167, kLogicalNot = 168, kSelect = 169, kIEqual = 170,
  kINotEqual = 171, kSLessThan = 177, kSLessThanEqual = 179, kFOrdEqual = 180, kFUnordNotEqual = 183,
  kFOrdLessThan = 184, kFOrdLessThanEqual = 188,
  kShiftRightLogical = 194, kShiftRightArithmetic = 195, kShiftLeftLogical = 196, kBitwiseOr = 197, kBitwiseXor = 198,
  kBitwiseAnd = 199, kNot = 200, kBitFieldInsert = 201, kBitFieldSExtract = 202, kBitFieldUExtract = 203,
  kControlBarrier = 224, kMemoryBarrier = 225, kAtomicAnd = 240, kAtomicOr = 241,
  kLoopMerge = 246, kSelectionMerge = 247, kLabel = 248, kBranch = 249, kBranchConditional = 250, kReturn = 253,
  kGroupNonUniformShuffleXor = 346,
  kTypeCooperativeMatrix = 4456, kCooperativeMatrixLoad = 4457, kCooperativeMatrixStore = 4458,
  kCooperativeMatrixMulAdd = 4459,
};

// The extended instructions of GLSL.std.450.
enum class Glsl : uint8_t {
  kNone = 0, kRoundEven = 2, kFAbs = 4, kSAbs = 5, kFloor = 8, kCeil = 9, kExp = 27, kLog = 28, kExp2 = 29, kSqrt = 31,
  kInverseSqrt = 32, kSMin = 39, kSMax = 42, kFma = 50, kPackHalf2x16 = 58, kUnpackHalf2x16 = 62, kNMin = 79,
  kNMax = 80,
};

enum class Capability : uint16_t {
  kShader = 1, kFloat16 = 9, kInt64 = 11, kInt16 = 22, kInt8 = 39, kSampledBuffer = 46, kImageBuffer = 47,
  kGroupNonUniform = 61, kGroupNonUniformShuffle = 65,
  kWorkgroupLayout = 4428, kWorkgroupLayout8Bit = 4429, kWorkgroupLayout16Bit = 4430,
  kStorageBuffer16Bit = 4433, kStorageBuffer8Bit = 4448,
  kDenormPreserve = 4464, kSignedZeroInfNanPreserve = 4466, kRoundingModeRte = 4467,
  kVulkanMemoryModel = 5345, kCooperativeMatrix = 6022,
};

// These serve as plain operands.
enum ExecutionMode : uint16_t {
  kLocalSize = 17, kDenormPreserve = 4459, kSignedZeroInfNanPreserve = 4461, kRoundingModeRte = 4462,
};
enum StorageClass : uint8_t { kUniformConstant = 0, kInput = 1, kWorkgroup = 4, kFunction = 7, kStorageBuffer = 12 };
enum Decoration : uint8_t {
  kBlock = 2, kArrayStride = 6, kBuiltIn = 11, kAliased = 20, kNonWritable = 24, kNonReadable = 25, kBinding = 33,
  kDescriptorSet = 34, kOffset = 35, kNoContraction = 42,
};
enum BuiltIn : uint8_t {
  kNumWorkgroups = 24, kWorkgroupId = 26, kLocalInvocationId = 27, kSubgroupId = 40, kSubgroupLocalInvocationId = 41,
};
enum Scope : uint8_t { kDeviceScope = 1, kWorkgroupScope = 2, kSubgroupScope = 3, kQueueFamilyScope = 5 };
enum MemorySemantics : uint16_t { kRelaxed = 0, kAcquireRelease = 0x8, kWorkgroupMemory = 0x100 };
enum MemoryAccess : uint8_t { kMakeAvailable = 0x8, kMakeVisible = 0x10, kNonPrivate = 0x20 };
enum LoopControl : uint8_t { kUnroll = 1, kDontUnroll = 2 };
enum Dimension : uint8_t { kDimension2d = 1, kDimension3d = 2, kDimensionBuffer = 5 };
enum TexelFormat : uint8_t { kUnknownFormat = 0, kRgba32f = 1, kRgba16f = 2 };
// clang-format on

}  // namespace litefuse::print::spirv
