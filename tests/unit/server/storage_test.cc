#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include "server/common/system/cpu_limit.h"
#include "server/daemon/storage/media_roots.h"
#include "server/daemon/storage/output_checks.h"
#include "server/daemon/storage/state_dir.h"
#include "server/daemon/storage/workspace.h"
#include "tests/unit/server/temp_dir.h"

namespace transcoded {
namespace {

namespace fs = std::filesystem;
using Names = std::set<std::string>;

class StorageTest : public testing::Test {
 protected:
  std::string Refusal(const std::string& name) const {
    const absl::Status status = roots_.OpenInput(dir_ / name).status();
    return status.ok() ? "" : ReasonOf(status);
  }

  TempDir dir_;
  std::string inside_ = dir_.Write("root/in.mp4", "media");
  std::string outside_ = dir_.Write("root2/secret.mp4", "secret");
  storage::MediaRoots roots_ = storage::MediaRoots::Create({dir_ / "root/"}).value();
  std::unique_ptr<storage::StateDir> state_ =
      storage::StateDir::Open(dir_ / "state", {100, 0}).value();
  storage::OutputFolder folder_ = roots_.OpenFolderOf(dir_ / "root/out.mp4").value();
};

TEST_F(StorageTest, PathsCannotLeaveARoot) {
  fs::create_symlink(outside_, dir_ / "root/link");
  fs::create_symlink("../root2", dir_ / "root/folder");
  for (const char* name : {"root2/secret.mp4", "root2/missing", "root/../root2/secret.mp4",
                           "root/link", "root/folder/secret.mp4", "root/folder/missing"}) {
    EXPECT_EQ(Refusal(name), "PATH_NOT_ALLOWED") << name;
    EXPECT_FALSE(roots_.Identify(dir_ / name)) << name;
  }
  EXPECT_NE(Refusal("root/missing/../link"), "");
  EXPECT_NE(Refusal("root/missing/../folder/secret.mp4"), "");
  EXPECT_EQ(Refusal(std::string("root/in.mp4\0x", 13)), "PATH_NOT_ALLOWED");
  EXPECT_TRUE(Is(roots_.OpenInput("in.mp4").status(), kPathNotAllowed));
  EXPECT_TRUE(Is(roots_.OpenFolderOf(dir_ / "root/folder/out.mp4").status(), kPathNotAllowed));
  EXPECT_FALSE(roots_.OpenFolderOf(dir_ / "root/..").ok());
}

TEST_F(StorageTest, LinksThatStayUnderARootWork) {
  fs::create_symlink(inside_, dir_ / "root/absolute");
  fs::create_symlink("root", dir_ / "alias");
  EXPECT_EQ(Refusal("root/absolute"), "");
  EXPECT_EQ(Refusal("alias/in.mp4"), "");
  EXPECT_TRUE(roots_.Identify(dir_ / "alias").value().writable);
}

TEST_F(StorageTest, OnlyRegularFilesAreInputs) {
  ASSERT_EQ(mkfifo((dir_ / "root/fifo").c_str(), 0600), 0);
  fs::create_symlink("loop", dir_ / "root/loop");
  for (const char* name : {"root/fifo", "root", "root/missing", "root/loop"}) {
    EXPECT_EQ(Refusal(name), "INPUT_NOT_FOUND") << name;
  }
}

TEST_F(StorageTest, OutputReplacesNeitherTheInputNorAFolder) {
  fs::create_hard_link(inside_, dir_ / "root/hard.mp4");
  fs::create_symlink(inside_, dir_ / "root/soft.mp4");
  fs::create_directory(dir_ / "root/folder.mp4");
  const UniqueFd input = roots_.OpenInput(inside_).value();
  for (const char* name : {"in.mp4", "hard.mp4", "soft.mp4"}) {
    EXPECT_TRUE(Is(storage::CheckReplaceable(folder_, name, input.get()), kInvalidSpec)) << name;
  }
  EXPECT_TRUE(Is(storage::CheckReplaceable(folder_, "folder.mp4", input.get()), kOutputFailed));
  EXPECT_TRUE(storage::CheckReplaceable(folder_, "new.mp4", input.get()).ok());
}

TEST_F(StorageTest, ATemporaryWorkspaceIsChargedForAllThatItHoldsAndThenGoes) {
  {
    const auto beside = storage::Workspace::Temporary(*state_, &folder_).value();
    dir_.Write("root/" + *dir_.List("state/staging").begin() + "/scratch/unwanted");
    const auto spooled = storage::Workspace::Temporary(*state_, nullptr).value();
    const std::string hidden = "state/spool/" + *dir_.List("state/spool").begin();
    dir_.Write(hidden + "/part", std::string(60, 'x'));
    EXPECT_TRUE(spooled->ChargeQuota(/*finished=*/true).ok());
    dir_.Write(hidden + "/stills/1.jpg", std::string(60, 'x'));
    EXPECT_TRUE(Is(spooled->ChargeQuota(/*finished=*/true), kDiskFull));
  }
  EXPECT_EQ(dir_.List("root"), Names({"in.mp4"}));
  EXPECT_EQ(dir_.List("state/staging"), Names());
  EXPECT_EQ(dir_.List("state/spool"), Names());
}

TEST_F(StorageTest, TheSweepRemovesOnlyWhatACrashLeft) {
  dir_.Write("root/.transcoded-1/partial.mp4");
  fs::create_symlink(dir_ / "root/.transcoded-1", dir_ / "state/staging/.transcoded-1");
  fs::create_symlink(dir_ / "gone/.transcoded-2", dir_ / "state/staging/.transcoded-2");
  dir_.Write("state/spool/.transcoded-3/partial.mp4");
  dir_.Write("state/spool/not-ours");
  EXPECT_FALSE(storage::StateDir::Open(dir_ / "state", {}).ok());
  state_.reset();
  EXPECT_TRUE(storage::StateDir::Open(dir_ / "state", {}).ok());
  EXPECT_EQ(dir_.List("root"), Names({"in.mp4"}));
  EXPECT_EQ(dir_.List("state/staging"), Names());
  EXPECT_EQ(dir_.List("state/spool"), Names({"not-ours"}));
}

TEST_F(StorageTest, UploadsShareTheQuotaAndGiveItBack) {
  storage::Upload second(*state_);
  {
    storage::Upload first(*state_);
    EXPECT_TRUE(first.Append(std::string(60, 'x')).ok());
    EXPECT_TRUE(Is(second.Append(std::string(60, 'x')), kDiskFull));
  }
  EXPECT_TRUE(second.Append(std::string(100, 'x')).ok());
  EXPECT_EQ(state_->spooled_bytes(), 100);
}

TEST(CgroupCpuLimit, TakesTheTightestQuotaOfEitherVersion) {
  const TempDir dir;
  dir.Write("fs/pod/cpu.max", "250000 100000\n");
  dir.Write("fs/pod/box/cpu.max", "max 100000\n");
  dir.Write("fs/cpu,cpuacct/cpu.cfs_quota_us", "150000\n");
  dir.Write("fs/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(system::CgroupCpuLimit(dir.Write("v2", "0::/pod/box\n"), dir / "fs"), 2.5);
  EXPECT_EQ(system::CgroupCpuLimit(dir.Write("v1", "3:cpu,cpuacct:/docker/a\n"), dir / "fs"), 1.5);
  EXPECT_EQ(system::CgroupCpuLimit(dir.Write("free", "0::/\n"), dir / "fs"), std::nullopt);
}

}  // namespace
}  // namespace transcoded
