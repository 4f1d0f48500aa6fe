#include "tests/sim_driver/tests/machine.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <thread>
#include <utility>

namespace transcoded::driver_test {
namespace {

constexpr int kPatienceSeconds = 120;
constexpr char kViolation[] = R"("event": "violation")";

}  // namespace

Machine::Machine() : directory_(testing::TempDir() + "sim-XXXXXX") {
  EXPECT_NE(mkdtemp(directory_.data()), nullptr);
  Set("SIM_GPUS", "l4,t4,h100,rtx3060,rtx4070");
  Set("SIM_LOG", directory_ + "/log");
}

Machine::~Machine() {
  const std::vector<std::string> violations = Lines(kViolation);
  if (violations.size() > expected_violations_) ADD_FAILURE() << violations[expected_violations_];
  std::filesystem::remove_all(directory_);
}

void Machine::Set(const std::string& name, const std::string& value) {
  environment_.emplace_back(name, value);
}

void Machine::SetFaults(const std::string& lines) const {
  std::ofstream(directory_ + "/next") << lines;
  std::filesystem::rename(directory_ + "/next", directory_ + "/log.faults");
}

pid_t Machine::Start(const Scenario& scenario) const {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child < 0) std::abort();
  if (child > 0) return child;
  const rlimit no_core = {};
  EXPECT_EQ(setrlimit(RLIMIT_CORE, &no_core), 0);
  alarm(kPatienceSeconds);
  unsetenv("CUDA_VISIBLE_DEVICES");
  for (const auto& [name, value] : environment_) setenv(name.c_str(), value.c_str(), 1);
  scenario();
  std::exit(HasFailure() ? 1 : 0);
}

int Machine::Wait(pid_t child) {
  int status = 0;
  EXPECT_EQ(waitpid(child, &status, 0), child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

void Machine::Run(const Scenario& scenario) const { EXPECT_EQ(Wait(Start(scenario)), 0); }

void Machine::ExpectCaught(const std::string& rule, const std::string& call,
                           const Scenario& scenario) {
  ASSERT_EQ(Lines(kViolation).size(), expected_violations_);
  const int status = Wait(Start(scenario));
  // With no call, the violation is a segmentation fault.
  EXPECT_EQ(status != 0, call.empty()) << "status " << status;
  const std::vector<std::string> violations = Lines(kViolation);
  ASSERT_GT(violations.size(), expected_violations_) << rule << " in " << call << " was not caught";
  const std::string& first = violations[std::exchange(expected_violations_, violations.size())];
  EXPECT_NE(first.find(R"("rule": ")" + rule + R"(", "call": ")" + call + '"'), std::string::npos)
      << "expected " << rule << " in " << call << ": " << first;
}

std::vector<std::string> Machine::Lines(const std::string& text) const {
  std::vector<std::string> lines;
  std::ifstream log(directory_ + "/log");
  for (std::string line; std::getline(log, line);) {
    if (line.find(text) != std::string::npos) lines.push_back(line);
  }
  return lines;
}

bool Machine::WaitForLines(const std::string& text, size_t count) const {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(kPatienceSeconds);
  while (Lines(text).size() < count) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

std::string Machine::Status() const {
  const std::string path = directory_ + "/status";
  Run([&] {
    ASSERT_NE(std::freopen(path.c_str(), "w", stdout), nullptr);
    ASSERT_EQ(execl(SIM_STATUS_PROGRAM, "sim-status", nullptr), 0);
  });
  std::string text;
  std::getline(std::ifstream(path), text);
  return text;
}

void Abandon() {
  std::fflush(nullptr);
  _exit(testing::Test::HasFailure() ? 1 : 0);
}

}  // namespace transcoded::driver_test
