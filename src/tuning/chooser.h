#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/compilation.h"
#include "runtime/settings.h"
#include "tuning/tuning_file.h"
#include "tuning/tuning_store.h"
#include "tuning/validation.h"

namespace litefuse {

// How much of an imported file this version of the compiler could use.
struct ImportReport {
  int format = 0;
  size_t kernels = 0;
  size_t kept = 0;  // The rules chose in place of the others.
};

// The work that tuning did. It is empty where the rules or a stored result chose the program.
struct TuningReport {
  size_t trials = 0;
  std::optional<Validation> validation;
  std::optional<ImportReport> imported;
};

// Chooses a graph's kernels for a device, by the rules or by tuning, and remembers the choice.
class Chooser {
 public:
  Chooser(Graph graph, Device& device, const Settings& settings, std::string cache_folder = user_cache_folder());

  const std::vector<Tensor>& inputs() const { return inputs_; }
  const std::vector<Tensor>& outputs() const { return outputs_; }

  Program choose();
  Tune level() const { return level_; }  // That of the choice, which may be above the one asked for.
  const TuningReport& report() const { return report_; }

  // False if the cache could not be written.
  bool is_stored() const { return store_.find(level_).has_value(); }
  // The result of `choose`, as a file's contents.
  std::string export_choice() const;
  // Checks another machine's choice as it would its own, and stores it for the level that it was tuned at, unless
  // it is wrong or clearly slower than the rules'. Any earlier version may have written the file.
  Program import_choice(const std::string& contents);

 private:
  std::optional<Program> from_store(Tune level, double seconds);
  Program by_rules();
  TuningResult search(double seconds);
  Program validate_and_store(Tune level, TuningResult tuned, double margin = 1);
  TuningFile file_header() const;

  Device& device_;
  const Settings& settings_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  compiler::Compilation compilation_;
  TuningStore store_;
  Tune level_ = Tune::kNone;
  TuningResult result_;
  TuningReport report_;
};

}  // namespace litefuse
