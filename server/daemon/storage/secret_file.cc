#include "server/daemon/storage/secret_file.h"

#include <fcntl.h>
#include <openssl/rand.h>

#include "base/errors.h"
#include "server/daemon/storage/files.h"

namespace transcoded::storage {

absl::Status MakeSecretFile(const std::filesystem::path& path,
                            absl::FunctionRef<std::string(const std::string&)> spell) {
  constexpr int kSecretBytes = 32;
  std::string secret(kSecretBytes, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(secret.data()), kSecretBytes) != 1)
    return Error(kInternal, "OpenSSL has no random bytes");
  const std::string line = spell(secret) + "\n";
  const std::string draft = path.string() + ".new";
  const UniqueFd file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!file.valid() || write(file.get(), line.data(), line.size()) != std::ssize(line) ||
      fsync(file.get()) != 0 || rename(draft.c_str(), path.c_str()) != 0) {
    return SystemError(kInternal, "cannot write " + path.string());
  }
  return SyncEntry(AT_FDCWD, path.parent_path() / ".");
}

}  // namespace transcoded::storage
