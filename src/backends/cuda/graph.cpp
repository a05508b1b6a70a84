#include "backends/cuda/graph.h"

#include <algorithm>
#include <list>
#include <vector>

#include "backends/cuda/graph_builder.h"
#include "base/error.h"

namespace litefuse::cuda {
namespace {

using Executable = Owned<GraphExecHandle, &Driver::graph_exec_destroy>;

class GraphRecording final : public Recording, public DeferredGraph {
 public:
  GraphRecording(Stream& stream, std::span<const Launch> launches, Overlap overlap, const Module* copy_kernel)
      : stream_(stream),
        driver_(stream.driver()),
        launches_(launches.begin(), launches.end()),
        overlap_(overlap),
        copy_kernel_(copy_kernel),
        executable_(stream.context()) {
    if (launches.empty()) return;
    const CurrentContext current(stream.context());
    GraphBuilder builder(stream.context(), overlap);
    builder.add_launches(launches);
    builder.instantiate(executable_.receive());
    description_ = builder.description();
    stream.note_copy();
    driver_.check(driver_.graph_upload(executable_.get(), stream.flushed()), "upload a graph");
  }
  ~GraphRecording() override { stream_.settle(); }

  void submit() override {
    if (!launches_.empty()) stream_.defer_launch(*this);
  }

  double time(int repeats) override {
    const CurrentContext current(stream_.context());
    Event start(stream_.context());
    Event end(stream_.context());
    for (Event* event : {&start, &end}) driver_.check(driver_.event_create(event->receive(), 0), "create an event");
    stream_.note_submission();
    driver_.check(driver_.event_record(start.get(), stream_.flushed()), "record an event");
    for (int i = 0; i < repeats; ++i) submit();
    driver_.check(driver_.event_record(end.get(), stream_.flushed()), "record an event");
    stream_.wait();
    driver_.check(driver_.event_synchronize(end.get()), "wait for an event");
    float milliseconds = 0;
    driver_.check(driver_.event_elapsed(&milliseconds, start.get(), end.get()), "read a timer");
    return 1000.0 * milliseconds / repeats;
  }

  std::string description() const override { return description_; }

  void launch() override { launch(executable_); }

  std::optional<int64_t> launch_with(const Transfers& transfers) override {
    if (copy_kernel_ == nullptr) return std::nullopt;
    Variant& variant = variant_for(transfers);
    if (variant.executable.get() == nullptr && ++variant.uses == uses_before_building_) build(variant);
    if (variant.executable.get() == nullptr) return std::nullopt;
    launch(variant.executable);
    return variant.flags;
  }

 private:
  // The graph with copy kernels around it.
  struct Variant {
    Variant(const Context& context, Transfers transfers) : transfers(std::move(transfers)), executable(context) {}

    Transfers transfers;
    Executable executable;
    int64_t flags = 0;
    uint64_t uses = 0;  // Until it is built.
  };

  void launch(const Executable& executable) const {
    driver_.check(driver_.graph_launch(executable.get(), stream_.handle()), "launch a graph");
  }

  Variant& variant_for(const Transfers& transfers) {
    constexpr size_t kMaxVariants = 8;
    const auto found = std::ranges::find(variants_, transfers, &Variant::transfers);
    if (found != variants_.end()) {
      variants_.splice(variants_.begin(), variants_, found);
      return variants_.front();
    }
    if (variants_.size() == kMaxVariants) {
      // Building takes as long as a hundred runs gain, so transfers that keep changing must not keep building.
      if (variants_.back().executable.get() != nullptr) uses_before_building_ *= 2;
      variants_.pop_back();
    }
    return variants_.emplace_front(stream_.context(), transfers);
  }

  void build(Variant& variant) {
    try {
      GraphBuilder builder(stream_.context(), overlap_);
      variant.flags = builder.add_launches_with_copies(launches_, variant.transfers, *copy_kernel_);
      builder.instantiate(variant.executable.receive());
    } catch (const RunError&) {  // NOLINT(bugprone-empty-catch): the copy engine serves instead.
    }
  }

  Stream& stream_;
  const Driver& driver_;
  std::vector<Launch> launches_;
  Overlap overlap_;
  const Module* copy_kernel_;
  Executable executable_;
  std::string description_ = "no launches";
  std::list<Variant> variants_;  // The last one used comes first.
  uint64_t uses_before_building_ = 2;
};

}  // namespace

std::unique_ptr<Recording> record_graph(Stream& stream, std::span<const Launch> launches, Overlap overlap,
                                        const Module* copy_kernel) {
  while (true) {
    try {
      return std::make_unique<GraphRecording>(stream, launches, overlap, copy_kernel);
    } catch (const RunError&) {
      if (overlap == Overlap::kNone) throw;
      overlap = overlap == Overlap::kAll ? Overlap::kChains : Overlap::kNone;
    }
  }
}

}  // namespace litefuse::cuda
