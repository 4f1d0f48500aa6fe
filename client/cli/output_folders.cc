#include "client/cli/output_folders.h"

#include <unistd.h>

#include <ranges>

#include "base/name_pattern.h"
#include "base/package_name.h"
#include "base/url.h"

namespace transcoded::cli {

std::vector<std::filesystem::path> FoldersToMake(const Command& command) {
  std::vector<std::filesystem::path> folders;
  bool wanted = command.create_folders;
  const std::vector<std::string> outputs = command.Outputs();
  for (int i = 0; i < std::ssize(outputs); ++i) {
    const std::filesystem::path output = outputs[i];
    const std::string name = output.filename();
    const auto& spec = i == 0 ? command.start.spec() : command.start.also(i - 1).spec();
    wanted = wanted || NamesPackage(name) || NamePattern::Parse(name) || spec.has_ladder() ||
             spec.renditions_size() > 1 || spec.has_sprite_interval();
    if (SchemeOf(outputs[i]).empty()) folders.push_back(output.parent_path());
  }
  if (!wanted) folders.clear();
  return folders;
}

OutputFolders::OutputFolders(const Command& command) {
  for (const std::filesystem::path& folder : FoldersToMake(command)) {
    std::filesystem::path so_far;
    for (const std::filesystem::path& name : folder) {
      std::error_code ignored;
      if (std::filesystem::create_directory(so_far /= name, ignored)) made_.push_back(so_far);
    }
  }
}

OutputFolders::~OutputFolders() {
  for (const std::filesystem::path& folder : std::views::reverse(made_)) rmdir(folder.c_str());
}

}  // namespace transcoded::cli
