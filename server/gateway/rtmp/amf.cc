#include "server/gateway/rtmp/amf.h"

#include <bit>

#include "absl/strings/str_cat.h"
#include "server/gateway/rtmp/big_endian.h"

namespace transcoded::rtmp {
namespace {

enum AmfMarker {
  kAmfNumber = 0,
  kAmfBoolean = 1,
  kAmfString = 2,
  kAmfObject = 3,
  kAmfNull = 5,
  kAmfUndefined = 6,
  kAmfReference = 7,
  kAmfEcmaArray = 8,
  kAmfObjectEnd = 9,
  kAmfStrictArray = 10,
  kAmfDate = 11,
  kAmfLongString = 12,
  kAmfUnsupported = 13,
  kAmfXml = 15,
  kAmfTypedObject = 16,
};

constexpr int kDeepestAmf = 16;
constexpr size_t kMostAmfProperties = 256;

// After a failure it reads nothing more.
class AmfParser {
 public:
  explicit AmfParser(absl::string_view& bytes) : bytes_(bytes) {}

  bool failed() const { return failed_; }

  AmfValue Value(int depth) {
    failed_ |= depth > kDeepestAmf;
    switch (Integer(1)) {
      case kAmfNumber:
        return {.number = std::bit_cast<double>(Integer(8))};
      case kAmfString:
        return {.text = Take(Integer(2))};
      case kAmfLongString:
      case kAmfXml:
        return {.text = Take(Integer(4))};
      case kAmfObject:
        return Properties(depth);
      case kAmfTypedObject:
        Take(Integer(2));
        return Properties(depth);
      case kAmfEcmaArray:
        Take(4);  // Its count, which is often wrong.
        return Properties(depth);
      case kAmfStrictArray:
        for (uint64_t left = Integer(4); left > 0 && !failed_; --left) Value(depth + 1);
        return {};
      case kAmfBoolean:
        Take(1);
        return {};
      case kAmfReference:
        Take(2);
        return {};
      case kAmfDate:
        Take(10);
        return {};
      case kAmfNull:
      case kAmfUndefined:
      case kAmfUnsupported:
        return {};
      default:
        failed_ = true;
        return {};
    }
  }

 private:
  absl::string_view Take(uint64_t size) {
    failed_ |= size > bytes_.size();
    if (failed_) return {};
    const absl::string_view taken = bytes_.substr(0, size);
    bytes_.remove_prefix(size);
    return taken;
  }

  uint64_t Integer(int size) { return FromBigEndian(Take(size)); }

  AmfValue Properties(int depth) {
    AmfValue object;
    // Some encoders leave out the end of an array that ends their message.
    while (!failed_ && !bytes_.empty()) {
      const absl::string_view name = Take(Integer(2));
      if (name.empty() && !bytes_.empty() && bytes_.front() == kAmfObjectEnd) {
        Take(1);
        break;
      }
      const absl::string_view text = Value(depth + 1).text;
      if (object.properties.size() < kMostAmfProperties) object.properties[name] = text;
    }
    return object;
  }

  absl::string_view& bytes_;
  bool failed_ = false;
};

}  // namespace

std::optional<AmfValue> ReadAmf(absl::string_view& bytes) {
  AmfParser parser(bytes);
  AmfValue value = parser.Value(0);
  if (parser.failed()) return std::nullopt;
  return value;
}

std::string AmfNumber(double number) {
  return BigEndian(kAmfNumber, 1) + BigEndian(std::bit_cast<uint64_t>(number), 8);
}

std::string AmfString(absl::string_view text) {
  return absl::StrCat(BigEndian(kAmfString, 1), BigEndian(text.size(), 2), text);
}

std::string AmfNull() { return BigEndian(kAmfNull, 1); }

std::string AmfObject(std::initializer_list<std::pair<absl::string_view, std::string>> properties) {
  std::string bytes = BigEndian(kAmfObject, 1);
  for (const auto& [name, value] : properties) {
    absl::StrAppend(&bytes, BigEndian(name.size(), 2), name, value);
  }
  return bytes + BigEndian(kAmfObjectEnd, 3);
}

}  // namespace transcoded::rtmp
