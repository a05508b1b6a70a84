// Queues, command buffers and encoders.
#include <algorithm>
#include <chrono>
#include <deque>
#include <functional>
#include <random>

#include "fake_metal/resources.h"

namespace litefuse::fake_metal {
namespace {

struct Size {
  UInteger width, height, depth;
};

struct Origin {
  UInteger x, y, z;
};

enum class Status : UInteger { kNotEnqueued = 0, kCommitted = 2, kCompleted = 4, kError = 5 };

using Command = std::function<void(emulator::Machine&)>;
struct CommandBuffer;

struct CommandQueue final : Instance {
  emulator::Machine machine{Target{}};
  std::deque<std::shared_ptr<CommandBuffer>> committed;
  std::minstd_rand random;
};

struct CommandBuffer final : Instance {
  std::shared_ptr<CommandQueue> queue;
  std::vector<std::vector<Command>> phases;  // Nothing orders the commands within one.
  bool encoding = false;
  Status status = Status::kNotEnqueued;
  std::string error;
  double start_time = 0;
  double end_time = 0;
};

struct CommandEncoder : Instance {
  std::shared_ptr<CommandBuffer> commands;  // Until it ends.

  CommandBuffer& open() const {
    require(commands != nullptr, "an encoder is used after its end");
    return *commands;
  }
};

struct BlitEncoder final : CommandEncoder {};

struct ComputeEncoder final : CommandEncoder {
  bool concurrent = false;
  std::shared_ptr<PipelineState> state;
  std::map<size_t, std::pair<std::shared_ptr<GpuBuffer>, UInteger>> buffers;
  std::map<size_t, std::shared_ptr<Texture>> textures;
  UInteger shared_bytes = 0;
};

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void execute(CommandBuffer& commands) {
  commands.start_time = seconds_now();
  commands.status = Status::kCompleted;
  try {
    for (std::vector<Command>& phase : commands.phases) {
      std::shuffle(phase.begin(), phase.end(), commands.queue->random);
      for (const Command& command : phase) command(commands.queue->machine);
    }
  } catch (const RunError& fault) {
    commands.status = Status::kError;
    commands.error = fault.what();
  }
  commands.phases.clear();
  commands.end_time = seconds_now();
}

template <typename Encoder>
std::shared_ptr<Encoder> start_encoder(CommandBuffer& commands) {
  require(commands.status == Status::kNotEnqueued, "a command buffer is encoded after its commit");
  require(!commands.encoding, "an encoder starts before the last has ended");
  commands.encoding = true;
  commands.phases.emplace_back();
  auto encoder = std::make_shared<Encoder>();
  encoder->commands = commands.self<CommandBuffer>();
  return encoder;
}

void define_command_buffers(Definitions& define) {
  define.method("newCommandQueue", [](GpuDevice&) { return owned(std::make_shared<CommandQueue>()); });
  define.method("commandBuffer", [](CommandQueue& queue) {
    auto commands = std::make_shared<CommandBuffer>();
    commands->queue = queue.self<CommandQueue>();
    return autoreleased(commands);
  });
  define.method("blitCommandEncoder",
                [](CommandBuffer& commands) { return autoreleased(start_encoder<BlitEncoder>(commands)); });
  define.method("computeCommandEncoderWithDispatchType:", [](CommandBuffer& commands, UInteger type) {
    require(type <= 1, "unknown dispatch type");
    const auto encoder = start_encoder<ComputeEncoder>(commands);
    encoder->concurrent = type == 1;
    return autoreleased(encoder);
  });
  define.method("endEncoding", [](CommandEncoder& encoder) {
    encoder.open().encoding = false;
    encoder.commands.reset();
  });
  define.method("commit", [](CommandBuffer& commands) {
    require(commands.status == Status::kNotEnqueued, "a command buffer is committed twice");
    require(!commands.encoding, "a command buffer is committed before its encoder has ended");
    commands.status = Status::kCommitted;
    commands.queue->committed.push_back(commands.self<CommandBuffer>());
  });
  define.method("waitUntilCompleted", [](CommandBuffer& commands) {
    require(commands.status != Status::kNotEnqueued, "a wait for a command buffer that was never committed");
    for (auto& line = commands.queue->committed; commands.status == Status::kCommitted; line.pop_front()) {
      execute(*line.front());
    }
  });
  define.method("status", [](CommandBuffer& commands) { return commands.status; });
  define.method("error", [](CommandBuffer& commands) {
    return commands.status == Status::kError ? make_error(commands.error) : nullptr;
  });
  define.method("GPUStartTime", [](CommandBuffer& commands) { return commands.start_time; });
  define.method("GPUEndTime", [](CommandBuffer& commands) { return commands.end_time; });
}

struct Place {
  std::shared_ptr<emulator::Memory> memory;
  UInteger offset;
};

void add_copy(BlitEncoder& encoder, const Place& from, const Place& to, UInteger bytes) {
  require(from.offset + bytes <= from.memory->bytes.size() && to.offset + bytes <= to.memory->bytes.size(),
          "a copy leaves its resource");
  encoder.open().phases.back().emplace_back([=](emulator::Machine&) {
    std::copy_n(from.memory->bytes.data() + from.offset, bytes, to.memory->bytes.data() + to.offset);
  });
}

// The place and the bytes of a slice, which must be copied whole and dense.
std::pair<Place, UInteger> whole_slice(Id id, UInteger slice, UInteger level, Origin origin, Size size,
                                       UInteger row_bytes, UInteger image_bytes) {
  const auto texture = as<Texture>(id);
  const TextureFormat& format = texture->format;
  require(format.type != TextureType::kBuffer && slice < format.layers && level == 0, "a copy names no slice");
  require(origin.x + origin.y + origin.z == 0 && size.width == format.width && size.height == format.height &&
              size.depth == format.depth,
          "a copy's region is not its slice");
  require(row_bytes == format.row_bytes() &&
              image_bytes == (format.type == TextureType::kVolume ? row_bytes * size.height : 0),
          "a copy has the wrong strides");
  const UInteger bytes = format.bytes() / format.layers;
  return {{texture->memory, slice * bytes}, bytes};
}

void define_blits(Definitions& define) {
  define.method(
      "copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:",
      [](BlitEncoder& encoder, Id from, UInteger from_offset, Id to, UInteger to_offset, UInteger bytes) {
        require((from_offset | to_offset | bytes) % 4 == 0, "a copy between buffers is not in whole words");
        add_copy(encoder, {as<GpuBuffer>(from)->memory, from_offset}, {as<GpuBuffer>(to)->memory, to_offset}, bytes);
      });
  define.method(
      "copyFromBuffer:sourceOffset:sourceBytesPerRow:sourceBytesPerImage:sourceSize:toTexture:"
      "destinationSlice:destinationLevel:destinationOrigin:",
      [](BlitEncoder& encoder, Id buffer, UInteger offset, UInteger row_bytes, UInteger image_bytes, Size size,
         Id texture, UInteger slice, UInteger level, Origin origin) {
        const auto [place, bytes] = whole_slice(texture, slice, level, origin, size, row_bytes, image_bytes);
        add_copy(encoder, {as<GpuBuffer>(buffer)->memory, offset}, place, bytes);
      });
  define.method(
      "copyFromTexture:sourceSlice:sourceLevel:sourceOrigin:sourceSize:toBuffer:destinationOffset:"
      "destinationBytesPerRow:destinationBytesPerImage:",
      [](BlitEncoder& encoder, Id texture, UInteger slice, UInteger level, Origin origin, Size size, Id buffer,
         UInteger offset, UInteger row_bytes, UInteger image_bytes) {
        const auto [place, bytes] = whole_slice(texture, slice, level, origin, size, row_bytes, image_bytes);
        add_copy(encoder, place, {as<GpuBuffer>(buffer)->memory, offset}, bytes);
      });
}

std::string_view type_name(TextureType type) {
  switch (type) {
    case TextureType::kArray: return "texture2d_array";
    case TextureType::kVolume: return "texture3d";
    case TextureType::kBuffer: return "texture_buffer";
    default: return "texture2d";
  }
}

using Memories = std::vector<std::shared_ptr<emulator::Memory>>;

emulator::Window texture_window(const ComputeEncoder& encoder, const Slot& slot, Memories& in_use) {
  require(encoder.textures.contains(slot.index), "texture {} is not bound", slot.index);
  const Texture& texture = *encoder.textures.at(slot.index);
  const TextureFormat& format = texture.format;
  const std::string type =
      fmt::format("{}<{},", type_name(format.type), format.pixel == PixelFormat::kRgbaHalf ? "half" : "float");
  require(slot.type.starts_with(type), "a {} ...> is bound as a {}", type, slot.type);
  require((format.usage & (slot.type.ends_with("write>") ? 2U : 1U)) != 0, "a texture's usage forbids {}", slot.type);
  in_use.push_back(texture.memory);
  const auto number = [](UInteger value) { return static_cast<int64_t>(value); };
  return {texture.memory.get(),
          0,
          number(format.bytes()),
          {number(format.width), number(format.height), number(format.depth * format.layers)}};
}

emulator::Window buffer_window(const ComputeEncoder& encoder, const Slot& slot, Memories& in_use) {
  require(encoder.buffers.contains(slot.index), "buffer {} is not bound", slot.index);
  const auto& [buffer, offset] = encoder.buffers.at(slot.index);
  in_use.push_back(buffer->memory);
  return {buffer->memory.get(), static_cast<int64_t>(offset),
          static_cast<int64_t>(buffer->memory->bytes.size() - offset)};
}

void dispatch(ComputeEncoder& encoder, Size groups, Size threads) {
  require(encoder.state != nullptr, "a dispatch has no pipeline");
  const std::shared_ptr<const Shader> shader = encoder.state->shader;
  require(groups.width >= 1 && groups.height * groups.depth == 1 && threads.width >= 1 &&
              threads.height * threads.depth == 1,
          "a grid must have one axis, and not be empty");
  require(threads.width <= encoder.state->max_threads, "{} cannot run {} threads", shader->name, threads.width);
  require(!shader->takes_shared_memory || encoder.shared_bytes > 0, "{} has no threadgroup memory", shader->name);
  emulator::Grid grid = {.name = shader->name,
                         .entry = shader->library.entry,
                         .workgroups = static_cast<int64_t>(groups.width),
                         .threads = static_cast<int>(threads.width),
                         .shared_bytes = static_cast<int64_t>(encoder.shared_bytes)};
  Memories in_use;
  for (const Slot& slot : shader->slots) {
    grid.parameters.push_back((slot.is_texture ? texture_window : buffer_window)(encoder, slot, in_use));
  }
  auto& phases = encoder.open().phases;
  phases.back().emplace_back([grid, shader, in_use](emulator::Machine& machine) { machine.run(grid); });
  if (!encoder.concurrent) phases.emplace_back();
}

void define_dispatches(Definitions& define) {
  define.method("setComputePipelineState:",
                [](ComputeEncoder& encoder, Id state) { encoder.state = as<PipelineState>(state); });
  define.method("setBuffer:offset:atIndex:", [](ComputeEncoder& encoder, Id id, UInteger offset, UInteger index) {
    const auto buffer = as<GpuBuffer>(id);
    require(index < 31 && offset % 16 == 0 && offset < buffer->memory->bytes.size(),
            "buffer {} cannot be bound at offset {}", index, offset);
    encoder.buffers[index] = {buffer, offset};
  });
  define.method("setTexture:atIndex:", [](ComputeEncoder& encoder, Id texture, UInteger index) {
    require(index < 128, "there is no texture {}", index);
    encoder.textures[index] = as<Texture>(texture);
  });
  define.method("setThreadgroupMemoryLength:atIndex:", [](ComputeEncoder& encoder, UInteger bytes, UInteger index) {
    require(index == 0 && bytes % 16 == 0 && bytes <= kThreadgroupBytes, "{} bytes of threadgroup memory", bytes);
    encoder.shared_bytes = bytes;
  });
  define.method("dispatchThreadgroups:threadsPerThreadgroup:",
                [](ComputeEncoder& encoder, Size groups, Size threads) { dispatch(encoder, groups, threads); });
  define.method("memoryBarrierWithScope:", [](ComputeEncoder& encoder, UInteger scope) {
    require(scope == 3, "a barrier must cover buffers and textures");
    encoder.open().phases.emplace_back();
  });
}

}  // namespace

void define_commands(Definitions& define) {
  define_command_buffers(define);
  define_blits(define);
  define_dispatches(define);
}

}  // namespace litefuse::fake_metal
