#include <fcntl.h>
#include <gtest/gtest.h>

#include "base/errors.h"
#include "base/suggest.h"
#include "server/common/control/control_socket.h"
#include "server/common/control/failure.h"
#include "transcode/worker/worker.pb.h"

namespace transcoded {
namespace {

using transcode::worker::Failure;

Failure Message(const std::string& text) {
  Failure message;
  message.set_message(text);
  return message;
}

class ControlSocketTest : public testing::Test {
 protected:
  std::pair<UniqueFd, UniqueFd> ends_ = control::ControlSocket::CreatePair().value();
  std::optional<control::ControlSocket> near_{std::move(ends_.first)};
  control::ControlSocket far_{std::move(ends_.second)};
  Failure received_;
};

TEST_F(ControlSocketTest, CarriesAMessageWithItsDescriptors) {
  const UniqueFd zero(open("/dev/zero", O_RDONLY));
  ASSERT_TRUE(near_->Send(Message("hello"), {zero.get(), zero.get()}).ok());
  const std::vector<UniqueFd> descriptors = far_.Receive(received_, absl::Seconds(60)).value();
  EXPECT_EQ(received_.message(), "hello");
  ASSERT_EQ(descriptors.size(), 2);
  EXPECT_EQ(fcntl(descriptors[1].get(), F_GETFD), FD_CLOEXEC);
}

TEST_F(ControlSocketTest, TimesOutInBothDirections) {
  EXPECT_TRUE(absl::IsDeadlineExceeded(far_.Receive(received_, absl::Milliseconds(1)).status()));
  absl::Status status;
  while (status.ok()) status = near_->Send(Message("fill"), {}, absl::Milliseconds(1));
  EXPECT_TRUE(absl::IsDeadlineExceeded(status));
}

TEST_F(ControlSocketTest, DeliversLastWordsEvenIfTheirSenderLeftMailUnread) {
  ASSERT_TRUE(far_.Send(Message("unread")).ok());
  ASSERT_TRUE(near_->Send(Message("goodbye")).ok());
  near_.reset();
  EXPECT_TRUE(far_.Receive(received_, absl::ZeroDuration()).ok());
  EXPECT_EQ(received_.message(), "goodbye");
  EXPECT_TRUE(absl::IsUnavailable(far_.Receive(received_, absl::ZeroDuration()).status()));
  EXPECT_TRUE(absl::IsUnavailable(far_.Send(Message("anyone?"))));
}

TEST_F(ControlSocketTest, SurvivesMessagesThatDoNotFit) {
  EXPECT_TRUE(absl::IsInvalidArgument(near_->Send(Message(""))));
  EXPECT_TRUE(absl::IsInvalidArgument(near_->Send(Message(std::string(64 << 20, 'x')))));
  EXPECT_TRUE(near_->Send(Message("fits")).ok());
}

TEST(Failure, KeepsTheReasonAndRepairsTheText) {
  EXPECT_EQ(control::FromFailure(control::ToFailure(Error(kBadInput, "caf\xe9 café"))),
            Error(kBadInput, "caf? café"));
  EXPECT_TRUE(Is(control::FromFailure(Failure()), kInternal));
}

TEST(DidYouMean, NamesOnlyWhatIsNear) {
  const std::vector<std::string> names = {"--listen", "--media-root", "--state-dir"};
  EXPECT_EQ(DidYouMean("--media_roots", names), "; did you mean --media-root?");
  EXPECT_EQ(DidYouMean("--state", names), "; did you mean --state-dir?");
  EXPECT_EQ(DidYouMean("--frobnicate", names), "");
}

}  // namespace
}  // namespace transcoded
