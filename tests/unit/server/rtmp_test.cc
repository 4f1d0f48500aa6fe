#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <string>
#include <tuple>
#include <vector>

#include "server/gateway/rtmp/amf.h"
#include "server/gateway/rtmp/big_endian.h"
#include "server/gateway/rtmp/server_session.h"

namespace transcoded::rtmp {
namespace {

using State = ServerSession::State;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
// Its type, timestamp and payload.
using Tag = std::tuple<int, uint32_t, std::string>;

std::string Hex(absl::string_view digits) {
  std::string bytes;
  for (size_t at = 0; at < digits.size(); at += 2) {
    while (digits[at] == ' ') ++at;
    bytes.push_back(static_cast<char>(std::stoi(std::string(digits.substr(at, 2)), nullptr, 16)));
  }
  return bytes;
}

std::string RandomBytes(std::mt19937& random, size_t size) {
  std::string bytes(size, '\0');
  std::ranges::generate(bytes, [&] { return static_cast<char>(random()); });
  return bytes;
}

std::string Chunks(MessageType type, std::string payload) {
  return ToChunks({.type = type, .payload = std::move(payload)}, 3, kFirstChunkSize);
}

std::string Command(absl::string_view name, double transaction, const std::string& values) {
  return Chunks(MessageType::kCommand, AmfString(name) + AmfNumber(transaction) + values);
}

std::string Handshake() { return '\3' + std::string(1536, 'a') + std::string(1536, 'b'); }
std::string Connect() { return Command("connect", 1, AmfObject({{"app", AmfString("live")}})); }
std::string Publish() { return Command("publish", 5, AmfNull() + AmfString("secret")); }

ServerSession Publishing() {
  ServerSession session;
  EXPECT_TRUE(session.Receive(Handshake() + Connect() + Publish()).ok());
  EXPECT_TRUE(session.Accept().ok());
  session.TakeReplies();
  return session;
}

std::vector<Tag> TagsOf(absl::string_view flv) {
  std::vector<Tag> tags;
  EXPECT_EQ(flv.substr(0, 4), "FLV\x01");
  for (flv = absl::ClippedSubstr(flv, 13); !flv.empty();) {
    const size_t size = FromBigEndian(flv.substr(1, 3));
    tags.emplace_back(flv[0],
                      FromBigEndian(flv.substr(7, 1)) << 24 | FromBigEndian(flv.substr(4, 3)),
                      flv.substr(11, size));
    EXPECT_EQ(FromBigEndian(flv.substr(11 + size, 4)), 11 + size);
    flv.remove_prefix(15 + size);
  }
  return tags;
}

std::vector<Tag> TagsFrom(const std::string& chunks) {
  ServerSession session = Publishing();
  EXPECT_EQ(session.Receive(chunks), absl::OkStatus());
  return TagsOf(session.TakeFlv());
}

// Each command's name, and its status code if it has one.
std::vector<std::string> CommandsIn(absl::string_view replies) {
  ChunkReader reader;
  reader.Append(replies);
  std::vector<std::string> commands;
  while (const std::optional<Message> message = reader.Next().value()) {
    if (message->type != MessageType::kCommand) continue;
    absl::string_view values = message->payload;
    commands.emplace_back(ReadAmf(values).value().text);
    while (!values.empty()) {
      AmfValue value = ReadAmf(values).value();
      if (value.properties.contains("code"))
        commands.back() = std::string(value.properties["code"]);
    }
  }
  return commands;
}

TEST(ChunkReader, ALaterChunkMayRepeatTheHeader) {
  const std::string first(128, 'a');
  for (const char* header : {"04 000005 000082 09 01000000", "44 000000 000082 09", "84 000000"}) {
    EXPECT_THAT(TagsFrom(Hex("04 000005 000082 09 01000000") + first + Hex(header) + "bc"),
                ElementsAre(Tag(9, 5, first + "bc")));
  }
}

// Sends random media in every way that the protocol allows, and notes what should come of it.
class RandomSender {
 public:
  explicit RandomSender(int seed) : random_(seed), repeats_time_(seed % 2 == 0) {}

