#pragma once

#include <string>
#include <vector>

namespace transcoded::cli {

// The arguments of the commands for durable jobs, as they were typed.
struct JobArguments {
  enum class Verb { kSubmit, kList, kWatch, kCancel, kRetry, kDelete, kPause, kResume };

  Verb verb = Verb::kList;
  std::string id;
  std::string request_id;
  std::string webhook;
  std::string retention;
  std::vector<std::string> labels;
  std::vector<std::string> states;
  std::string owner;
  std::string limit = "100";
  std::string page_token;
  bool show_request = false;
  // For a folder.
  bool wait = false;
  bool watch = false;
  bool force = false;
};

}  // namespace transcoded::cli
