#include "codec/channel/video_task_group.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"

namespace transcoded::channel {
namespace {

constexpr int kMostPicturesInFlight = 4;
constexpr size_t kMostKeptBytes = 64 << 20;
constexpr size_t kKeptPacketOverhead = 1024;

// How late a picture of a real-time source may be and still be encoded, be decoded, and have
// another stand in for it.
constexpr Micros kTimeToEncode = std::chrono::seconds(1);
constexpr Micros kTimeToDecode = std::chrono::seconds(2);
constexpr Micros kTimeToStandIn = std::chrono::seconds(4);

bool OpensGop(const live::SourcePicture& picture) {
  return picture.effort != live::Effort::kNone && media::IsKeyframe(*picture.packet);
}

bool WouldBlock() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

VideoTaskGroup::VideoTaskGroup(const ChannelPlan& channel_plan, Playout& playout, int tasks)
    : channel_plan_(channel_plan), playout_(playout), links_(tasks) {}

absl::Status VideoTaskGroup::Attach(int task, const std::vector<int>& encodes, UniqueFd socket) {
  const auto is_encode = [&](int encode) {
    return encode >= 0 && encode < std::ssize(channel_plan_.layout().encodes);
  };
  if (task < 0 || task >= std::ssize(links_) ||
      !std::all_of(encodes.begin(), encodes.end(), is_encode)) {
    return Error(kInternal, "a channel was given a task that it has no use for");
  }
  TaskLink& link = links_[task];
  Lose(link);
  link.socket = std::move(socket);
  link.encodes = encodes;
  return absl::OkStatus();
}

void VideoTaskGroup::Lose(TaskLink& link) {
  link = {};
  must_begin_ = true;
}

absl::Status VideoTaskGroup::StartSequence(std::shared_ptr<const SourceVideo> video) {
  video_ = std::move(video);
  must_begin_ = true;
  ending_ = false;
  return BeginIfDue();
}

void VideoTaskGroup::PutKeyframeAt(Micros time) {
  forced_keyframes_.erase(forced_keyframes_.begin(),
                          forced_keyframes_.lower_bound(playout_.all_written_until()));
  forced_keyframes_.insert(time);
  for (TaskLink& link : links_)
    live::AppendMessage({sequence_, live::KeyframeAt{time}}, link.unsent);
}

void VideoTaskGroup::EndSequence() {
  ending_ = true;
  SendWhatFits();
}

bool VideoTaskGroup::IsRunning() const { return video_ && !must_begin_ && playout_.has_encoders(); }

bool VideoTaskGroup::TasksHaveRoom() const {
  return std::all_of(links_.begin(), links_.end(), [](const TaskLink& link) {
    return link.pictures_in_flight < kMostPicturesInFlight;
  });
}

bool VideoTaskGroup::HasRoom() const {
  return IsRunning() && sent_ == kept_.size() && TasksHaveRoom();
}

void VideoTaskGroup::Give(const IngestItem& picture, bool real_time) {
  const AVPacket& packet = *picture.packet;
  const Micros measured = std::ranges::all_of(links_, &TaskLink::started)
                              ? lateness_.Measure(picture.time, picture.arrived, SteadyMicros())
                              : Micros(0);
  const Micros lateness = real_time ? measured : Micros(0);
  const live::Effort effort = ChooseEffort(packet, lateness);
  if (lateness > kTimeToStandIn) {
    ++dropped_frames_;
    return;
  }
  live::SourcePicture& kept = kept_.emplace_back(live::SourcePicture{
      effort == live::Effort::kNone ? media::NewPacket() : media::ClonePacket(packet), effort});
  kept.packet->pts = packet.pts;
  kept_bytes_ += kept.packet->size + kKeptPacketOverhead;
  if (OpensGop(kept)) ++kept_keyframes_;
  SendWhatFits();
  ForgetOldPictures();
}

live::Effort VideoTaskGroup::ChooseEffort(const AVPacket& packet, Micros lateness) {
  if (lateness > kTimeToDecode) {
    skipping_ = true;
  } else if (media::IsKeyframe(packet)) {
    if (std::exchange(skipping_, false)) decodable_from_ = packet.pts;
    awaits_keyframe_ = false;
  }
  if (skipping_ || awaits_keyframe_ || packet.pts < decodable_from_) return live::Effort::kNone;
  return lateness > kTimeToEncode ? live::Effort::kDecodeOnly : live::Effort::kFull;
}

void VideoTaskGroup::ForgetOldPictures() {
  while (kept_keyframes_ > 1) {
    const auto next = std::find_if(kept_.begin() + 1, kept_.end(), OpensGop);
    const AVRational time_base = channel_plan_.tracks().front().time_base;
    if (ToMicros(next->packet->pts, time_base) > playout_.all_written_until()) break;
    Forget(next - kept_.begin());
  }
  // After the loss of a task in such a GOP, the video goes on at the next keyframe.
  if (kept_bytes_ > kMostKeptBytes) Forget(sent_);
}

void VideoTaskGroup::Forget(size_t count) {
  sent_ -= std::min(sent_, count);
  for (; count > 0; --count) {
    kept_bytes_ -= kept_.front().packet->size + kKeptPacketOverhead;
    if (OpensGop(kept_.front())) --kept_keyframes_;
    kept_.pop_front();
  }
}

absl::Status VideoTaskGroup::Pump() {
  for (TaskLink& link : links_) RETURN_IF_ERROR(Receive(link));
  const auto has_ended = [](const TaskLink& link) { return link.ended; };
  if (IsRunning() && std::all_of(links_.begin(), links_.end(), has_ended)) {
    video_.reset();
    Forget(kept_.size());
    decodable_from_ = INT64_MIN;
    skipping_ = false;
    return playout_.Drain();
  }
  return BeginIfDue();
}

absl::Status VideoTaskGroup::BeginIfDue() {
  const auto is_there = [](const TaskLink& link) { return link.socket.valid(); };
  if (video_ && must_begin_ && std::all_of(links_.begin(), links_.end(), is_there)) {
    RETURN_IF_ERROR(Begin());
  }
  SendWhatFits();
  return absl::OkStatus();
}

absl::Status VideoTaskGroup::Begin() {
  const std::optional<plan::VideoInfo>& planned = channel_plan_.source_info().video;
  if (!planned) return Error(kInternal, "a channel without video was given a video task");
  ++sequence_;
  must_begin_ = end_sent_ = false;
  Forget(std::find_if(kept_.begin(), kept_.end(), OpensGop) - kept_.begin());
  sent_ = 0;
  awaits_keyframe_ = kept_.empty();
  playout_.StartSequence();
  for (TaskLink& link : links_) {
    link.pictures_in_flight = 0;
    link.started = link.ended = false;
    ASSIGN_OR_RETURN(media::ParametersPtr parameters, media::CopyParameters(*video_->parameters));
    live::AppendMessage(
        {sequence_, live::BeginSequence{*planned, video_->info, std::move(parameters), link.encodes,
                                        playout_.written_until()}},
        link.unsent);
    for (const Micros time : forced_keyframes_)
      live::AppendMessage({sequence_, live::KeyframeAt{time}}, link.unsent);
  }
  return absl::OkStatus();
}

void VideoTaskGroup::SendWhatFits() {
  for (; IsRunning() && sent_ < kept_.size() && TasksHaveRoom(); ++sent_) {
    const live::SourcePicture& kept = kept_[sent_];
    const bool empty = kept.effort == live::Effort::kNone;
    live::LinkMessage message{sequence_};
    auto& picture = message.body.emplace<live::SourcePicture>(live::SourcePicture{
        empty ? media::NewPacket() : media::ClonePacket(*kept.packet), kept.effort});
    picture.packet->pts = kept.packet->pts;
    for (TaskLink& link : links_) {
      live::AppendMessage(message, link.unsent);
      ++link.pictures_in_flight;
    }
  }
  if (IsRunning() && ending_ && sent_ == kept_.size() && !std::exchange(end_sent_, true)) {
    for (TaskLink& link : links_)
      live::AppendMessage({sequence_, live::EndSequence{}}, link.unsent);
  }
  for (TaskLink& link : links_) Flush(link);
}

void VideoTaskGroup::Flush(TaskLink& link) {
  if (link.unsent.empty()) return;
  const ssize_t count =
      send(link.socket.get(), link.unsent.data(), link.unsent.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (count >= 0) {
    link.unsent.erase(link.unsent.begin(), link.unsent.begin() + count);
  } else if (!WouldBlock()) {
    Lose(link);
  }
}

// Why a task has gone is for the daemon to learn, and to act on.
absl::Status VideoTaskGroup::Receive(TaskLink& link) {
  if (!link.socket.valid()) return absl::OkStatus();
  std::array<uint8_t, 128 << 10> buffer;
  const ssize_t count = recv(link.socket.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (count == 0 || (count < 0 && !WouldBlock())) Lose(link);
  if (count <= 0) return absl::OkStatus();
  link.reader.Add(media::Bytes(buffer).first(count));
  for (;;) {
    ASSIGN_OR_RETURN(std::optional<live::LinkMessage> message, link.reader.Next());
    if (!message) return absl::OkStatus();
    if (message->sequence == sequence_) RETURN_IF_ERROR(Handle(link, *std::move(message)));
  }
}

absl::Status VideoTaskGroup::Handle(TaskLink& link, live::LinkMessage message) {
  if (auto* picture = std::get_if<live::EncodedPicture>(&message.body)) {
    if (!std::exchange(link.started, true)) lateness_.Restart();
    return playout_.Add(std::move(*picture));
  }
  if (auto* encoder = std::get_if<live::EncoderOpened>(&message.body)) {
    return playout_.Add(std::move(*encoder));
  }
  // Every task drops the same frames.
  const bool counts = &link == &links_.front();
  if (const auto* taken = std::get_if<live::PictureTaken>(&message.body)) {
    --link.pictures_in_flight;
    if (counts) dropped_frames_ += taken->dropped_frames;
  }
  if (const auto* ended = std::get_if<live::SequenceEnded>(&message.body)) {
    link.ended = true;
    if (counts) dropped_frames_ += ended->dropped_frames;
    for (const absl::string_view name : absl::StrSplit(ended->decoder, '+', absl::SkipEmpty())) {
      if (std::count(decoders_.begin(), decoders_.end(), name) == 0) decoders_.emplace_back(name);
    }
    converter_ = ended->converter;
    for (const std::string& note : ended->notes) notes_.Add(note);
    if (ended->damaged_packets > 0) {
      notes_.Warn(plan::Warning::kInputDamaged,
                  "the video is damaged: some pictures are flawed or missing");
    }
  }
  return absl::OkStatus();
}

void VideoTaskGroup::AddInterests(std::vector<pollfd>& interests) const {
  for (const TaskLink& link : links_) {
    interests.push_back(
        {link.socket.get(), static_cast<int16_t>(link.unsent.empty() ? POLLIN : POLLIN | POLLOUT)});
  }
}

void VideoTaskGroup::Describe(pipeline::Report& report) const {
  report.decoder = absl::StrJoin(decoders_, "+");
  report.converter = converter_;
}

}  // namespace transcoded::channel
