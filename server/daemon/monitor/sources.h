#pragma once

namespace transcoded {

class CallHistory;
class DatabaseWatch;
class Fleet;
class JobQueue;

// What the metrics and the page are made from. Each is thread-safe.
struct MonitorSources {
  const Fleet& fleet;
  const CallHistory& history;
  JobQueue& queue;
  const DatabaseWatch& database;
};

}  // namespace transcoded
