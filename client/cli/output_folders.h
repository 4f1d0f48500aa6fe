#pragma once

#include <filesystem>
#include <vector>

#include "client/cli/command_line.h"

namespace transcoded::cli {

// The folders that the command may make: those of all its local outputs, if one is many files.
std::vector<std::filesystem::path> FoldersToMake(const Command& command);

// Makes those that are missing, and in the end removes the ones that have stayed empty. A folder
// that cannot be made is reported by whatever then writes in it.
class OutputFolders {
 public:
  explicit OutputFolders(const Command& command);
  OutputFolders(const OutputFolders&) = delete;
  OutputFolders& operator=(const OutputFolders&) = delete;
  ~OutputFolders();

 private:
  // Parents first.
  std::vector<std::filesystem::path> made_;
};

}  // namespace transcoded::cli
