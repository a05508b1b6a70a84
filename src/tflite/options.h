#pragma once

#include "lower/model.h"
#include "tflite/flatbuffer_reader.h"
#include "tflite/schema_generated.h"

namespace litefuse::tflite {

model::Options read_options(schema::BuiltinOperator code, const schema::Operator& op, FlatBufferReader& reader);

}  // namespace litefuse::tflite
