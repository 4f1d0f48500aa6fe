// The steps of a file job, and jobs with several outputs.

#include <fcntl.h>
#include <gtest/gtest.h>

#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "server/daemon/jobs/file_job.h"
#include "server/daemon/jobs/request.h"
#include "server/daemon/storage/files.h"
#include "tests/unit/server/test_daemon.h"

namespace transcoded {
namespace {

namespace stored = transcode::store;

using FileNames = std::set<std::string>;

class OutputsTest : public testing::Test, protected TestDaemon {
 protected:
  void SetUp() override {
    std::filesystem::create_directory(dir / "root/other");
    Start(0);
  }

  void TearDown() override {
    EXPECT_EQ(state->spooled_bytes(), 0);
    EXPECT_TRUE(dir.List("state/spool").empty());
    EXPECT_TRUE(dir.List("state/staging").empty());
  }

  // Paths under the root. A name that begins with '<' goes back to the client.
  v1::TranscodeStart To(const std::vector<std::string>& names) const {
    v1::TranscodeStart start;
    const auto set = [&](auto& message, const std::string& name) {
      name[0] == '<' ? message.set_output_name(name.substr(1))
                     : message.set_output_path(dir / ("root/" + name));
    };
    set(start, names.front());
    for (size_t i = 1; i < names.size(); ++i) set(*start.add_also(), names[i]);
    return start;
  }

  void ExpectEveryStill() const {
    EXPECT_EQ(dir.List("root/other").size(), 60);
    for (int i = 0; i < 60; ++i)
      EXPECT_EQ(dir.Read(absl::StrCat("root/other/", i + 1, ".jpg")), absl::StrCat(i));
  }

  const std::string joined_ = std::string(60, 'v') + "audio";
};

TEST_F(OutputsTest, OneTaskMakesThemAllForFoldersAndTheClient) {
  const auto client = Call("ok", To({"a.mp4", "<b.m4a", "other/a.mp4", "<b.m4a"}));
  ASSERT_EQ(client->End(), "OK");
  EXPECT_EQ(CountEvents("whole a.mp4 b.m4a a.mp4 b.m4a"), 1);
  EXPECT_EQ(dir.Read("root/a.mp4") + dir.Read("root/other/a.mp4"), "okok");
  EXPECT_EQ(client->output(0) + "," + client->output(1) + "," + client->output(3), ",ok,ok");
  const v1::TranscodeResult result = client->result();
  ASSERT_EQ(result.files_size(), 4);
  for (int i = 0; i < 4; ++i) EXPECT_EQ(result.files(i).output(), i);
  EXPECT_EQ(std::ranges::count(result.notes(), "b.m4a: the video is dropped"), 1);
}

TEST_F(OutputsTest, EachHasItsOwnJoinAndTheRestAreMadeBesideTheParts) {
  const auto client = Call("long", To({"a.m4a", "b.m3u8", "other/%d.jpg", "<c.mp4", "d.jpg"}));
  ASSERT_EQ(client->End(), "OK");
  EXPECT_EQ(client->result().parts(), 3);
  EXPECT_EQ(CountEvents("part b.m3u8 %d.jpg c.mp4"), 3);
  for (const char* task :
       {"whole a.m4a d.jpg", "audio b.m3u8", "audio c.mp4", "join b.m3u8", "join c.mp4"}) {
    EXPECT_EQ(CountEvents(task), 1) << task;
  }
  EXPECT_EQ(dir.List("root"), FileNames({"a.m4a", "b.m3u8", "b-v-00001.ts", "d.jpg", "other"}));
  EXPECT_EQ(dir.Read("root/b.m3u8"), joined_);
  EXPECT_EQ(client->output(3), joined_);
  ExpectEveryStill();
}

TEST_F(OutputsTest, OneThatCannotBeSplitKeepsThemAllWhole) {
  EXPECT_EQ(Call("long", To({"a.mp4", "b.gif"}))->result().parts(), 1);
  EXPECT_EQ(CountEvents("whole a.mp4 b.gif"), 1);
}

TEST_F(OutputsTest, StillsWithAFrameRateKeepTheirNumbers) {
  v1::TranscodeStart start = To({"other/%d.jpg"});
  start.mutable_spec()->set_frame_rate(0.1);
  EXPECT_EQ(Call("long", start)->result().parts(), 3);
  ExpectEveryStill();
}

TEST_F(OutputsTest, AMissingStillIsNeverNumberedOver) {
  EXPECT_EQ(Call("gap", To({"other/%d.jpg"}))->result().parts(), 1);
  EXPECT_EQ(CountEvents("part %d.jpg"), 3);
  ExpectEveryStill();
}

TEST_F(OutputsTest, OnlyASplitIsAnalysedAndEveryTaskOfItIsTold) {
  v1::TranscodeStart start = To({"a.mp4", "b.jpg"});
  start.set_validate_only(true);
  EXPECT_EQ(Call("long-ts", start)->result().parts(), 3);
  start.set_validate_only(false);
  start.set_no_split(true);
  EXPECT_EQ(Call("long-ts", start)->result().parts(), 1);
  EXPECT_EQ(CountEvents("analyse"), 0);

  start.set_no_split(false);
  EXPECT_EQ(Call("long-ts", start)->result().parts(), 3);
  EXPECT_EQ(CountEvents("part a.mp4 analysed"), 3);
  for (const char* event :
       {"analyse", "audio a.mp4 analysed", "join a.mp4 analysed", "whole b.jpg analysed"}) {
    EXPECT_EQ(CountEvents(event), 1) << event;
  }
}

TEST_F(OutputsTest, AnAnalysisMayRuleOutTheSplit) {
  EXPECT_EQ(Call("broken-ts", To({"a.mp4"}))->result().parts(), 1);
  EXPECT_EQ(CountEvents("analyse"), 1);
  EXPECT_EQ(CountEvents("whole a.mp4"), 1);
}

// Loses its lease once it has stored this many tasks.
struct MemoryStore final : jobs::CheckpointStore {
  absl::Status TrySave(const stored::Checkpoint& checkpoint) override { return Save(checkpoint); }
  absl::Status Save(const stored::Checkpoint& checkpoint) override {
    saved = checkpoint;
    return saved.finished_size() == last_task ? Error(kCancelled, "lost") : absl::OkStatus();
  }

