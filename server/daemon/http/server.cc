#include "server/daemon/http/server.h"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <condition_variable>
#include <list>

#include "base/errors.h"
#include "base/mutex.h"
#include "base/status_macros.h"
#include "base/thread.h"
#include "server/common/system/log.h"
#include "server/common/system/waker.h"
#include "server/daemon/http/connection.h"
#include "server/daemon/http/router.h"
#include "server/daemon/http/session.h"
#include "server/daemon/http/tls_context.h"

namespace transcoded::http {
namespace {

// Requests can fill all the connections but these, so that a probe always finds a place.
constexpr int kSpareConnections = 4;
constexpr auto kAcceptPause = std::chrono::milliseconds(50);

class ThreadedServer final : public Server {
 public:
  ThreadedServer(UniqueFd listener, Router router, std::shared_ptr<SSL_CTX> tls,
                 std::shared_ptr<system::Waker> stopping, ServerOptions options)
      : listener_(std::move(listener)),
        router_(std::move(router)),
        tls_(std::move(tls)),
        stopping_(std::move(stopping)),
        options_(std::move(options)) {}

  ~ThreadedServer() override {
    while (!Stop(/*patience=*/1)) {
    }
  }

  absl::Status BeginAccepting() {
    ASSIGN_OR_RETURN(acceptor_, StartThread([this] { AcceptUntilStopped(); }));
    return absl::OkStatus();
  }

  bool Stop(Seconds patience) override {
    stopping_->Wake();
    if (acceptor_.joinable()) acceptor_.join();
    listener_.Reset();
    MutexLock lock(mutex_);
    const auto ended = [this]() REQUIRES(mutex_) { return clients_.empty(); };
    if (client_left_.wait_for(lock, std::chrono::seconds(1), ended)) return true;
    for (const Client& client : clients_) client.connection.Cut();
    return client_left_.wait_for(lock, std::chrono::duration<double>(patience), ended);
  }

 private:
  // Its thread uses the connection. The other fields are guarded by mutex_.
  struct Client {
    Client(UniqueFd socket, pollfd stopping) : connection(std::move(socket), stopping) {}

    Connection connection;
    bool busy = false;
    bool evicted = false;
    Seconds idle_since = SteadyNow();
  };

  void AcceptUntilStopped() {
    while (true) {
      pollfd ready[] = {{listener_.get(), POLLIN}, stopping_->interest()};
      if (poll(ready, std::size(ready), -1) <= 0) continue;
      if (ready[1].revents != 0) return;
      if (!MakeRoom()) continue;
      if (const absl::Status status = Accept(); !status.ok()) {
        Log(LogLevel::kDebug, "--http: ", status.message());
        std::this_thread::sleep_for(kAcceptPause);
      }
    }
  }

  // Returns whether there is room for another connection, after a short wait.
  bool MakeRoom() {
    MutexLock lock(mutex_);
    const auto has_room = [this]() REQUIRES(mutex_) {
      return std::ssize(clients_) < options_.max_connections;
    };
    if (has_room()) return true;
    Client& oldest = *std::ranges::min_element(clients_, {}, [](const Client& client) {
      return std::pair(client.busy || client.evicted, client.idle_since);
    });
    if (!oldest.busy) {
      oldest.evicted = true;
      oldest.connection.Cut();
    }
    return client_left_.wait_for(lock, kAcceptPause, has_room);
  }

  absl::Status Accept() {
    UniqueFd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket.valid()) {
      if (errno == EAGAIN || errno == ECONNABORTED) return absl::OkStatus();
      return absl::ErrnoToStatus(errno, "cannot accept a connection");
    }
    const MutexLock lock(mutex_);
    const auto client = clients_.emplace(clients_.end(), std::move(socket), stopping_->interest());
    absl::StatusOr<std::jthread> thread = StartThread([this, client] {
      Serve(*client);
      const MutexLock ending(mutex_);
      clients_.erase(client);
      // OpenSSL's own clean-up of this thread could otherwise race with the process's exit.
      OPENSSL_thread_stop();
      client_left_.notify_all();
    });
    if (thread.ok()) {
      thread->detach();
    } else {
      clients_.erase(client);
    }
    return thread.status();
  }

  void Serve(Client& client) {
    if (const absl::Status status = client.connection.Prepare(tls_.get()); !status.ok()) {
      return Log(LogLevel::kDebug, "--http: ", status.message());
    }
    ServeRequests(client.connection, options_.client_timeout, [&](Request& request) {
      const absl::Status capacity = BeginRequest(client, router_.IsPublic(request));
      std::shared_ptr<void> busy(&client, [this](Client* served) { EndRequest(*served); });
      Response response = router_.Answer(request, capacity);
      // Anyone can ask for a refusal and never read it, so only a download keeps its place.
      if (response.file.valid() || response.stream) response.held.push_back(std::move(busy));
      return response;
    });
  }

  // The client counts as busy even after a failure. Public requests, which need no credentials,
  // cannot take the last quarter of the places.
  absl::Status BeginRequest(Client& client, bool is_public) {
    const MutexLock lock(mutex_);
    client.busy = true;
    const int places = options_.max_connections - kSpareConnections;
    const int most = is_public ? places - places / 4 : places;
    if (++busy_ <= most && !client.evicted) return absl::OkStatus();
    return Error(kNoCapacity, absl::StrCat("the daemon is serving ", most, " HTTP requests"));
  }

  void EndRequest(Client& client) {
    const MutexLock lock(mutex_);
    client.busy = false;
    client.idle_since = SteadyNow();
    --busy_;
  }

  UniqueFd listener_;
  const Router router_;
  const std::shared_ptr<SSL_CTX> tls_;
  const std::shared_ptr<system::Waker> stopping_;  // Never waited on, so it stays ready.
  const ServerOptions options_;
  Mutex mutex_;
  std::condition_variable client_left_;
  std::list<Client> clients_ GUARDED_BY(mutex_);
  int busy_ GUARDED_BY(mutex_) = 0;
  std::jthread acceptor_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(Listener listener, std::vector<Route> routes,
                                                      const access::Access& access,
                                                      const ServerOptions& options) {
  ASSIGN_OR_RETURN(
      BrowserPolicy browsers,
      BrowserPolicy::Create(listener.origin, options.allowed_origins, access.options()));
  ASSIGN_OR_RETURN(std::shared_ptr<SSL_CTX> tls, MakeTlsContext(access.options()));
  ASSIGN_OR_RETURN(std::shared_ptr<system::Waker> stopping, system::Waker::Create());
  auto server = std::make_unique<ThreadedServer>(
      std::move(listener.socket), Router(std::move(routes), std::move(browsers), access),
      std::move(tls), std::move(stopping), options);
  RETURN_IF_ERROR(server->BeginAccepting());
  Log(LogLevel::kInfo, "the status page is at ", listener.origin);
  return server;
}

}  // namespace transcoded::http
