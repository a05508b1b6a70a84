#pragma once

// The code that flatc makes of the schema. An op there has the name of a macro in the C libraries of musl and macOS.
#include <climits>
#undef ARG_MAX

#include "litert/file/schema_generated.h"
