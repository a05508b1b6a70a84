// Runs a model in stock LiteRT with litefuse's delegate, as an app's native code would. In an app, the cache folder is
// Context.getCodeCacheDir(), and both libraries lie in jniLibs/. AndroidManifest.xml shows how to ask for OpenCL.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tflite/c/c_api.h>

typedef TfLiteOpaqueDelegate* (*CreateDelegate)(const char** keys, const char** values, size_t count,
                                                void (*report_error)(const char*));
typedef void (*DestroyDelegate)(TfLiteOpaqueDelegate*);

static void stop(const char* problem) {
  fprintf(stderr, "%s\n", problem);
  exit(1);
}

static void warn(const char* problem) { fprintf(stderr, "%s; LiteRT's own kernels run the model\n", problem); }

int main(int argc, char** argv) {
  if (argc != 3) stop("usage: run_with_delegate MODEL.tflite CACHE_FOLDER");
  void* library = dlopen("liblitefuse_delegate.so", RTLD_NOW | RTLD_LOCAL);
  if (library == NULL) stop(dlerror());
  const CreateDelegate create = (CreateDelegate)dlsym(library, "tflite_plugin_create_delegate");
  const DestroyDelegate destroy = (DestroyDelegate)dlsym(library, "tflite_plugin_destroy_delegate");

  // A back end is named, so that a phone without it gets LiteRT's kernels, and not litefuse's slow reference.
  const char* keys[] = {"backend", "precision", "cache_dir"};
  const char* values[] = {"opencl", "f32_f16", argv[2]};
  TfLiteOpaqueDelegate* delegate = create(keys, values, sizeof keys / sizeof *keys, warn);

  TfLiteModel* model = TfLiteModelCreateFromFile(argv[1]);
  if (model == NULL) stop("the model does not load");
  TfLiteInterpreterOptions* options = TfLiteInterpreterOptionsCreate();
  if (delegate != NULL) TfLiteInterpreterOptionsAddDelegate(options, delegate);
  TfLiteInterpreter* interpreter = TfLiteInterpreterCreate(model, options);
  if (interpreter == NULL || TfLiteInterpreterAllocateTensors(interpreter) != kTfLiteOk) stop("it does not compile");
  for (int i = 0; i < TfLiteInterpreterGetInputTensorCount(interpreter); ++i) {
    const TfLiteTensor* input = TfLiteInterpreterGetInputTensor(interpreter, i);
    memset(TfLiteTensorData(input), 0, TfLiteTensorByteSize(input));
  }
  if (TfLiteInterpreterInvoke(interpreter) != kTfLiteOk) stop("it does not run");
  printf("The first output has %zu bytes.\n", TfLiteTensorByteSize(TfLiteInterpreterGetOutputTensor(interpreter, 0)));

  TfLiteInterpreterDelete(interpreter);
  TfLiteInterpreterOptionsDelete(options);
  TfLiteModelDelete(model);
  destroy(delegate);  // It must outlive the interpreter.
  return 0;
}
