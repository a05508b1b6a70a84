#include "command_line.h"

#include <fmt/core.h>
#include <CLI/CLI.hpp>

#include <cstdio>
#include <new>

#include "base/error.h"
#include "base/text.h"
#include "commands.h"

namespace litefuse::cli {
namespace {

struct Command {
  CLI::App* parser;
  void (*work)(const Request&);
};

CLI::App* add_command(CLI::App& app, const char* name, const char* purpose, Options& options) {
  CLI::App* command = app.add_subcommand(name, purpose);
  command->add_option("--backend", options.backend,
                      "cuda, metal, vulkan, opencl, webgpu, or cpu for the reference (default: the fastest)");
  command->add_option("--device", options.device, "An index from `litefuse devices`, or part of a name");
  command->add_option("--precision", options.precision, "f32 (the default), f32_f16 or f16");
  command->add_option("--storage", options.storage, "For intermediate tensors; `litefuse devices` lists them");
  return command;
}

CLI::App* add_model_command(CLI::App& app, const char* name, const char* purpose, Request& request) {
  CLI::App* command = add_command(app, name, purpose, request.options);
  command
      ->add_option(std::string_view(name) == "bench" ? "model,--graph" : "model", request.model,
                   "A .tflite or .litertlm file")
      ->required();
  command->add_option("--signature", request.signature, "The signature to take (default: the main subgraph)")
      ->type_name("KEY");
  command
      ->add_option("--shape", request.named_shapes,
                   "An input's shape, as in 1,128: by name, or else in the model's order")
      ->type_name("[NAME=]SHAPE")
      ->allow_extra_args(false);
  command->add_option("--batch", request.options.batch, "Independent runs at once: each leading 1 becomes this");
  command->add_option("--tune", request.options.tune, "none (by rules; the default), fast or full");
  command->add_option("--tune-seconds", request.options.tune_seconds, "A budget for tuning (default: 10 for fast)")
      ->check(CLI::PositiveNumber);
  return command;
}

void add_input_options(CLI::App& command, Request& request) {
  command
      .add_option("--input", request.inputs,
                  "A .npy, .npz, PNG or JPEG file for each input: by name, or else in the model's order")
      ->type_name("[NAME=]FILE")
      ->allow_extra_args(false);
  const auto add_numbers = [&](const char* name, std::vector<double>& numbers, const char* purpose) {
    return command.add_option(name, numbers, purpose)->delimiter(',')->allow_extra_args(false);
  };
  CLI::Option* range = add_numbers("--range", request.range, "What a picture's black and white become, as in 0,1");
  CLI::Option* mean =
      add_numbers("--mean", request.mean, "Or: what is taken from pixels of 0 to 255, for all channels or for each");
  CLI::Option* deviation = add_numbers("--std", request.deviation, "What they are then divided by");
  mean->needs(deviation)->excludes(range->type_name("LOW,HIGH"));
  deviation->needs(mean);
}

void add_array_options(CLI::App& command, Request& request) {
  add_input_options(command, request);
  command.add_option("--output", request.output, "Where all outputs go")->type_name("FILE.npz");
}

void add_run_options(CLI::App& command, Request& request) {
  add_array_options(command, request);
  CLI::Option* top =
      command.add_option("--top", request.top, "Print this many of the best classes")->check(CLI::Range(1, INT32_MAX));
  command.add_option("--labels", request.labels, "Their names, one to a line (default: those packed in the model)")
      ->type_name("FILE")
      ->needs(top);
  CLI::Option* mask =
      command.add_option("--mask", request.mask, "Write an output as a picture")->type_name("[NAME=]FILE.png");
  command
      .add_option("--mask-bits", request.mask_bits, "For a grey mask (default: 16 if an input picture has 16, else 8)")
      ->check(CLI::IsMember({8, 16}))
      ->needs(mask);
  command.callback([&request] {
    if (request.output.empty() && request.top == 0 && request.mask.empty())
      throw CLI::RequiredError("--output, --top or --mask");
  });
}

// The names with underscores are those of LiteRT's benchmark_model.
void add_bench_options(CLI::App& command, Request& request) {
  add_array_options(command, request);
  command
      .add_option("--runs,--num_runs", request.runs, "Timed runs (default: as many as fit in a quarter of a second)")
      ->check(CLI::Range(1, 10000000));
  command.add_option("--warmup_runs", request.warm_up_runs, "Runs before those (default: a fifth of a second of them)")
      ->check(CLI::Range(0, 10000000));
  CLI::Option* shapes =
      command.add_option("--input_layer_shape", request.shapes, "The inputs' shapes, as in 1,224,224,3:1,10")
          ->delimiter(':')
          ->allow_extra_args(false);
  command.add_option("--input_layer", request.shaped_inputs, "The inputs that they are for (default: all, in order)")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->needs(shapes);
  command.add_option("--num_threads", "Has no effect")->type_name("INT");
  command.add_flag("--json", request.json, "Print one JSON object");
}

void refer_to_python(const Request& /*request*/) {
  fail(
      "`generate` and `chat` come with the Python package: install it with its extra [lm], and run `python -m "
      "litefuse`");
}

std::vector<Command> add_commands(CLI::App& app, Request& request) {
  CLI::App* listing =
      add_command(app, "devices", "List the devices, and mark the one that would be used", request.options);

  CLI::App* running = add_model_command(app, "run", "Run a model on arrays or pictures from files", request);
  add_run_options(*running, request);

  CLI::App* inspecting = add_model_command(app, "inspect", "Show a model's inputs, outputs, ops and kernels", request);
  inspecting->add_option("--emit", request.emit, "Write each kernel's code into this folder")->type_name("DIR");
  inspecting->add_option("--target", request.target,
                         "Compile for a well-known device, such as h100, without having it");

  CLI::App* timing = add_model_command(app, "bench", "Time a model, on random inputs unless some are given", request);
  add_bench_options(*timing, request);

  CLI::App* profiling = add_model_command(app, "profile", "Time each kernel, and compare it with its floor", request);
  add_input_options(*profiling, request);
  profiling->add_flag("--json", request.json, "Print one JSON object");
  profiling->add_option("--trace", request.trace, "Also write a trace for Perfetto")->type_name("FILE.json");
  profiling->add_option("--html", request.html, "Also write a page with a timeline and a roofline")->type_name("FILE");

  CLI::App* checking = add_model_command(app, "check", "Compare each kernel's results with the CPU reference", request);
  add_input_options(*checking, request);
  checking->add_option("--tolerance", request.tolerance, "The relative L2 error allowed (default: by precision)")
      ->check(CLI::NonNegativeNumber);

  CLI::App* tuning = add_model_command(app, "tune", "Tune a model (fully, by default) and store the result", request);
  tuning->add_option("--export", request.export_to, "Also write the result to a file")->type_name("FILE");
  tuning->add_option("--import", request.import_from, "Take the result from a file that was tuned on the same GPU")
      ->type_name("FILE")
      ->excludes("--export", "--tune", "--tune-seconds");

  CLI::App* testing =
      add_command(app, "selftest", "Run built-in cases on the device, and report on it", request.options);
  testing->get_option("--precision")->description("f32, f32_f16 or f16 (default: one at random for each case)");
  testing->add_option("--cases", request.cases, "Take only those whose names hold this text")->type_name("TEXT");
  testing->add_option("--seconds", request.seconds, "Begin no case after this time (default: 60)")
      ->check(CLI::PositiveNumber);
  testing->add_flag("--verbose", request.verbose, "Run one case at a time, and name each first; for a driver's crash");

  // The Python package takes these two before it comes here, since text needs its tokenizers and Jinja.
  CLI::App* generating = app.add_subcommand("generate", "Answer a prompt with a language model")->prefix_command();
  CLI::App* chatting = app.add_subcommand("chat", "Talk with a language model")->prefix_command();
  generating->set_help_flag();
  chatting->set_help_flag();

  return {{generating, refer_to_python},
          {chatting, refer_to_python},
          {listing, devices},
          {running, run},
          {inspecting, inspect},
          {timing, bench},
          {profiling, profile},
          {checking, check},
          {tuning, tune},
          {testing, selftest}};
}

int report(const char* problem) {
  static_cast<void>(std::fflush(stdout));
  fmt::print(stderr, "litefuse: {}\n", printable(problem));
  return 1;
}

}  // namespace

int run_command_line(const std::vector<std::string>& arguments) {
  CLI::App app("Runs .tflite and .litertlm models on a GPU.", "litefuse");
  try {
    app.set_version_flag("--version", LITEFUSE_VERSION);
    app.footer("LITEFUSE_BACKEND, LITEFUSE_PRECISION, LITEFUSE_TUNE and the like set the defaults.");
    app.require_subcommand(0, 1);
    Request request;
    const std::vector<Command> commands = add_commands(app, request);
    app.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
    for (const Command& command : commands) {
      if (!command.parser->parsed()) continue;
      command.work(request);
      return std::fflush(stdout) == 0 ? 0 : report("cannot write to the standard output");
    }
    fmt::print(stderr, "{}", app.help());
    return 2;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::bad_alloc&) {
    return report("out of memory");
  } catch (const std::exception& error) {
    return report(error.what());
  }
}

}  // namespace litefuse::cli
