// Runs a float model on inputs that are all 0.5, and prints the largest element of its first output.
#include <litefuse/c_api.h>
#include <stdio.h>
#include <stdlib.h>

static void check(litefuse_status status) {
  if (status == LITEFUSE_OK) return;
  fprintf(stderr, "%s\n", litefuse_last_error());
  exit(1);
}

static float* halves(size_t bytes) {
  float* values = calloc(bytes / sizeof(float) + 1, sizeof(float));
  if (values == NULL) abort();
  for (size_t i = 0; i < bytes / sizeof(float); ++i) values[i] = 0.5F;
  return values;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fputs("usage: run_model_c MODEL.tflite\n", stderr);
    return 2;
  }
  litefuse_model* model = NULL;
  litefuse_options* options = NULL;
  litefuse_session* session = NULL;
  check(litefuse_model_from_file(argv[1], &model));
  check(litefuse_options_create(&options));
  check(litefuse_options_set(options, "precision", "f32_f16"));
  check(litefuse_session_create(model, options, &session));
  litefuse_options_destroy(options);
  litefuse_model_destroy(model);

  for (size_t i = 0; i < litefuse_session_input_count(session); ++i) {
    const size_t bytes = litefuse_tensor_bytes(litefuse_session_input(session, i));
    float* input = halves(bytes);
    check(litefuse_session_set_input(session, i, input, bytes));
    free(input);
  }
  check(litefuse_session_run(session));

  const size_t bytes = litefuse_tensor_bytes(litefuse_session_output(session, 0));
  float* output = halves(bytes);
  check(litefuse_session_get_output(session, 0, output, bytes));
  size_t top = 0;
  for (size_t i = 1; i < bytes / sizeof(float); ++i) top = output[i] > output[top] ? i : top;
  printf("%s: element %zu is %g\n", litefuse_session_device(session), top, output[top]);
  free(output);
  litefuse_session_destroy(session);
  return 0;
}
