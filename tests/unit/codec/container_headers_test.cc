#include "codec/media/container_headers.h"

#include <gtest/gtest.h>

#include <string>

#include "codec/media/unread_metadata.h"

namespace transcoded {
namespace {

using namespace std::string_literals;

constexpr plan::Size kStated{320, 180};

media::HeaderReader ReaderOf(const std::string& file) {
  return [file](int64_t offset, size_t count) {
    const std::string bytes = file.substr(std::min<size_t>(offset, file.size()), count);
    return std::vector<uint8_t>(bytes.begin(), bytes.end());
  };
}

std::string Words(std::initializer_list<int64_t> words) {
  std::string bytes;
  for (const int64_t word : words) {
    for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(word >> shift);
  }
  return bytes;
}

std::string Mp4Box(const std::string& type, const std::string& contents) {
  return Words({std::ssize(contents) + 8}) + type + contents;
}

std::string Mp4Track(const std::string& handler, const std::string& extensions) {
  const std::string entry = Mp4Box("avc1", std::string(78, '\0') + extensions);
  const std::string table = Mp4Box("stbl", Mp4Box("stsd", Words({0, 1}) + entry));
  return Mp4Box("trak",
                Mp4Box("mdia", Mp4Box("hdlr", Words({0, 0}) + handler) + Mp4Box("minf", table)));
}

// The audio comes first, and the media, in a box with a 64-bit size, before the index.
std::string Mp4With(const std::string& extensions) {
  return Mp4Box("ftyp", "isom") + Words({1}) + "mdat" + Words({0, 20, 0}) +
         Mp4Box("moov", Mp4Track("soun", "") + Mp4Track("vide", Mp4Box("avcC", "") + extensions));
}

TEST(ContainerHeaders, NamesTheBoxesThatAreNotRead) {
  const std::string user_data =
      Mp4Box("\251xyz", "+1") + Mp4Box("CNTH", "jpeg") + Mp4Box("XMP_", "<");
  const std::string track =
      Mp4Box("trak", Mp4Box("tkhd", "1") + Mp4Box("uuid", "0123456789abcdef"));
  const std::string file =
      Mp4Box("moov", track + Mp4Box("udta", user_data)) + Mp4Box("meta", "xml");
  EXPECT_EQ(media::FindUnreadMp4Boxes(ReaderOf(file)),
            (std::set<std::string>{"XMP", "the box CNTH", "the box meta", "the box uuid"}));
  EXPECT_TRUE(media::FindUnreadMp4Boxes(ReaderOf(Mp4With(""))).empty());
}

std::string Ebml(const std::string& id, const std::string& contents) {
  return id + static_cast<char>(0x80 | contents.size()) + contents;
}

TEST(ContainerHeaders, ACleanApertureIsPlacedByItsCentre) {
  const std::string file = Mp4With(Mp4Box("clap", Words({560, 2, 140, 1, -10, 1, 4, 1})));
  EXPECT_EQ(media::FindMp4Crop(ReaderOf(file), 0, kStated), (plan::Rect{10, 24, 280, 140}));
  for (size_t size = 0; size < file.size(); ++size) {
    EXPECT_FALSE(media::FindMp4Crop(ReaderOf(file.substr(0, size)), 0, kStated)) << size;
  }
}

TEST(ContainerHeaders, AnApertureThatMakesNoSenseIsIgnored) {
  EXPECT_FALSE(media::FindMp4Crop(ReaderOf(Mp4With("")), 0, kStated));
  for (const std::string& fields :
       {Words({400, 1, 140, 1, 0, 1, 0, 1}), Words({280, 0, 140, 1, 0, 1, 0, 1}),
        Words({280, 1, 140, 1, 21, 1, 0, 1}), Words({0, 1, 140, 1, 0, 1, 0, 1})}) {
    EXPECT_FALSE(media::FindMp4Crop(ReaderOf(Mp4With(Mp4Box("clap", fields))), 0, kStated));
  }
}

TEST(ContainerHeaders, EachVideoTrackHasItsOwnAperture) {
  const std::string clap = Mp4Box("clap", Words({280, 1, 140, 1, 0, 1, 0, 1}));
  const media::HeaderReader read =
      ReaderOf(Mp4Box("moov", Mp4Track("vide", "") + Mp4Track("vide", clap)));
  EXPECT_FALSE(media::FindMp4Crop(read, 0, kStated));
  EXPECT_EQ(media::FindMp4Crop(read, 1, kStated), (plan::Rect{20, 20, 280, 140}));
}

TEST(ContainerHeaders, EachVideoTrackStatesItsOwnPixelAspect) {
  const media::HeaderReader read = ReaderOf(
      Mp4Box("moov", Mp4Track("vide", Mp4Box("pasp", Words({4, 3}))) + Mp4Track("soun", "") +
                         Mp4Track("vide", "") + Mp4Track("vide", Mp4Box("pasp", Words({1, 0})))));
  EXPECT_FALSE(media::Mp4LacksPixelAspect(read, 0));
  EXPECT_TRUE(media::Mp4LacksPixelAspect(read, 1));
  EXPECT_TRUE(media::Mp4LacksPixelAspect(read, 2));
  EXPECT_FALSE(media::Mp4LacksPixelAspect(read, 3));
}

TEST(ContainerHeaders, MatroskaCropsEachSide) {
  const std::string crops = Ebml("\x54\xBB", "\x02") + Ebml("\x54\xAA", "\x04") +
                            Ebml("\x54\xCC", "\x01\x00"s) + Ebml("\x54\xDD", "\x08");
  const std::string tracks = Ebml("\xAE", Ebml("\xE1", "")) + Ebml("\xAE", Ebml("\xE0", "")) +
                             Ebml("\xAE", Ebml("\xE0", crops));
  const std::string segment_of_unknown_length = "\x18\x53\x80\x67\xFF";
  const std::string file = Ebml("\x1A\x45\xDF\xA3", "") + segment_of_unknown_length +
                           Ebml("\xEC", "padding") + Ebml("\x16\x54\xAE\x6B", tracks);
  EXPECT_EQ(media::FindMatroskaCrop(ReaderOf(file), 0, kStated), plan::Rect::Of(kStated));
  EXPECT_EQ(media::FindMatroskaCrop(ReaderOf(file), 1, kStated), (plan::Rect{256, 2, 56, 174}));
  EXPECT_FALSE(media::FindMatroskaCrop(ReaderOf(file), 1, {264, 180}));
  EXPECT_FALSE(media::FindMatroskaCrop(ReaderOf(file), 2, kStated));
}

TEST(ContainerHeaders, EnhancedFlvIsToldByItsFirstVideoTag) {
  const auto tag = [](char type, char first_byte) {
    return type + "\0\0\1"s + std::string(7, '\0') + first_byte + Words({12});
  };
  const std::string start = "FLV\1\5" + Words({9, 0}) + tag(8, '\xAF');
  EXPECT_TRUE(media::HasEnhancedFlvVideo(ReaderOf(start + tag(9, '\x90'))));
  EXPECT_FALSE(media::HasEnhancedFlvVideo(ReaderOf(start + tag(9, '\x17'))));
  EXPECT_FALSE(media::HasEnhancedFlvVideo(ReaderOf(start)));
}

}  // namespace
}  // namespace transcoded
