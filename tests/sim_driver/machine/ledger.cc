#include "tests/sim_driver/machine/ledger.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <span>
#include <utility>

#include "tests/sim_driver/machine/event_log.h"
#include "tests/sim_driver/machine/faults.h"
#include "tests/sim_driver/machine/settings.h"

namespace transcoded::sim {
namespace {

constexpr int kMaxProcesses = 256;
// Byte N of the file is locked by the owner of account N. The kernel unlocks it when that process
// dies, however it dies. The byte after those guards the contents.
constexpr int kContentsByte = kMaxProcesses;

struct Account {
  int64_t held[kMaxGpus][4];
};

struct Counter {
  size_t name_hash;
  int64_t count;
};

struct Contents {
  bool in_use[kMaxProcesses];
  Counter counters[4096];
  Clock::time_point engine_free_at[kMaxGpus][2][8];
  Account accounts[kMaxProcesses];
};

// Lockable; the other members need the lock.
class Ledger {
 public:
  static Ledger& Get() {
    static auto* ledger = new Ledger;
    return *ledger;
  }

  void lock() {
    mutex_.lock();
    while (!SetLock(F_SETLKW, F_WRLCK, kContentsByte)) {
      if (errno != EINTR) Die("cannot lock the state file");
    }
  }

  void unlock() {
    if (!SetLock(F_SETLK, F_UNLCK, kContentsByte)) Die("cannot unlock the state file");
    mutex_.unlock();
  }

  Contents& contents() { return *contents_; }

  int64_t& Own(int gpu, Asset asset) {
    if (own_ < 0) OpenAccount();
    return contents_->accounts[own_].held[gpu][static_cast<int>(asset)];
  }

  int64_t Total(int gpu, Asset asset) {
    int64_t total = 0;
    for (int i = 0; i < kMaxProcesses; ++i) {
      if (IsLive(i)) total += contents_->accounts[i].held[gpu][static_cast<int>(asset)];
    }
    return total;
  }

 private:
  Ledger() {
    OpenLog();
    const std::string& log = GetSettings().log_path;
    struct stat status = {};
    const bool shared = lstat(log.c_str(), &status) == 0 && S_ISREG(status.st_mode);
    file_ = shared ? open((log + ".state").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)
                   : memfd_create("sim-state", MFD_CLOEXEC);
    if (file_ < 0 || ftruncate(file_, sizeof(Contents)) != 0) Die("cannot open the state file");
    void* mapped = mmap(nullptr, sizeof(Contents), PROT_READ | PROT_WRITE, MAP_SHARED, file_, 0);
    if (mapped == MAP_FAILED) Die("cannot map the state file");
    contents_ = static_cast<Contents*>(mapped);
  }

  bool SetLock(int command, int16_t type, int byte) const {
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return fcntl(file_, command, &range) == 0;
  }

  bool IsLive(int account) {
    if (account == own_) return true;
    if (!contents_->in_use[account]) return false;
    struct flock range = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = account, .l_len = 1};
    if (fcntl(file_, F_GETLK, &range) != 0) Die("cannot query the state file");
    return contents_->in_use[account] = range.l_type != F_UNLCK;
  }

  void OpenAccount() {
    for (int i = 0; i < kMaxProcesses; ++i) {
      if (!SetLock(F_SETLK, F_WRLCK, i)) continue;
      contents_->accounts[i] = {};
      contents_->in_use[i] = true;
      own_ = i;
      return;
    }
    Die("too many processes share one SIM_LOG");
  }

  std::mutex mutex_;
  int file_;
  Contents* contents_;
  int own_ = -1;
};

bool Fits(Ledger& ledger, int gpu, Asset asset, int64_t amount) {
  const Settings& settings = GetSettings();
  if (asset == Asset::kMemoryBytes) {
    return amount <=
           GetGpu(gpu).memory_bytes - ledger.Total(gpu, asset) - ForeignLoad(gpu).memory_bytes;
  }
  if (asset != Asset::kEncoders || !GetGpu(gpu).card.geforce) return true;
  for (int i = 0; i < std::ssize(settings.gpus); ++i) {
    if (GetGpu(i).card.geforce) amount += ledger.Total(i, asset) + ForeignLoad(i).sessions;
  }
  return amount <= settings.session_cap;
}

std::span<Clock::time_point> Engines(Ledger& ledger, int gpu, Engine engine) {
  const Card& card = GetGpu(gpu).card;
  return std::span(ledger.contents().engine_free_at[gpu][static_cast<int>(engine)])
      .first(engine == Engine::kDecoder ? card.decoders : card.encoders);
}

}  // namespace

std::optional<Claim> Claim::Take(int gpu, Asset asset, int64_t amount) {
  Ledger& ledger = Ledger::Get();
  const std::lock_guard lock(ledger);
  if (!Fits(ledger, gpu, asset, amount)) return std::nullopt;
  ledger.Own(gpu, asset) += amount;
  return Claim(gpu, asset, amount);
}

Claim::Claim(Claim&& other) noexcept
    : gpu_(other.gpu_), asset_(other.asset_), amount_(std::exchange(other.amount_, 0)) {}

Claim& Claim::operator=(Claim&& other) noexcept {
  std::swap(gpu_, other.gpu_);
  std::swap(asset_, other.asset_);
  std::swap(amount_, other.amount_);
  return *this;
}

Claim::~Claim() {
  if (amount_ == 0) return;
  Ledger& ledger = Ledger::Get();
  const std::lock_guard lock(ledger);
  ledger.Own(gpu_, asset_) -= amount_;
}

int64_t Held(int gpu, Asset asset) {
  Ledger& ledger = Ledger::Get();
  const std::lock_guard lock(ledger);
  return ledger.Total(gpu, asset);
}

int64_t CountOccurrence(std::string_view name) {
  const size_t hash = std::hash<std::string_view>()(name);
  Ledger& ledger = Ledger::Get();
  const std::lock_guard lock(ledger);
  for (Counter& counter : ledger.contents().counters) {
    if (counter.count == 0) counter.name_hash = hash;
    if (counter.name_hash == hash) return ++counter.count;
  }
  Die("too many counted faults");
}

Clock::time_point BookEngine(int gpu, Engine engine, double seconds, Clock::time_point after) {
  if (GetGpu(gpu).speed <= 0) return {};
  const std::chrono::duration<double> duration(seconds / GetGpu(gpu).speed);
  Ledger& ledger = Ledger::Get();
  const std::lock_guard lock(ledger);
  const std::span<Clock::time_point> engines = Engines(ledger, gpu, engine);
  // A session stays on its engine while it has work there, which leaves the others to the rest.
  auto chosen = std::ranges::find(engines, after);
  if (after <= Clock::now() || chosen == engines.end()) chosen = std::ranges::min_element(engines);
  return *chosen = std::max({*chosen, after, Clock::now()}) +
                   std::chrono::duration_cast<Clock::duration>(duration);
}

int BusyEnginePercent(int gpu, Engine engine) {
  Ledger& ledger = Ledger::Get();
  const std::lock_guard lock(ledger);
  const std::span<Clock::time_point> engines = Engines(ledger, gpu, engine);
  const auto busy = std::ranges::count_if(engines, [](auto end) { return end > Clock::now(); });
  return engines.empty() ? 0 : 100 * busy / std::ssize(engines);
}

}  // namespace transcoded::sim