  int last_task = -1;
  stored::Checkpoint saved;
};

TEST_F(OutputsTest, ADurableJobIsAnalysedOnceAndKeepsItsTasks) {
  v1::TranscodeStart start = To({"a.mp4", "other/%d.jpg", "c.jpg"});
  start.set_input_path(dir.Write("root/in.ts", "long-ts"));
  const jobs::Services services{*fleet, roots, *state, limits};
  MemoryStore store;
  const auto attempt = [&](int number) {
    jobs::JobWorkspaces workspaces(number);
    for (const char* name : {"0", "1", "2"}) {
      UniqueFd parent = storage::OpenFolder(AT_FDCWD, dir / "root");
      UniqueFd folder = storage::OpenOrMakeFolder(parent.get(), name, "").value();
      workspaces.Add(storage::Workspace::Durable(*state, std::move(parent), std::move(folder),
                                                 /*spooled=*/false));
    }
    FakeClient client;
    jobs::Call call(client, system::Waker::Create().value(), /*client_timeout=*/60, "");
    jobs::Job job = jobs::Job::Create(services, call, start).value();
    jobs::Journal journal(store.saved, store);
    return jobs::RunFileJob(job, workspaces, journal);
  };
  // Three parts, the audio and the single still.
  store.last_task = 5;
  EXPECT_TRUE(Is(attempt(1).status(), kCancelled));
  store.last_task = -1;
  EXPECT_EQ(attempt(2).value().parts(), 3);
  EXPECT_EQ(CountEvents("part a.mp4 %d.jpg analysed"), 3);
  for (const char* event :
       {"analyse", "audio a.mp4 analysed", "join a.mp4 analysed", "whole c.jpg analysed"}) {
    EXPECT_EQ(CountEvents(event), 1) << event;
  }
  EXPECT_EQ(dir.Read("root/a.mp4"), joined_);
  ExpectEveryStill();
}

TEST_F(OutputsTest, NoneAppearsWhenOneFails) {
  dir.Write("root/a.mp4", "earlier");
  for (const char* script : {"ok", "long"}) {
    EXPECT_EQ(Call(script, To({"a.mp4", "b.mp4", "other/fail.jpg"}))->End(), "BAD_INPUT");
    EXPECT_EQ(dir.Read("root/a.mp4"), "earlier");
    EXPECT_EQ(dir.List("root"), FileNames({"a.mp4", "other"}));
  }
}

TEST_F(OutputsTest, TwoThatCouldWriteOneFileAreRefused) {
  std::filesystem::create_directory_symlink(".", dir / "root/alias");
  const std::vector<std::vector<std::string>> clashes = {
      {"a.mp4", "a.mp4"},          {"a.mp4", "b.mp4", "alias/a.mp4"}, {"a.m3u8", "a.mpd"},
      {"a-v0-init.mp4", "a.m3u8"}, {"%03d.jpg", "007.jpg"},           {"%d.jpg", "%05d.jpg"},
      {"a.m3u8", "a-poster.jpg"}};
  for (const auto& names : clashes)
    EXPECT_EQ(Call("ok", To(names))->End(), "INVALID_SPEC") << names.back();
  EXPECT_EQ(Call("ok", To({"a.m3u8", "a.mp4", "a-%d.jpg", "a.jpg", "other/a.m3u8"}))->End(), "OK");
}

TEST_F(OutputsTest, EveryRuleHoldsForAFurtherOne) {
  const auto end = [&](const std::function<void(v1::TranscodeStart&, v1::FurtherOutput&)>& change) {
    v1::TranscodeStart start = To({"a.mp4", "b.mp4"});
    start.set_input_path(dir.Write("root/in.mp4", "ok"));
    change(start, *start.mutable_also(0));
    return Call("", start)->End();
  };
  EXPECT_EQ(end([&](auto&, auto& also) { also.set_output_path(dir / "b.mp4"); }),
            "PATH_NOT_ALLOWED");
  EXPECT_EQ(end([&](auto&, auto& also) { also.set_output_url("http://a.test/b.mp4"); }),
            "HOST_NOT_ALLOWED");
  EXPECT_EQ(end([&](auto&, auto& also) { also.set_output_path(dir / "root/in.mp4"); }),
            "INVALID_SPEC");
  EXPECT_EQ(end([](auto&, auto& also) { also.set_output_name("x/b.mp4"); }), "INVALID_SPEC");
  EXPECT_EQ(end([](auto&, auto& also) { also.clear_output(); }), "INVALID_SPEC");
  EXPECT_EQ(end([](auto& start, auto&) { start.mutable_spec()->set_live(true); }), "INVALID_SPEC");
  EXPECT_EQ(end([](auto&, auto& also) { also.mutable_spec()->set_strict(true); }), "INVALID_SPEC");
  EXPECT_EQ(end([](auto&, auto& also) { also.mutable_spec()->mutable_start()->set_seconds(1); }),
            "INVALID_SPEC");
  EXPECT_EQ(end([](auto&, auto& also) {
              for (int i = 0; i < schedule::kMaxEncodes; ++i) also.mutable_spec()->add_renditions();
            }),
            "INVALID_SPEC");
  EXPECT_EQ(dir.List("root"), FileNames({"in.mp4", "other"}));
}

TEST_F(OutputsTest, AJobHasAtMostSixteen) {
  std::vector<std::string> names;
  while (names.size() < 16) names.push_back(absl::StrCat("other/", names.size(), ".mp4"));
  EXPECT_EQ(Call("long", To(names))->End(), "OK");
  EXPECT_EQ(dir.List("root/other").size(), 16);
  names.emplace_back("more.mp4");
  EXPECT_EQ(Call("ok", To(names))->End(), "INVALID_SPEC");
}

TEST(Request, FurtherOutputsTakeTheJobsFieldsAndHideTheirSecrets) {
  v1::TranscodeStart start;
  start.mutable_spec()->mutable_duration()->set_seconds(5);
  start.mutable_spec()->set_program(2);
  start.mutable_spec()->set_frame_rate(10);
  start.add_also()->set_output_url("https://user:secret@a.test/b%20c.mp4?key=secret");
  const jobs::JobOutput further = jobs::OutputsOf(start).at(1);
  EXPECT_EQ(further.name, "b c.mp4");
  EXPECT_EQ(further.spec.duration().seconds(), 5);
  EXPECT_EQ(further.spec.program(), 2);
  EXPECT_EQ(further.spec.frame_rate(), 0);
  EXPECT_EQ(jobs::Redacted(start).also(0).output_url(), "https://a.test/b%20c.mp4");
}

}  // namespace
}  // namespace transcoded
