#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/unique_fd.h"
#include "transcode/worker/worker.pb.h"

namespace transcoded::control {

// The descriptors of an inspection, an analysis or a task, by name.
using TaskFiles = std::map<std::string, UniqueFd>;

inline constexpr char kInputFile[] = "input";
// A further input has its own name after this.
inline constexpr char kFurtherInputPrefix[] = "input:";
// The folder of the parts that a join reads.
inline constexpr char kPartsFolder[] = "parts";
// A live task's socket to its channel.
inline constexpr char kChannelSocket[] = "channel";

// The folder in which a task writes the `index`th of its own outputs.
inline std::string OutputFolderName(int index) { return "output-" + std::to_string(index); }

// Lists the names in the command, and returns the descriptors to send with it.
inline std::vector<UniqueFd> AttachFiles(TaskFiles files, transcode::worker::Command& command) {
  std::vector<UniqueFd> descriptors;
  command.clear_descriptor_names();
  for (auto& [name, descriptor] : files) {
    command.add_descriptor_names(name);
    descriptors.push_back(std::move(descriptor));
  }
  return descriptors;
}

// The reverse. Empty if the names and the descriptors do not match.
inline TaskFiles FilesOf(const transcode::worker::Command& command,
                         std::vector<UniqueFd> descriptors) {
  TaskFiles files;
  if (command.descriptor_names_size() != std::ssize(descriptors)) return files;
  for (int i = 0; i < command.descriptor_names_size(); ++i) {
    files[command.descriptor_names(i)] = std::move(descriptors[i]);
  }
  return files;
}

}  // namespace transcoded::control
