#pragma once

#include <optional>
#include <string>
#include <vector>

#include "litefuse/diagnostics.h"
#include "litefuse/litefuse.h"

// Each command prints its result, or throws.
namespace litefuse::cli {

struct Request {
  Options options;
  std::string model;
  std::string signature;  // Empty for the main subgraph.
  std::vector<std::string> inputs;
  std::string output;
  std::vector<double> range;  // What black and white become.
  std::vector<double> mean;
  std::vector<double> deviation;
  size_t top = 0;
  std::string labels;
  std::string mask;
  int mask_bits = 0;                      // 0 follows the input pictures.
  std::vector<std::string> named_shapes;  // As in "ids=1,128", or without the name.
  std::vector<std::string> shapes;        // As in "1,224,224,3".
  std::vector<std::string> shaped_inputs;
  std::optional<int> warm_up_runs;
  std::optional<double> tolerance;
  std::string emit;
  std::string target;
  std::string trace;
  std::string html;
  std::string export_to;
  std::string import_from;
  int runs = 0;  // 0 fills a fixed time.
  std::string cases;
  double seconds = 60;
  bool verbose = false;
  bool json = false;
};

void devices(const Request& request);
void run(const Request& request);
void inspect(const Request& request);
void bench(const Request& request);
void bench_language_model(const Request& request, const Model& model, double read_ms);
void profile(const Request& request);
void check(const Request& request);
void tune(const Request& request);
void selftest(const Request& request);

// For the request's signature and --shape options. It is not prepared yet.
Session open_session(const Request& request, const Model& model, const Options& options);
Session open_session(const Request& request);

struct Inputs {
  diagnostics::Inputs values;
  int picture_bits = 0;  // The greatest bit depth of the pictures among them, or 0 if there are none.
};

// Reads text such as "1,224,224,3".
std::vector<int64_t> parse_shape(const std::string& text);
void apply_named_shapes(const Request& request, Session& session);
// Reads the request's --input files, and resizes the session's inputs to fit.
Inputs read_inputs(const Request& request, Session& session);
// Random ones if the request has none.
diagnostics::Inputs given_or_random_inputs(const Request& request, Session& session);
// Writes the outputs of the last run to a .npz file.
void write_outputs(Session& session, const std::string& path);
// Both are for after a run. The mask is a PNG file, and its path is empty if none is asked for.
void print_top_classes(const Request& request, Session& session);
std::string draw_mask(const Request& request, Session& session, int picture_bits);
std::string mask_path(const Request& request, const Session& session);
// Throws an InputError if writing `path` would destroy `source`.
void protect(const std::string& source, const std::string& path);

}  // namespace litefuse::cli
