#pragma once

namespace transcoded::queue {
class DatabaseWatch;
}  // namespace transcoded::queue

namespace transcoded::channels {
class StoredChannels;
}  // namespace transcoded::channels

namespace transcoded::fleet {
class Fleet;
}  // namespace transcoded::fleet

namespace transcoded::queue {
class JobQueue;
}  // namespace transcoded::queue

namespace transcoded::monitor {

class CallHistory;

// What the metrics and the page are made from. Each is thread-safe.
struct MonitorSources {
  const fleet::Fleet& fleet;
  const CallHistory& history;
  queue::JobQueue& queue;
  const queue::DatabaseWatch& database;
  const channels::StoredChannels& channels;
};

}  // namespace transcoded::monitor
