#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "tests/sim_driver/cuda/driver.h"
#include "tests/sim_driver/cuda/memory.h"
#include "tests/sim_driver/nvdec/picture.h"
#include "tests/sim_driver/nvdec/post_process.h"

namespace transcoded::sim {

// A CUvideodecoder. Needs the driver mutex.
class Decoder : public Resource {
 public:
  static constexpr const char* kKind = "decoder";

  CUresult Open(const CUVIDDECODECREATEINFO& info);
  CUresult Reconfigure(const CUVIDRECONFIGUREDECODERINFO& change);
  CUresult Decode(const CUVIDPICPARAMS& params);
  CUresult GetStatus(int index, CUVIDGETDECODESTATUS& status) const;
  CUresult Map(int index, const CUVIDPROCPARAMS& params, CUdeviceptr& address, unsigned& pitch);
  CUresult Unmap(CUdeviceptr address);
  void Close();

  // When the engine finishes that picture; mapping waits until then.
  Clock::time_point ReadyAt(int index) const;
  Subject subject() const;
  // With a context lock, the driver makes the context current itself.
  bool has_context_lock() const { return info_.vidLock != nullptr; }

 private:
  struct Surface {
    std::shared_ptr<Picture> picture;
    Clock::time_point ready_at;
  };
  struct Output {
    std::shared_ptr<Allocation> memory;
    std::shared_ptr<Stream> stream;  // Set while it is mapped.
    Marker unmapped;
  };

  CUresult Configure(const CUVIDDECODECREATEINFO& info, const char* event);
  CUresult CheckDecoded(int index) const;
  bool AnyMapped() const;
  void FreeOutputs();

  CUVIDDECODECREATEINFO info_ = {};
  OutputLayout layout_ = {};
  std::optional<Claim> session_;
  std::optional<Claim> surface_memory_;
  std::vector<Surface> surfaces_;
  std::vector<Output> outputs_;
  Clock::time_point busy_until_;
  int64_t pictures_ = 0;
  std::optional<int> parser_;
};

}  // namespace transcoded::sim