  void SendChunk() {
    constexpr int kIds[] = {4, 63, 64, 319, 320, 65599};
    const int id = kIds[random_() % std::size(kIds)];
    Stream& stream = streams_[id];
    if (random_() % 40 == 0) {
      chunk_size_ = 4 + random_() % 700;
      bytes += Chunks(MessageType::kSetChunkSize, BigEndian(chunk_size_, 4));
    } else if (random_() % 40 == 0) {
      bytes += Chunks(MessageType::kAbort, BigEndian(id, 4));
      stream.sent = stream.payload.size();
    } else {
      SendOn(id, stream);
    }
  }

  std::string bytes;
  std::vector<Tag> tags;

 private:
  struct Stream {
    int type = 0;
    uint32_t time = 0;
    uint32_t delta = 0;
    std::string payload;
    size_t sent = 0;
  };

  void SendOn(int id, Stream& stream) {
    const bool begins = stream.sent == stream.payload.size();
    const int format = !begins ? 3 : stream.type == 0 ? 0 : random_() % 4;
    if (id < 64) {
      bytes += BigEndian(format << 6 | id, 1);
    } else {
      bytes += BigEndian(format << 6 | (id < 320 ? 0 : 1), 1) + BigEndian(id - 64, 1);
      if (id >= 320) bytes += BigEndian((id - 64) >> 8, 1);
    }
    if (begins) Begin(stream, format);
    if (stream.delta >= 0xFFFFFF && (begins || repeats_time_)) bytes += BigEndian(stream.delta, 4);
    const std::string piece = stream.payload.substr(stream.sent, chunk_size_);
    bytes += piece;
    stream.sent += piece.size();
    if (stream.sent == stream.payload.size()) {
      tags.emplace_back(stream.type, stream.time, stream.payload);
    }
  }

  void Begin(Stream& stream, int format) {
    if (format < 3) {
      const uint32_t deltas[] = {0, 40, 0xFFFFFE, 0xFFFFFF, static_cast<uint32_t>(random_())};
      stream.delta = deltas[random_() % std::size(deltas)];
      bytes += BigEndian(std::min<uint32_t>(stream.delta, 0xFFFFFF), 3);
    }
    stream.payload = RandomBytes(random_, format < 2 ? 1 + random_() % 900 : stream.payload.size());
    if (format < 2) {
      stream.type = 8 + random_() % 2;
      bytes += BigEndian(stream.payload.size(), 3) + BigEndian(stream.type, 1);
    }
    if (format == 0) bytes += Hex("01000000");
    stream.time = (format == 0 ? 0 : stream.time) + stream.delta;
    stream.sent = 0;
  }

