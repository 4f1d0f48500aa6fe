#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "codec/channel/gateway_link.h"
#include "server/common/control/control_socket.h"
#include "server/gateway/refusal_log.h"
#include "server/gateway/route.h"
#include "transcode/worker/gateway.pb.h"

namespace transcoded::gateway {
namespace {

struct LinkedRoute {
  std::shared_ptr<Route> route;
  UniqueFd channel_end;
};

LinkedRoute RouteFor(const std::string& application, const std::string& key,
                     bool any_application = false) {
  transcode::worker::LiveEndpoint endpoint;
  endpoint.set_application(application);
  endpoint.set_stream(key);
  auto ends = control::ControlSocket::CreatePair().value();
  return {std::make_shared<Route>(endpoint, std::move(ends.first), any_application),
          std::move(ends.second)};
}

TEST(StreamPattern, ChecksTheApplicationAndTheKey) {
  const StreamPattern pattern("live/eu", "key");
  EXPECT_TRUE(pattern.Matches(RtmpStreamName("live/eu", "key")));
  EXPECT_TRUE(pattern.Matches(RtmpStreamName("live", "eu/key")));
  EXPECT_TRUE(pattern.Matches(RtmpStreamName("live/eu/?a=b", "key?c=d")));
  for (const char* name :
       {"live/eu/ke", "live/eu/key2", "live/eu/key/x", "live/key", "live/eu", ""}) {
    EXPECT_FALSE(pattern.Matches(name)) << name;
  }
}

TEST(StreamPattern, NoKeyTakesAnyAndOverlapsThem) {
  const StreamPattern any("live", "");
  EXPECT_TRUE(any.Matches("live") && any.Matches("live/x"));
  EXPECT_FALSE(any.Matches("lively/x"));
  EXPECT_TRUE(any.Overlaps({"live", "key"}) && StreamPattern("live/eu", "key").Overlaps(any));
  EXPECT_FALSE(any.Overlaps({"other", ""}) || StreamPattern("live", "a").Overlaps({"live", "b"}));
  EXPECT_TRUE(StreamPattern("", "").Overlaps({"", "id"}));
}

TEST(StreamPattern, ReadsSrtsAccessControlSyntax) {
  EXPECT_EQ(SrtResourceName("#!::u=ann,r=live/a,m=publish"), "live/a");
  EXPECT_EQ(SrtResourceName("#!::r=a"), "a");
  for (const char* id : {"r=a", "#!::r=a,m=request", "#!::u=ann", ""}) {
    EXPECT_EQ(SrtResourceName(id), std::nullopt) << id;
  }
}

TEST(RouteTable, AKeyIsTakenWhileItsLinkIsOpen) {
  RouteTable table;
  LinkedRoute first = RouteFor("live", "secret");
  const LinkedRoute second = RouteFor("live", "secret");
  ASSERT_TRUE(table.Add(first.route).ok());
  table.Sweep();
  const absl::Status refusal = table.Add(second.route);
  EXPECT_FALSE(refusal.ok());
  EXPECT_EQ(refusal.message().find("secret"), absl::string_view::npos);
  first.channel_end.Reset();
  table.Sweep();
  ASSERT_TRUE(table.Add(second.route).ok());
  EXPECT_EQ(table.Find("live/secret"), second.route);
}

TEST(RouteTable, TheApplicationMayDifferOnlyUntilThePortIsShared) {
  RouteTable table;
  const LinkedRoute lenient = RouteFor("live", "key", /*any_application=*/true);
  ASSERT_TRUE(table.Add(lenient.route).ok());
  EXPECT_EQ(table.FindRtmp("other", "key"), lenient.route);
  EXPECT_EQ(table.FindRtmp("live", "wrong"), nullptr);
  const LinkedRoute strict = RouteFor("other", "key");
  ASSERT_TRUE(table.Add(strict.route).ok());
  EXPECT_EQ(table.FindRtmp("other", "key"), strict.route);
  table.Remove(*strict.route);
  EXPECT_EQ(table.FindRtmp("other", "key"), nullptr);

  RouteTable another;
  ASSERT_TRUE(another.Add(strict.route).ok());
  EXPECT_EQ(another.FindRtmp("live", "key"), nullptr);
}

TEST(Route, ASenderThatHasLeftIsStillRelayed) {
  const LinkedRoute linked = RouteFor("live", "key");
  const std::unique_ptr<Relay> first = linked.route->Admit().value();
  first->GiveUpTurn();
  const std::unique_ptr<Relay> second = linked.route->Admit().value();
  EXPECT_FALSE(first->IsReplaced());
  absl::string_view bytes = "end";
  ASSERT_TRUE(first->Write(bytes));
  const UniqueFd connection = channel::TakeConnection(linked.channel_end.get());
  std::array<char, 8> buffer{};
  EXPECT_EQ(read(connection.get(), buffer.data(), buffer.size()), 3);
}

TEST(Route, AConnectionIsResetUnlessItIsEnded) {
  const LinkedRoute linked = RouteFor("live", "key");
  linked.route->Admit().value().reset();
  char byte = 0;
  EXPECT_EQ(read(channel::TakeConnection(linked.channel_end.get()).get(), &byte, 1), 0);

  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  UniqueFd dying(ends[0]);
  const UniqueFd connection(ends[1]);
  ASSERT_TRUE(channel::OfferConnection(linked.route->closing().fd, connection.get()));
  dying.Reset();
  EXPECT_EQ(read(connection.get(), &byte, 1), -1);
  EXPECT_EQ(errno, ECONNRESET);
}

TEST(Route, AChannelThatDoesNotReadHoldsLittle) {
  const LinkedRoute linked = RouteFor("live", "key");
  const std::string plenty(16 << 20, 'x');
  for (int i = 0; i < 4; ++i) {
    const std::unique_ptr<Relay> relay = linked.route->Admit().value();
    absl::string_view bytes = plenty;
    EXPECT_TRUE(relay->Write(bytes) && relay->Write(bytes));
    EXPECT_FALSE(bytes.empty());
  }
  EXPECT_FALSE(linked.route->Admit().ok());
  EXPECT_TRUE(channel::TakeConnection(linked.channel_end.get()).valid());
  EXPECT_TRUE(linked.route->Admit().ok());
}

TEST(RefusalLog, AFloodGivesFewReports) {
  auto ends = control::ControlSocket::CreatePair().value();
  const control::ControlSocket ours(std::move(ends.first));
  const control::ControlSocket daemon(std::move(ends.second));
  RefusalLog log(ours);
  for (int i = 0; i < 1000; ++i) log.Add("127.0.0.1", "why");
  int reports = 0;
  for (transcode::worker::GatewayEvent event; daemon.Receive(event, absl::ZeroDuration()).ok();) {
    ++reports;
  }
  EXPECT_GE(reports, 10);
  EXPECT_LT(reports, 20);
}

}  // namespace
}  // namespace transcoded::gateway
