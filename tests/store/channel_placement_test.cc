// Which stored channels a node takes.
#include <gtest/gtest.h>

#include "base/spec_revision.h"
#include "server/daemon/channels/placement.h"

namespace transcoded::channels {
namespace {

ClusterView ViewOfThreeNodes(std::vector<store::ChannelRecord> channels) {
  return {.self = {.id = "self", .name = "self:2", .capacity = 9},
          .max_channels = 9,
          .peers = {{.id = "peer", .capacity = 9}, {.id = "front", .capacity = 0}},
          .channels = std::move(channels)};
}

std::string ChosenNames(const ClusterView& view) {
  std::string names;
  for (const store::ChannelRecord& channel : ChooseChannels(view)) names += channel.name;
  return names;
}

TEST(ChannelPlacement, ANodeTakesItsShareAndThenWhatOthersLeave) {
  ClusterView view = ViewOfThreeNodes({{.name = "a"}, {.name = "b"}, {.name = "c"}, {.name = "d"}});
  EXPECT_EQ(ChosenNames(view), "ab");
  view.passed_over = {"d"};
  EXPECT_EQ(ChosenNames(view), "abd");
  view.self.capacity = 1;
  EXPECT_EQ(ChosenNames(view), "a");
  view = ViewOfThreeNodes({{.name = "a", .holder = "self"}, {.name = "b"}});
  view.running = {"a"};
  EXPECT_EQ(ChosenNames(view), "");
  view.peers[0].capacity = 0;
  EXPECT_EQ(ChosenNames(view), "b");
}

TEST(ChannelPlacement, ARestartedNodeTakesAllItsOwnAtOnce) {
  ClusterView view = ViewOfThreeNodes({{.name = "a", .holder = "self", .node = "self:1"},
                                       {.name = "b", .holder = "self", .node = "self:1"},
                                       {.name = "c", .holder = "peer"}});
  EXPECT_EQ(ChosenNames(view), "");
  view.restarted = true;
  EXPECT_EQ(ChosenNames(view), "ab");
}

TEST(ChannelPlacement, ATiedChannelLeavesItsHomeOnlyToBeClosed) {
  constexpr store::ChannelGoal kStop = store::ChannelGoal::kStop;
  ClusterView view = ViewOfThreeNodes({{.name = "a", .home = "dead"},
                                       {.name = "b", .home = "dead", .goal = kStop},
                                       {.name = "c", .home = "peer", .goal = kStop},
                                       {.name = "d", .home = "self"},
                                       {.name = "e", .home = "self"}});
  view.self.capacity = 0;
  view.max_channels = 1;
  EXPECT_EQ(ChosenNames(view), "bd");
}

TEST(ChannelPlacement, ANodeLeavesWhatItCannotJudge) {
  ClusterView view = ViewOfThreeNodes({{.name = "a", .spec_revision = kSpecRevision + 1},
                                       {.name = "b", .holder = "dead", .lapsed = true}});
  view.passed_over = {"a", "b"};
  EXPECT_EQ(ChosenNames(view), "b");
  view.trusts_silence = false;
  EXPECT_EQ(ChosenNames(view), "");
}

}  // namespace
}  // namespace transcoded::channels
