#pragma once

// The ids of the fields that litefuse reads, one namespace for each table of LiteRT's schema. A test compares them
// with that schema by name. Those of the ops' options are in options.cpp.
namespace litefuse::tflite::schema {

// clang-format off
namespace model {
constexpr int kVersion = 0, kOperatorCodes = 1, kSubgraphs = 2, kBuffers = 4, kMetadata = 6,
              kSignatureDefs = 7;
}
namespace metadata { constexpr int kName = 0, kBuffer = 1; }
namespace operator_code { constexpr int kDeprecatedBuiltinCode = 0, kCustomCode = 1, kBuiltinCode = 3; }
namespace buffer { constexpr int kData = 0, kOffset = 1, kSize = 2; }
namespace sub_graph { constexpr int kTensors = 0, kInputs = 1, kOutputs = 2, kOperators = 3, kName = 4; }
namespace tensor {
constexpr int kShape = 0, kType = 1, kBuffer = 2, kName = 3, kQuantization = 4, kIsVariable = 5, kSparsity = 6,
              kShapeSignature = 7, kExternalBuffer = 10;
}
namespace quantization_parameters {
constexpr int kScale = 2, kZeroPoint = 3, kDetailsType = 4, kDetails = 5, kQuantizedDimension = 6;
}
namespace blockwise_quantization { constexpr int kScales = 0, kZeroPoints = 1, kBlockSize = 2, kBlockShape = 3; }
namespace sparsity_parameters { constexpr int kTraversalOrder = 0, kBlockMap = 1, kDimMetadata = 2; }
namespace dimension_metadata {
constexpr int kFormat = 0, kDenseSize = 1, kArraySegmentsType = 2, kArraySegments = 3, kArrayIndicesType = 4,
              kArrayIndices = 5;
}
namespace int32_vector { constexpr int kValues = 0; }
namespace operator_ {
constexpr int kOpcodeIndex = 0, kInputs = 1, kOutputs = 2, kBuiltinOptionsType = 3, kBuiltinOptions = 4,
              kCustomOptions = 5, kIntermediates = 8, kLargeCustomOptionsOffset = 9, kLargeCustomOptionsSize = 10,
              kBuiltinOptions2Type = 11, kBuiltinOptions2 = 12;
}
namespace signature_def { constexpr int kInputs = 0, kOutputs = 1, kSignatureKey = 2, kSubgraphIndex = 4; }
namespace tensor_map { constexpr int kName = 0, kTensorIndex = 1; }
// clang-format on

}  // namespace litefuse::tflite::schema
