// Publishing to folders, with commits that fail half-way.

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "server/daemon/jobs/job_publisher.h"
#include "tests/unit/server/test_daemon.h"

namespace transcoded {
namespace {

namespace stored = transcode::store;

class PublisherTest : public testing::Test, protected TestDaemon {
 protected:
  using Listing = std::set<std::string>;

  // Each output is a list of files, of which the last has its name. They hold "new".
  void Finish(const std::vector<std::vector<std::string>>& outputs) {
    Start(0);
    start_.set_output_path(dir / ("root/" + outputs[0].back()));
    for (size_t i = 1; i < outputs.size(); ++i)
      start_.add_also()->set_output_path(dir / ("root/" + outputs[i].back()));
    services_.emplace(jobs::Services{*fleet, roots, *state, limits});
    publisher_ =
        jobs::JobPublisher::Open({*services_, call_, start_}, jobs::OutputsOf(start_)).value();
    for (int i = 0; i < std::ssize(outputs); ++i) {
      workspaces_.Add(storage::Workspace::Temporary(*state, publisher_[i].folder()).value());
      const UniqueFd folder = workspaces_[i].MakeFolder("done").value();
      files_.emplace_back().set_folder("done");
      for (const std::string& name : outputs[i]) {
        std::ofstream(absl::StrCat("/proc/self/fd/", folder.get(), "/", name)) << "new";
        files_.back().add_file_names(name);
      }
    }
  }

  // The workspaces are gone afterwards.
  absl::Status Publish() {
    jobs::Journal journal;
    return publisher_.Publish(jobs::JobWorkspaces(std::move(workspaces_)), files_, {}, journal);
  }

  FakeClient client_;
  jobs::Call call_{client_, system::Waker::Create().value(), /*client_timeout=*/60, ""};
  v1::TranscodeStart start_;
  std::optional<jobs::Services> services_;
  jobs::JobPublisher publisher_;
  jobs::JobWorkspaces workspaces_;
  std::vector<stored::StagedOutput> files_;
};

TEST_F(PublisherTest, AFileIsReplacedAndKeepsItsPermissions) {
  std::filesystem::permissions(dir.Write("root/out.mp4", "old"), std::filesystem::perms(0600));
  Finish({{"out.mp4"}});
  EXPECT_TRUE(Publish().ok());
  EXPECT_EQ(dir.Read("root/out.mp4"), "new");
  EXPECT_EQ(std::filesystem::status(dir / "root/out.mp4").permissions(),
            std::filesystem::perms(0600));
  EXPECT_EQ(dir.List("root"), Listing({"out.mp4"}));
}

TEST_F(PublisherTest, ANameCannotLeaveItsFolder) {
  Finish({{"out.mp4"}});
  files_[0].add_file_names("../out.mp4");
  EXPECT_TRUE(Is(Publish(), kInternal));
  EXPECT_EQ(dir.List("root"), Listing());
}

TEST_F(PublisherTest, AnEarlierFileDoesNotPassForOneThatWasNeverMade) {
  dir.Write("root/b.mp4", "old");
  Finish({{"a.mp4"}, {"c.mp4"}});
  files_[1].add_file_names("b.mp4");
  EXPECT_TRUE(Is(Publish(), kOutputFailed));
  EXPECT_EQ(dir.List("root"), Listing({"b.mp4"}));
}

TEST_F(PublisherTest, ACommitThatFailsTakesBackTheOthers) {
  const Listing earlier = {"a.mp4", "b-v-00001.ts", "b.m3u8", "d-v-00001.ts", "d.m3u8"};
  for (const std::string& name : earlier) dir.Write("root/" + name, "old");
  Finish({{"a.mp4"},
          {"b-v-00001.ts", "b-v-00002.ts", "b.m3u8"},
          {"c.mp4"},
          {"d-v-00001.ts", "d-v-00002.ts", "d.m3u8"}});
  // No file can be renamed over it.
  dir.Write("root/d-v-00002.ts/in-the-way");
  std::ofstream(absl::StrCat("/proc/self/fd/", workspaces_[3].fd(), "/done/d.m3u8"))
      << "new\nd-v-00001.ts";
  EXPECT_TRUE(Is(Publish(), kOutputFailed));
  for (const std::string& name : earlier) EXPECT_EQ(dir.Read("root/" + name), "old") << name;
  Listing left = dir.List("root");
  left.erase("d-v-00002.ts");
  EXPECT_EQ(left, earlier);
}

TEST_F(PublisherTest, UndoingSparesAFileThatAnotherHasPutThereSince) {
  Finish({{"a.mp4"}, {"b.mp4"}});
  const auto publisher =
      jobs::OpenPublisher({*services_, call_, start_}, jobs::OutputsOf(start_)[0]).value();
  const stored::StagedOutput staged = publisher->Stage(workspaces_[0], files_[0]).value();
  ASSERT_TRUE(publisher->Commit(workspaces_[0], staged).ok());
  std::filesystem::rename(dir.Write("root/theirs", "theirs"), dir / "root/a.mp4");
  publisher->Abort(workspaces_[0], staged);
  EXPECT_EQ(dir.Read("root/a.mp4"), "theirs");
}

}  // namespace
}  // namespace transcoded
