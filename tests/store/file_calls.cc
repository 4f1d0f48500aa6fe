// Preloaded into a daemon, this appends a line to $FILE_CALLS_LOG before each fsync and rename:
// "fsync PATH" or "rename PATH". At the line that is the $FILE_CALLS_STOP_COUNT-th to match the
// shell pattern $FILE_CALLS_STOP_AT, it stops the whole process with SIGSTOP first. With
// $FILE_CALLS_NO_LINKS set, no hard link can be made.

#include <dlfcn.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <string>

namespace {

// The daemon's workers are left alone.
[[gnu::constructor]] void StayInThisProcess() { unsetenv("LD_PRELOAD"); }

std::string PathOf(int fd) {
  std::string path(PATH_MAX, '\0');
  const ssize_t size =
      readlink(("/proc/self/fd/" + std::to_string(fd)).c_str(), path.data(), path.size());
  return path.substr(0, size < 0 ? 0 : size);
}

void Note(const std::string& call) {
  static std::atomic<int> matches = 0;
  const int log = open(getenv("FILE_CALLS_LOG"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (write(log, (call + "\n").c_str(), call.size() + 1) < 0) abort();
  close(log);
  if (fnmatch(getenv("FILE_CALLS_STOP_AT"), call.c_str(), 0) == 0 &&
      ++matches == std::stoi(getenv("FILE_CALLS_STOP_COUNT"))) {
    raise(SIGSTOP);
  }
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved.
extern "C" int fsync(int fd) {
  Note("fsync " + PathOf(fd));
  return reinterpret_cast<int (*)(int)>(dlsym(RTLD_NEXT, "fsync"))(fd);
}

extern "C" int renameat(int from_folder, const char* from, int to_folder, const char* to) {
  Note("rename " + PathOf(from_folder) + "/" + from);
  return reinterpret_cast<int (*)(int, const char*, int, const char*)>(
      dlsym(RTLD_NEXT, "renameat"))(from_folder, from, to_folder, to);
}

extern "C" int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) {
  if (getenv("FILE_CALLS_NO_LINKS") != nullptr) {
    errno = EPERM;
    return -1;
  }
  return reinterpret_cast<int (*)(int, const char*, int, const char*, int)>(
      dlsym(RTLD_NEXT, "linkat"))(from_folder, from, to_folder, to, flags);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
