#include "tests/sim_driver/nvenc/buffers.h"

#include <algorithm>

#include "tests/sim_driver/nvenc/capabilities.h"

namespace transcoded::sim {
namespace {

template <typename T>
void* Add(std::map<void*, std::shared_ptr<T>>& table, T value) {
  const DriverLock lock(DriverMutex());
  void* handle = reinterpret_cast<void*>(NextTick() << 4);
  table[handle] = std::make_shared<T>(std::move(value));
  return handle;
}

template <typename T>
std::shared_ptr<T> Get(const std::map<void*, std::shared_ptr<T>>& table, void* handle,
                       std::string_view otherwise) {
  const auto found = table.find(handle);
  if (found != table.end()) return found->second;
  return Refuse(nullptr, CurrentGpu(), "resource_order", otherwise);
}

NVENCSTATUS OutOfOrder(std::string_view detail) {
  return Refuse(NV_ENC_ERR_INVALID_CALL, CurrentGpu(), "resource_order", detail);
}

NVENCSTATUS CheckLayout(const InputLayout& layout) {
  if (std::ranges::count(InputFormats(Codec::kHevc), layout.format) == 0) {
    return Refuse(NV_ENC_ERR_UNSUPPORTED_PARAM, CurrentGpu(), "unsupported", "that buffer format");
  }
  if (layout.size.width <= 0 || layout.size.height <= 0 || layout.pitch % 4 != 0 ||
      layout.pitch < layout.row_bytes()) {
    return Refuse(NV_ENC_ERR_INVALID_PARAM, CurrentGpu(), "invalid_argument",
                  "the pitch must hold a row and be a multiple of 4");
  }
  return NV_ENC_SUCCESS;
}

void Release(const Input& input) {
  if (!input.registration) return;
  const DriverLock lock(DriverMutex());
  input.hold->until = NextTick();
  input.registration->mapped = false;
}

void Release(const Registration& registration) {
  const DriverLock lock(DriverMutex());
  --registration.memory->encoder_registrations;
}

}  // namespace

NVENCSTATUS Buffers::Register(const Context& context, NV_ENC_REGISTER_RESOURCE& params) {
  if (params.resourceType != NV_ENC_INPUT_RESOURCE_TYPE_CUDADEVICEPTR ||
      params.bufferUsage != NV_ENC_INPUT_IMAGE) {
    return Refuse(NV_ENC_ERR_UNIMPLEMENTED, context.gpu, "not_simulated", "that kind of resource");
  }
  const InputLayout layout{params.bufferFormat,
                           {static_cast<int>(params.width), static_cast<int>(params.height)},
                           params.pitch};
  SIM_TRY(CheckLayout(layout));
  const auto address = reinterpret_cast<uint64_t>(params.resourceToRegister);
  const Range range{address, address + layout.bytes()};
  const DriverLock lock(DriverMutex());
  const auto memory = FindDeviceMemory(context, range);
  if (!memory || !OwnerIsCurrent(*memory)) return NV_ENC_ERR_RESOURCE_REGISTER_FAILED;
  ++memory->encoder_registrations;
  params.registeredResource = Add(registrations_, Registration{layout, memory, range});
  return NV_ENC_SUCCESS;
}

NVENCSTATUS Buffers::Unregister(void* handle) {
  const auto registration = Get(registrations_, handle, "not registered with this session");
  if (!registration) return NV_ENC_ERR_RESOURCE_NOT_REGISTERED;
  if (registration->mapped) return OutOfOrder("unregistered while mapped");
  Release(*registration);
  registrations_.erase(handle);
  return NV_ENC_SUCCESS;
}

NVENCSTATUS Buffers::Map(NV_ENC_MAP_INPUT_RESOURCE& params) {
  const auto registration =
      Get(registrations_, params.registeredResource, "not registered with this session");
  if (!registration) return NV_ENC_ERR_RESOURCE_NOT_REGISTERED;
  if (std::exchange(registration->mapped, true)) return OutOfOrder("already mapped");
  const DriverLock lock(DriverMutex());
  params.mappedResource =
      Add(inputs_, Input{registration->layout, registration,
                         registration->memory->HoldForEncoder(registration->range)});
  params.mappedBufferFmt = registration->layout.format;
  return NV_ENC_SUCCESS;
}

NVENCSTATUS Buffers::Unmap(void* handle) {
  const auto input = FindInput(handle);
  if (!input) return NV_ENC_ERR_RESOURCE_NOT_MAPPED;
  if (!input->registration) return OutOfOrder("not a mapped resource");
  if (input->unfinished > 0) {
    Violation(CurrentGpu(), "input_reused", "unmapped before its output was locked");
  }
  Release(*input);
  inputs_.erase(handle);
  return NV_ENC_SUCCESS;
}

NVENCSTATUS Buffers::CreateInput(NV_ENC_CREATE_INPUT_BUFFER& params) {
  InputLayout layout{params.bufferFmt,
                     {static_cast<int>(params.width), static_cast<int>(params.height)}};
  layout.pitch = AlignUp<size_t>(layout.row_bytes(), 256);
  SIM_TRY(CheckLayout(layout));
  params.inputBuffer = Add(inputs_, Input{.layout = layout});
  return NV_ENC_SUCCESS;
}

NVENCSTATUS Buffers::LockInput(NV_ENC_LOCK_INPUT_BUFFER& params) {
  const auto input = FindInput(params.inputBuffer);
  if (!input) return NV_ENC_ERR_INVALID_PARAM;
  if (input->registration || input->locked) return OutOfOrder("not an unlocked input buffer");
  if (input->unfinished > 0) {
    Violation(CurrentGpu(), "input_reused", "locked before its output was locked");
  }
  input->locked = true;
  input->host_bytes.resize(input->layout.bytes());
  params.bufferDataPtr = input->host_bytes.data();
  params.pitch = input->layout.pitch;
  return NV_ENC_SUCCESS;
}

NVENCSTATUS Buffers::UnlockInput(void* handle) {
  const auto input = FindInput(handle);
  if (!input) return NV_ENC_ERR_INVALID_PARAM;
  return std::exchange(input->locked, false) ? NV_ENC_SUCCESS : OutOfOrder("not locked");
}

NVENCSTATUS Buffers::DestroyInput(void* handle) {
  const auto input = FindInput(handle);
  if (!input) return NV_ENC_ERR_INVALID_PARAM;
  if (input->registration) return OutOfOrder("not an input buffer");
  inputs_.erase(handle);
  return NV_ENC_SUCCESS;
}

NVENCSTATUS Buffers::CreateOutput(NV_ENC_CREATE_BITSTREAM_BUFFER& params) {
  params.bitstreamBuffer = Add(outputs_, Output{});
  return NV_ENC_SUCCESS;
}

NVENCSTATUS Buffers::UnlockOutput(void* handle) {
  const auto output = FindOutput(handle);
  if (!output) return NV_ENC_ERR_INVALID_PARAM;
  if (output->state != Output::kLocked) return OutOfOrder("not locked");
  std::ranges::fill(output->bytes, 0xdd);  // A pointer kept past here reads nonsense.
  output->state = Output::kIdle;
  return NV_ENC_SUCCESS;
}

NVENCSTATUS Buffers::DestroyOutput(void* handle) {
  const auto output = FindOutput(handle);
  if (!output) return NV_ENC_ERR_INVALID_PARAM;
  if (output->state != Output::kIdle) OutOfOrder("destroyed while submitted or locked");
  outputs_.erase(handle);
  return NV_ENC_SUCCESS;
}

std::shared_ptr<Input> Buffers::FindInput(void* handle) const {
  return Get(inputs_, handle, "not a mapped resource or input buffer of this session");
}

std::shared_ptr<Output> Buffers::FindOutput(void* handle) const {
  return Get(outputs_, handle, "not a bitstream buffer of this session");
}

void Buffers::Close() {
  if (registrations_.empty() && inputs_.empty() && outputs_.empty()) return;
  if (StickyError() == CUDA_SUCCESS) {
    Violation(CurrentGpu(), "leak",
              std::to_string(registrations_.size()) + " registrations, " +
                  std::to_string(inputs_.size()) + " inputs and " +
                  std::to_string(outputs_.size()) + " bitstream buffers are still alive");
  }
  for (const auto& [handle, input] : inputs_) Release(*input);
  for (const auto& [handle, registration] : registrations_) Release(*registration);
  *this = {};
}

}  // namespace transcoded::sim
