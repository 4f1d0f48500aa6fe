#include "codec/media/unread_metadata.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "codec/media/header_elements.h"

namespace transcoded::media {
namespace {

// Each list has the boxes that libavformat reads there, or that hold nothing of the recording.
// A "?" stands for the copyright sign.
constexpr std::string_view kKnownInFile =
    "ftyp moov mdat free skip wide junk pnot PICT pdin sidx styp ssix";
constexpr std::string_view kKnownInMovie = "mvhd iods mvex meta free skip wide clip ctab cmov";
constexpr std::string_view kKnownInTrack =
    "tkhd edts mdia tref trgr tapt meta free skip wide load clip matt imap txas";
constexpr std::string_view kKnownInUserData =
    "meta free skip wide name kind chpl hnti hinf tsel WLOC SelO AllF LOOP @PRM @PRQ FIRM HMMT "
    "cprt desc gnre keyw loci manu modl ?ART ?PRD ?alb ?aut ?chp ?cmt ?com ?cpy ?day ?des ?dir "
    "?dis ?ed1 ?enc ?fmt ?gen ?grp ?hst ?inf ?key ?lyr ?mak ?mod ?nam ?ope ?prd ?prf ?req ?src "
    "?st3 ?swr ?too ?trk ?url ?wrn ?wrt ?xyz";

std::string NameOfBox(uint64_t type) {
  std::string name;
  for (int shift = 24; shift >= 0; shift -= 8) {
    const auto letter = static_cast<unsigned char>(type >> shift);
    name += absl::ascii_isprint(letter) ? static_cast<char>(letter) : '?';
  }
  return name;
}

bool ListsBox(std::string_view list, const std::string& name) {
  for (size_t at = 0; at < list.size(); at += name.size() + 1) {
    if (list.substr(at, name.size()) == name) return true;
  }
  return false;
}

class UnreadBoxFinder {
 public:
  explicit UnreadBoxFinder(const HeaderReader& read) : read_(read) {}

  void Search(Extent in, std::string_view known) {
    for (; boxes_left_ > 0 && in.end - in.begin >= 8; --boxes_left_) {
      const std::optional<Element> box = FirstBox(read_, in);
      // Fragments are countless, and each could cost a request to a server.
      if (!box || box->type == FourCc("moof")) return;
      in.begin = box->contents.end;
      if (known == kKnownInFile && box->type == FourCc("moov")) {
        Search(box->contents, kKnownInMovie);
      } else if (known == kKnownInMovie && box->type == FourCc("trak")) {
        Search(box->contents, kKnownInTrack);
      } else if (known != kKnownInUserData && box->type == FourCc("udta")) {
        Search(box->contents, kKnownInUserData);
      } else if (box->contents.end > box->contents.begin &&
                 !ListsBox(known, NameOfBox(box->type))) {
        Add(*box);
      }
    }
  }

  const std::set<std::string>& found() const { return found_; }

 private:
  void Add(const Element& box) {
    // The first halves of their UUIDs.
    constexpr uint64_t kXmp = 0xBE7ACFCB97A942E8;
    constexpr uint64_t kSpherical = 0xFFCC8263F8554A93;
    constexpr size_t kMostKinds = 12;
    const uint64_t id = box.type == FourCc("uuid") ? BigEndianAt(read_, box.contents.begin, 8) : 0;
    if (id == kSpherical || found_.size() == kMostKinds) return;
    const bool is_xmp = id == kXmp || box.type == FourCc("XMP_");
    found_.insert(is_xmp ? "XMP" : "the box " + NameOfBox(box.type));
  }

  const HeaderReader& read_;
  int boxes_left_ = 4 * kMostSiblings;
  std::set<std::string> found_;
};

}  // namespace

std::set<std::string> FindUnreadMp4Boxes(const HeaderReader& read) {
  UnreadBoxFinder finder(read);
  finder.Search(kWholeInput, kKnownInFile);
  return finder.found();
}

std::set<std::string> FindUnreadMetadataBlocks(const HeaderReader& read, int64_t size) {
  using namespace std::string_view_literals;
  constexpr int64_t kSearchedBytes = 256 << 10;
  constexpr std::pair<std::string_view, const char*> kSignatures[] = {
      {"<x:xmpmeta", "XMP"},
      {"Exif\0\0II"sv, "Exif"},
      {"Exif\0\0MM"sv, "Exif"},
      {"\x0C\x9A\x66MDPM", "AVCHD's recording data"}};
  std::set<std::string> found;
  for (const int64_t offset : {int64_t{0}, std::max<int64_t>(size - kSearchedBytes, 0)}) {
    const std::vector<uint8_t> bytes = read(offset, kSearchedBytes);
    const std::string text(bytes.begin(), bytes.end());
    for (const auto& [signature, kind] : kSignatures) {
      if (text.find(signature) != std::string::npos) found.insert(kind);
    }
  }
  return found;
}

}  // namespace transcoded::media
