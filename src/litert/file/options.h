#pragma once

#include "litert/file/flatbuffer_reader.h"
#include "litert/file/schema.h"
#include "litert/model/model.h"

namespace litefuse::tflite {

model::Options read_options(schema::BuiltinOperator code, const schema::Operator& op, FlatBufferReader& reader);

}  // namespace litefuse::tflite
