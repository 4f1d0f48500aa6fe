#pragma once

#include <gtest/gtest.h>
#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

namespace transcoded::driver_test {

using Scenario = std::function<void()>;

// A simulated machine with a log of its own. The driver reads its settings once and some errors
// last for a process's life, so scenarios run in child processes and this one never loads it.
class Machine : public testing::Test {
 protected:
  Machine();
  ~Machine() override;

  // For the children started after this.
  void Set(const std::string& name, const std::string& value);
  void SetFaults(const std::string& lines) const;

  pid_t Start(const Scenario& scenario) const;
  // The exit status, or minus the signal. A failed expectation in the child makes it 1.
  static int Wait(pid_t child);
  // Expects a clean exit.
  void Run(const Scenario& scenario) const;

  // Runs the scenario, and expects its first violation to be `rule` in `call`.
  void ExpectCaught(const std::string& rule, const std::string& call, const Scenario& scenario);

  // The log's lines that contain `text`.
  std::vector<std::string> Lines(const std::string& text) const;
  bool WaitForLines(const std::string& text, size_t count = 1) const;
  // What sim-status prints.
  std::string Status() const;

 private:
  std::string directory_;
  std::vector<std::pair<std::string, std::string>> environment_;
  size_t expected_violations_ = 0;
};

// Ends a scenario whose objects can no longer be destroyed properly.
[[noreturn]] void Abandon();

}  // namespace transcoded::driver_test
