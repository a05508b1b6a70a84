// The table in docs/ops.md is made from the rules. LITEFUSE_UPDATE_DOCS=1 makes this test rewrite it.
#include <gtest/gtest.h>

#include <map>

#include "base/error.h"
#include "base/files.h"
#include "litert/file/read.h"
#include "litert/lower/left_to_litert.h"
#include "litert/lower/rule_tables.h"
#include "litert/lower/structure.h"

namespace litefuse::lowering {
namespace {

constexpr std::string_view kHead =
    "| Op | Plain | Quantized | complex64 | Runs on |\n| --- | --- | --- | --- | --- |\n";

std::string where_it_runs(Structure structure) {
  if (structure == Structure::kHost) return "the host";
  const bool may_decide =
      structure == Structure::kIf || structure == Structure::kWhile || structure == Structure::kCallOnce;
  return may_decide ? "the device, steered by the host" : "the device";
}

std::string make_table() {
  std::map<std::string, std::string> rows;
  for (const Rule& rule : all_rules()) {
    const model::Op op{.name = std::string(rule.name), .is_custom = rule.trait == Trait::kCustom};
    std::string row;
    for (const Domain domain : {Domain::kPlain, Domain::kQuantized, Domain::kComplex})
      row += find_rule(op, domain) != nullptr ? " yes |" : " |";
    rows[op.name] = row + (rule.trait == Trait::kOnlyFolds ? " the host, if not while loading |" : " the device |");
  }
  for (const auto& [name, structure] : structural_ops()) {
    const bool passes_values_on = structure != Structure::kHost;
    const bool takes_quantized =
        passes_values_on || name == "TFLite_Detection_PostProcess" || name == "WHERE" || name == "UNIQUE";
    rows[name] = fmt::format(" yes |{} |{} | {} |", takes_quantized ? " yes" : "", passes_values_on ? " yes" : "",
                             where_it_runs(structure));
  }
  std::string table(kHead);
  for (const auto& [name, row] : rows) table += fmt::format("| `{}` |{}\n", name, row);

  std::map<Omission, std::string> omitted;
  for (int code = 0; !builtin_op_name(code).starts_with("BUILTIN_"); ++code) {
    const std::string name = builtin_op_name(code);
    std::string& names = omitted[omission_of(name)];
    names += fmt::format("{}`{}`", names.empty() ? "" : ", ", name);
  }
  omitted.erase(Omission::kNone);
  table += "\n## The other builtins\n\n| Ops | Why not |\n| --- | --- |\n";
  for (const auto& [omission, names] : omitted) table += fmt::format("| {} | {} |\n", names, reason_for(omission));
  return table;
}

TEST(OpTable, IsCurrent) {
  const std::string path = LITEFUSE_OP_TABLE;
  const std::string page = read_whole_file(path);
  const std::string current = page.substr(0, page.find(kHead)) + make_table();
  if (environment("LITEFUSE_UPDATE_DOCS")) return replace_file(path, current);
  EXPECT_EQ(page, current) << "Run: LITEFUSE_UPDATE_DOCS=1 build/litefuse_tests --gtest_filter='OpTable.*'";
}

}  // namespace
}  // namespace litefuse::lowering
