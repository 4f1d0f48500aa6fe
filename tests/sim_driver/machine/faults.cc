#include "tests/sim_driver/machine/faults.h"

#include <algorithm>
#include <csignal>
#include <fstream>
#include <optional>
#include <thread>

#include "tests/sim_driver/machine/event_log.h"
#include "tests/sim_driver/machine/ledger.h"
#include "tests/sim_driver/machine/settings.h"

namespace transcoded::sim {
namespace {

struct Fault {
  std::string line;
  std::string kind;
  std::string call;
  int gpu = kNoGpu;
  std::optional<Size> size;
  std::vector<std::string> traits;
  int64_t nth = 1;
  int64_t times = 0;  // 0 is without limit.
  int code = 999;
  Load load;

  bool IsOn(int other) const { return gpu == kNoGpu || gpu == other; }
  bool IsCounted() const { return nth > 1 || times > 0; }
};

bool IsOneOf(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, text) != choices.end();
}

bool SpoilsPictures(std::string_view kind) {
  return IsOneOf(kind, {"skip", "overlook", "drop", "repeat", "delay", "mistime", "smear", "lose",
                        "garble", "misdeclare", "misfire"});
}

int Integer(const std::string& text) { return static_cast<int>(ParseNumber(text)); }

void SetFilter(const std::string& key, const std::string& value, Fault& fault) {
  if (key == "gpu") {
    fault.gpu = Integer(value);
  } else if (key == "call") {
    fault.call = value;
  } else if (key == "size") {
    const std::vector<std::string> sides = Split(value, "x");
    if (sides.size() != 2) Die("not a size: " + value);
    fault.size = Size{Integer(sides[0]), Integer(sides[1])};
  } else if (key == "with") {
    fault.traits = Split(value, ",");
  } else if (key == "nth") {
    fault.nth = Integer(value);
  } else if (key == "times") {
    fault.times = Integer(value);
  } else if (key == "code") {
    fault.code = Integer(value);
  } else if (key == "decoder") {
    fault.load.decoder_percent = Integer(value);
  } else if (key == "encoder") {
    fault.load.encoder_percent = Integer(value);
  } else if (key == "sessions") {
    fault.load.sessions = Integer(value);
  } else if (key == "memory_mb") {
    fault.load.memory_bytes = Integer(value) * kMebibyte;
  } else if (key != "id") {
    Die("unknown key in a fault: " + fault.line);
  }
}

// Read afresh at every call: a file's size and time can stay the same when its text changes.
std::vector<Fault> CurrentFaults() {
  const Settings& settings = GetSettings();
  std::string text;
  if (!settings.log_path.empty()) {
    std::getline(std::ifstream(settings.log_path + ".faults"), text, '\0');
  }
  std::vector<Fault> faults;
  for (const std::string& line : Split(text + ";" + settings.faults, ";\r\n")) {
    const std::vector<std::string> words = Split(line, " \t");
    if (words.empty()) continue;
    Fault fault{.line = line, .kind = words[0]};
    if (!IsOneOf(fault.kind, {"hang", "sticky", "crash", "error", "oom", "lost", "load"}) &&
        !SpoilsPictures(fault.kind)) {
      Die("unknown fault: " + line);
    }
    for (size_t i = 1; i < words.size(); ++i) {
      const std::vector<std::string> pair = Split(words[i], "=");
      if (pair.size() != 2) Die("not key=value in a fault: " + line);
      SetFilter(pair[0], pair[1], fault);
    }
    faults.push_back(std::move(fault));
  }
  return faults;
}

bool HitsCall(const Fault& fault, std::string_view call) {
  if (!fault.call.empty()) return fault.call == call;
  if (fault.kind == "lost") return true;
  if (fault.kind == "oom") {
    return IsOneOf(call, {"cuMemAlloc", "cuvidCreateDecoder", "nvEncInitializeEncoder"});
  }
  return IsOneOf(call, {"cuvidDecodePicture", "cuLaunchKernel", "nvEncEncodePicture"});
}

bool Fires(const Fault& fault, int gpu, const Subject& subject) {
  if (!fault.IsOn(gpu)) return false;
  if (fault.size && fault.size != subject.shown && fault.size != subject.coded) return false;
  for (const std::string& trait : fault.traits) {
    if (std::ranges::count(subject.traits, trait) == 0) return false;
  }
  if (!fault.IsCounted()) return true;
  const int64_t count = CountOccurrence(fault.line);
  return count >= fault.nth && (fault.times == 0 || count < fault.nth + fault.times);
}

void HangWhilePresent(const std::string& line) {
  while (std::ranges::count(CurrentFaults(), line, &Fault::line) > 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

}  // namespace

Injection Inject(int gpu, const Subject& subject) {
  for (const Fault& fault : CurrentFaults()) {
    if (fault.kind == "load" || SpoilsPictures(fault.kind) ||
        !HitsCall(fault, CallScope::Current()) || !Fires(fault, gpu, subject)) {
      continue;
    }
    LogEvent("fault", gpu, {{"kind", fault.kind}, {"call", CallScope::Current()}});
    if (fault.kind == "sticky") return {Injection::kSticky};
    if (fault.kind == "lost") return {Injection::kLost};
    if (fault.kind == "oom") return {Injection::kNoMemory};
    if (fault.kind == "error") return {Injection::kError, fault.code};
    if (fault.kind == "crash") std::raise(SIGKILL);
    HangWhilePresent(fault.line);
  }
  return {};
}

bool Spoils(std::string_view kind, int gpu, const Subject& subject) {
  const bool hit = std::ranges::any_of(CurrentFaults(), [&](const Fault& fault) {
    return fault.kind == kind && Fires(fault, gpu, subject);
  });
  if (hit) LogEvent("fault", gpu, {{"kind", kind}, {"call", CallScope::Current()}});
  return hit;
}

bool IsLost(int gpu) {
  return std::ranges::any_of(CurrentFaults(), [gpu](const Fault& fault) {
    return fault.kind == "lost" && fault.IsOn(gpu) && fault.call.empty() && !fault.size &&
           fault.traits.empty() && !fault.IsCounted();
  });
}

Load ForeignLoad(int gpu) {
  Load total;
  for (const Fault& fault : CurrentFaults()) {
    if (fault.kind != "load" || !fault.IsOn(gpu)) continue;
    total.decoder_percent += fault.load.decoder_percent;
    total.encoder_percent += fault.load.encoder_percent;
    total.sessions += fault.load.sessions;
    total.memory_bytes += fault.load.memory_bytes;
  }
  return total;
}

}  // namespace transcoded::sim
