#include "server/daemon/monitor/http_server.h"

#include <httplib.h>

#include <chrono>
#include <condition_variable>
#include <future>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/errors.h"
#include "base/mutex.h"
#include "base/status_macros.h"
#include "server/common/system/log.h"
#include "server/daemon/jobs/call_threads.h"

namespace transcoded::monitor {
namespace {

constexpr int kMostConnections = 256;

// void before httplib 0.15, then bool.
using Taken = decltype(std::declval<httplib::TaskQueue>().enqueue({}));

// A thread for each connection, so that idle ones cannot keep a probe waiting.
class Connections final : public httplib::TaskQueue {
 public:
  // With too many open, the accepting thread serves this one, and so accepts no more meanwhile.
  Taken enqueue(std::function<void()> serve) override {
    if (!threads_.Launch(nullptr, serve).ok()) serve();
    return static_cast<Taken>(true);
  }
  void shutdown() override {
    while (!threads_.WaitUntilIdle(1)) {
    }
  }

 private:
  jobs::CallThreads threads_{kMostConnections};
};

// A certificate is asked for but not required, because probes have none.
bool SetUpTls(SSL_CTX* tls, const access::AccessOptions& access) {
  if (SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION) != 1 ||
      SSL_CTX_use_certificate_chain_file(tls, access.tls_cert.c_str()) != 1 ||
      SSL_CTX_use_PrivateKey_file(tls, access.tls_key.c_str(), SSL_FILETYPE_PEM) != 1) {
    return false;
  }
  if (access.tls_client_ca.empty()) return true;
  SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, nullptr);
  // Without a context, OpenSSL fails the handshake of a browser that resumes its session.
  constexpr unsigned char kContext[] = "transcoded";
  return SSL_CTX_set_session_id_context(tls, kContext, sizeof kContext) == 1 &&
         SSL_CTX_load_verify_locations(tls, access.tls_client_ca.c_str(), nullptr) == 1;
}

// Later versions of httplib hide OpenSSL's types behind void pointers.
struct TlsSetUp {
  bool operator()(SSL_CTX& tls) const { return SetUpTls(&tls, access); }
  bool operator()(void* tls) const { return SetUpTls(static_cast<SSL_CTX*>(tls), access); }

  const access::AccessOptions& access;
};

std::string CommonNameOf(const X509* certificate) {
  const X509_NAME* subject = X509_get_subject_name(certificate);
  const int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  if (index < 0) return "";
  unsigned char* text = nullptr;
  const int size =
      ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
  const auto release = [](unsigned char* bytes) { OPENSSL_free(bytes); };
  const std::unique_ptr<unsigned char, decltype(release)> owner(text, release);
  return size > 0 ? std::string(text, text + size) : "";
}

// A browser sends the token as the password of its login prompt, or as the name with no password.
std::string TokenOf(const std::string& authorization) {
  constexpr absl::string_view kBasic = "Basic ";
  if (!absl::StartsWithIgnoreCase(authorization, kBasic)) return access::BearerToken(authorization);
  std::string login;
  if (!absl::Base64Unescape(authorization.substr(kBasic.size()), &login)) return "";
  const size_t colon = login.find(':');
  return colon + 1 == login.size() ? login.substr(0, colon) : login.substr(colon + 1);
}

PageRequest Translate(const httplib::Request& request) {
  PageRequest page{.path = request.path,
                   .host = request.get_header_value("Host"),
                   .credentials = {.token = TokenOf(request.get_header_value("Authorization"))}};
  const auto* tls = static_cast<const SSL*>(request.ssl);
  const X509* certificate = tls ? SSL_get0_peer_certificate(tls) : nullptr;
  if (certificate != nullptr && SSL_get_verify_result(tls) == X509_V_OK) {
    page.credentials.certified = true;
    page.credentials.common_name = CommonNameOf(certificate);
  }
  return page;
}

// Shared with the listening thread, which a client that never finishes its request can keep alive.
struct Listener {
  std::unique_ptr<httplib::Server> server;
  HttpServer::Handler handler;
  Mutex mutex;
  std::condition_variable answered;
  bool stopping GUARDED_BY(mutex) = false;
  int answering GUARDED_BY(mutex) = 0;

