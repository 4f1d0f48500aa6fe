#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/system_error.h"
#include "base/unique_fd.h"

namespace transcoded::storage {

// Whether `name` is one path component, and so cannot lead out of a folder.
bool IsPlainName(absl::string_view name);

// Does not follow a link at `name`. Invalid, with errno set, on failure.
UniqueFd OpenFolder(int parent, const std::string& name);

// Makes it, for the daemon's user alone, if it is missing. `where` names the parent in an error.
absl::StatusOr<UniqueFd> OpenOrMakeFolder(int parent, const std::string& name,
                                          const std::string& where);

bool EntryExists(int folder, const std::string& name);

// Makes a file or a folder survive a power cut; with `deep`, also the files in the folder.
absl::Status SyncEntry(int parent, const std::string& name, bool deep = false);

absl::StatusOr<UniqueFd> Duplicate(int fd);

absl::StatusOr<std::vector<std::string>> ListFolder(int folder);

// Removes a file or a whole folder, never following a link. A missing one counts as removed.
absl::Status RemoveTree(int parent, const std::string& name);

}  // namespace transcoded::storage
