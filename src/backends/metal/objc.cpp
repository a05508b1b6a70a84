#include "backends/metal/objc.h"

#include "base/error.h"
#include "base/library.h"

namespace litefuse::metal {
namespace {

constexpr Method<Id()> kNew{"new"};
constexpr Method<Id(const char*)> kStringWithUtf8{"stringWithUTF8String:"};
constexpr Method<const char*()> kUtf8{"UTF8String"};
constexpr Method<Id()> kLocalizedDescription{"localizedDescription"};

}  // namespace

Runtime load_runtime() {
#ifndef __APPLE__
  fail("Metal needs macOS");
#endif
  const Library objc({"/usr/lib/libobjc.A.dylib"});
  const Library foundation({"/System/Library/Frameworks/Foundation.framework/Foundation"});  // For its classes.
  const Library metal({"/System/Library/Frameworks/Metal.framework/Metal"});
  Runtime runtime{};
  objc.bind(runtime.class_named, "objc_getClass");
  objc.bind(runtime.class_of, "object_getClass");
  objc.bind(runtime.selector_named, "sel_registerName");
  objc.bind(runtime.implementation, "class_getMethodImplementation");
  objc.bind(runtime.retain, "objc_retain");
  objc.bind(runtime.release, "objc_release");
  objc.bind(runtime.push_pool, "objc_autoreleasePoolPush");
  objc.bind(runtime.pop_pool, "objc_autoreleasePoolPop");
  metal.bind(runtime.copy_all_devices, "MTLCopyAllDevices");
  return runtime;
}

Object Object::class_named(const Runtime& runtime, const char* name) {
  Id found = runtime.class_named(name);
  if (found == nullptr) fail("this system lacks the class {}", name);
  return retained(runtime, found);
}

Object make_object(const Runtime& runtime, const char* class_name) {
  return Object::class_named(runtime, class_name).send(kNew);
}

Object make_string(const Runtime& runtime, const std::string& text) {
  return Object::class_named(runtime, "NSString").send(kStringWithUtf8, text.c_str());
}

std::string text_of(const Object& string) {
  const char* text = string ? string.send(kUtf8) : nullptr;
  return text == nullptr ? "" : text;
}

std::string describe_error(const Object& error) {
  return error ? text_of(error.send(kLocalizedDescription)) : "no cause was given";
}

}  // namespace litefuse::metal