  // Several threads may be in the handler at once.
  PageAnswer Handle(const httplib::Request& request) {
    MutexLock lock(mutex);
    if (stopping) return {503, "stopping\n"};
    ++answering;
    lock.Unlock();
    // httplib catches what a handler throws, and goes on.
    const absl::Cleanup done = [this] {
      const MutexLock ending(mutex);
      --answering;
      answered.notify_all();
    };
    return handler(Translate(request));
  }

  // The handler is not in use afterwards. It ends by its own deadlines.
  void Stop() {
    server->stop();
    MutexLock lock(mutex);
    stopping = true;
    while (answering > 0) answered.wait(lock);
  }

  void Answer(const httplib::Request& request, httplib::Response& response) {
    // Nothing here is worth sending in part.
    const_cast<httplib::Request&>(request).ranges.clear();
    PageAnswer answer{405, "only GET is served\n", PageAnswer().type, {{"Allow", "GET, HEAD"}}};
    if (request.method == "GET" || request.method == "HEAD") answer = Handle(request);
    response.status = answer.status;
    response.set_content(answer.body, answer.type);
    for (const auto& [name, value] : answer.headers) response.set_header(name, value);
  }
};

class RunningServer final : public HttpServer {
 public:
  explicit RunningServer(const std::shared_ptr<Listener>& listener) : listener_(listener) {
    std::packaged_task<bool()> listen([listener] { return listener->server->listen_after_bind(); });
    ended_ = listen.get_future();
    thread_ = std::thread(std::move(listen));
    // Until it runs, httplib ignores a request to stop.
    while (!listener->server->is_running() && !HasEnded(std::chrono::milliseconds(1))) {
    }
  }

  ~RunningServer() override {
    listener_->Stop();
    HasEnded(std::chrono::seconds(1)) ? thread_.join() : thread_.detach();
  }

 private:
  bool HasEnded(std::chrono::milliseconds wait) const {
    return ended_.wait_for(wait) == std::future_status::ready;
  }

  std::shared_ptr<Listener> listener_;
  std::future<bool> ended_;
  std::thread thread_;
};

// Returns the address with the port that it got.
absl::StatusOr<std::string> Bind(httplib::Server& server, const std::string& address) {
  // httplib's own options would let a second daemon share the port.
  server.set_socket_options([](int socket) {
    const int on = 1;
    if (setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0) {
      Log(LogLevel::kDebug, "--http: cannot allow the address to be reused");
    }
  });
  const size_t colon = address.rfind(':');
  const std::string name = address.substr(0, colon);
  const std::string host(absl::StripSuffix(absl::StripPrefix(name, "["), "]"));
  int port = 0;
  if (absl::StartsWith(address, "unix:") || !absl::SimpleAtoi(address.substr(colon + 1), &port)) {
    return Error(kInvalidSpec, "--http " + address + ": expected HOST:PORT");
  }
  if (port == 0) {
    port = server.bind_to_any_port(host);
  } else if (!server.bind_to_port(host, port)) {
    port = -1;
  }
  if (port < 0) return absl::UnavailableError("--http: cannot listen on " + address);
  return absl::StrCat(name, ":", port);
}

}  // namespace

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const std::string& address,
                                                              const access::AccessOptions& access,
                                                              Handler handler) {
  const auto listener = std::make_shared<Listener>();
  listener->handler = std::move(handler);
  if (access.encrypts()) {
    listener->server = std::make_unique<httplib::SSLServer>(TlsSetUp{access});
  } else {
    listener->server = std::make_unique<httplib::Server>();
  }
  httplib::Server& server = *listener->server;
  if (!server.is_valid()) return Error(kInvalidSpec, "--http: OpenSSL refuses the TLS files");
  server.new_task_queue = [] { return new Connections; };
  // A request's body is never read, so no other request may follow it.
  server.set_keep_alive_max_count(1);
  server.set_pre_routing_handler(
      [&self = *listener](const httplib::Request& request, httplib::Response& response) {
        self.Answer(request, response);
        return httplib::Server::HandlerResponse::Handled;
      });
  ASSIGN_OR_RETURN(const std::string bound, Bind(server, address));
  Log(LogLevel::kInfo, "the status page is at ", access.encrypts() ? "https://" : "http://", bound);
  return std::make_unique<RunningServer>(listener);
}

}  // namespace transcoded::monitor