  std::mt19937 random_;
  const bool repeats_time_;
  size_t chunk_size_ = kFirstChunkSize;
  std::map<int, Stream> streams_;
};

TEST(Rtmp, AnyChunkingGivesTheSameTags) {
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    RandomSender sender(seed);
    for (int i = 0; i < 300; ++i) sender.SendChunk();
    const std::string bytes = Handshake() + Connect() + Publish() + sender.bytes +
                              Chunks(MessageType::kSetChunkSize, BigEndian(kFirstChunkSize, 4)) +
                              Command("deleteStream", 0, AmfNull() + AmfNumber(1));
    std::mt19937 random(seed);
    ServerSession session;
    for (size_t at = 0, size = 0; at < bytes.size(); at += size) {
      size = 1 + random() % (seed % 3 == 0 ? 5 : 3000);
      ASSERT_EQ(session.Receive(absl::string_view(bytes).substr(at, size)), absl::OkStatus());
      if (session.state() != State::kAsking) continue;
      ASSERT_EQ(session.Accept(), absl::OkStatus());
    }
    EXPECT_EQ(session.state(), State::kEnded);
    ASSERT_FALSE(sender.tags.empty());
    ASSERT_EQ(TagsOf(session.TakeFlv()), sender.tags);
  }
}

TEST(Rtmp, DamageGivesWholeTagsOrAFailure) {
  int failures = 0;
  for (int seed = 0; seed < 300; ++seed) {
    RandomSender sender(seed);
    for (int i = 0; i < 30; ++i) sender.SendChunk();
    std::mt19937 random(seed);
    std::string bytes = Connect() + Publish() + sender.bytes;
    for (int i = 0; i < 8; ++i) bytes[random() % bytes.size()] = static_cast<char>(random());
    ServerSession session;
    absl::Status status = session.Receive(Handshake() + bytes);
    EXPECT_EQ(session.TakeFlv(), "");
    if (session.state() == State::kAsking) status = session.Accept();
    if (const std::string flv = session.TakeFlv(); !flv.empty()) TagsOf(flv);
    if (status.ok()) continue;
    ++failures;
    EXPECT_EQ(session.state(), State::kEnded);
  }
  EXPECT_GT(failures, 10);
}

TEST(Rtmp, TheHandshakeEchoesTheSendersPacket) {
  ServerSession session;
  ASSERT_TRUE(session.Receive(Handshake().substr(0, 1537)).ok());
  const std::string replies = session.TakeReplies();
  EXPECT_EQ(replies.substr(0, 9), Hex("03 00000000 00000000"));
  EXPECT_EQ(replies.substr(1537), std::string(1536, 'a'));
}

TEST(Rtmp, AnEncodersCommandsAreAnswered) {
  for (const bool accepted : {true, false}) {
    ServerSession session;
    ASSERT_TRUE(session.Receive(Handshake()).ok());
    session.TakeReplies();
    const std::string key = AmfNull() + AmfString("secret");
    ASSERT_TRUE(session
                    .Receive(Connect() + Command("releaseStream", 2, key) +
                             Command("FCPublish", 0, key) + Command("createStream", 4, AmfNull()) +
                             Chunks(MessageType::kVideo, "early") + Publish() +
                             Chunks(MessageType::kVideo, "eager"))
                    .ok());
    ASSERT_EQ(session.state(), State::kAsking);
    EXPECT_EQ(session.application(), "live");
    EXPECT_EQ(session.key(), "secret");
    if (accepted) {
      ASSERT_TRUE(session.Accept().ok());
      EXPECT_THAT(TagsOf(session.TakeFlv()), ElementsAre(Tag(9, 0, "eager")));
    } else {
      session.Refuse("No.");
      EXPECT_TRUE(session.Receive(Chunks(MessageType::kVideo, "late")).ok());
      EXPECT_EQ(session.TakeFlv(), "");
    }
    EXPECT_THAT(
        CommandsIn(session.TakeReplies()),
        ElementsAre("NetConnection.Connect.Success", "_result", "NetStream.Publish.Start",
                    "_result", accepted ? "NetStream.Publish.Start" : "NetStream.Publish.BadName"));
  }
}

TEST(Rtmp, MetadataLosesItsWrapperAndNamesTheTracks) {
  const std::string metadata = AmfString("onMetaData") + Hex("08 00000009 000c") + "videocodecid" +
                               AmfNumber(7) + Hex("000009");
  ServerSession session = Publishing();
  ASSERT_TRUE(session
                  .Receive(Chunks(MessageType::kData, AmfString("@setDataFrame") + metadata) +
                           Chunks(MessageType::kData, AmfString("@clearDataFrame")) +
                           Chunks(MessageType::kAudio, "") +
                           Chunks(MessageType::kAmf3Data, '\0' + metadata))
                  .ok());
  const std::string flv = session.TakeFlv();
  EXPECT_EQ(flv.substr(0, 13), "FLV" + Hex("01 01 00000009 00000000"));
  EXPECT_THAT(TagsOf(flv), ElementsAre(Tag(18, 0, metadata), Tag(18, 0, metadata)));
}

TEST(Rtmp, AnAggregateIsMovedToItsMessagesTime) {
  EXPECT_THAT(
      TagsFrom(Hex("04 0003e8 000021 16 01000000") + Hex("09 000002 fffff0 00 000000") + "vv" +
               Hex("0000000d") + Hex("08 000001 000004 01 000000") + "a" + Hex("0000000c")),
      ElementsAre(Tag(9, 1000, "vv"), Tag(8, 1020, "a")));
}

TEST(Rtmp, PingsAndWindowsAreAnswered) {
  ServerSession session = Publishing();
  const size_t before = (Handshake() + Connect() + Publish()).size();
  const std::string ping = Hex("42 000000 000006 04 0006 00000007");
  ASSERT_TRUE(session.Receive(ping).ok());
  EXPECT_EQ(session.TakeReplies(), Hex("02 000000 000006 04 00000000 0007 00000007"));
  const std::string window = Chunks(MessageType::kWindowSize, BigEndian(5000, 4));
  ASSERT_TRUE(session.Receive(window).ok());
  EXPECT_EQ(session.TakeReplies(), "");
  const std::string video = Chunks(MessageType::kVideo, std::string(2000, 'v'));
  ASSERT_TRUE(session.Receive(video).ok());
  EXPECT_EQ(session.TakeReplies(), Hex("02 000000 000004 03 00000000") +
                                       BigEndian(before + (ping + window + video).size(), 4));
}

TEST(Rtmp, WhatIsMalformedOrBoundlessIsRefused) {
  std::string streams;
  for (int id = 0; id < 70; ++id) streams += '\0' + BigEndian(id, 1) + std::string(11, '\0');
  std::string nested;
  for (int depth = 0; depth < 5000; ++depth) nested += Hex("0a 00000001");
  const std::string connected = Handshake() + Connect();
  const std::pair<std::string, const char*> cases[] = {
      {"GET / HTTP/1.1", "plain RTMP"},
      {Handshake() + Publish(), "connect"},
      {Handshake() + Command("connect", 1, nested), "connect"},
      {connected + Connect(), "connect"},
      {connected + Command("publish", 0, AmfNull()), "malformed"},
      {connected + Command("play", 0, AmfNull() + AmfString("secret")), "play"},
      {connected + Hex("c9"), "has not begun"},
      {connected + Chunks(MessageType::kSetChunkSize, Hex("00000000")), "zero"},
      {connected + Chunks(MessageType::kAbort, "x"), "cut short"},
      {connected + Chunks(MessageType::kVideo, std::string(200, 'v')).substr(0, 140) + Publish(),
       "inside another"},
      {connected + streams, "too many"},
      {connected + Chunks(MessageType::kVideo, std::string(70'000, 'v')), "too much"},
  };
  for (const auto& [bytes, words] : cases) {
    ServerSession session;
    EXPECT_THAT(std::string(session.Receive(bytes).message()), HasSubstr(words));
    EXPECT_EQ(session.state(), State::kEnded) << words;
  }
  EXPECT_FALSE(Publishing().Receive(Publish()).ok());
  EXPECT_FALSE(Publishing().Receive(Chunks(MessageType::kAggregate, Hex("09 0000ff 00"))).ok());
}

TEST(Rtmp, UnfinishedMessagesAreBounded) {
  constexpr size_t kChunk = 12 << 20;
  ServerSession session = Publishing();
  ASSERT_TRUE(session.Receive(Chunks(MessageType::kSetChunkSize, BigEndian(kChunk, 4))).ok());
  for (int id = 4; id < 7; ++id) {
    const std::string chunk =
        BigEndian(id, 1) + Hex("000000 ffffff 09 01000000") + std::string(kChunk, 'v');
    EXPECT_EQ(session.Receive(chunk).ok(), id < 6);
  }
}

}  // namespace
}  // namespace transcoded::rtmp
