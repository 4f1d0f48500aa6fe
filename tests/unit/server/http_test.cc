// The HTTP transport, over loopback, with routes of the test's own.
#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <latch>
#include <thread>

#include "base/errors.h"
#include "base/status_macros.h"
#include "server/daemon/http/server.h"

namespace transcoded::http {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

constexpr int kConnections = 8;
constexpr int kRequests = 3;  // One more connection is kept for clients, and four for probes.

// Ten digits, which claim to be `size` bytes.
Response Digits(int64_t size) {
  Response response{.etag = "one", .file = UniqueFd(memfd_create("digits", 0)), .file_size = size};
  EXPECT_EQ(write(response.file.get(), "0123456789", 10), 10);
  return response;
}

class HttpTransport : public testing::Test {
 protected:
  void SetUp() override {
    Listener listener = Listener::Open("127.0.0.1:0", false).value();
    port_ = std::stoi(listener.origin.substr(listener.origin.rfind(':') + 1));
    const auto wait = [this](const Request& request) -> absl::StatusOr<Response> {
      waiting_.count_down();
      while (request.interruption().ok()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
      interrupted_.count_down();
      return request.interruption();
    };
    const auto broken = [](const Request& /*request*/) {
      return Response{.stream = [](const BodySink& write) {
        EXPECT_TRUE(write("half").ok());
        return Error(kInternal, "broken");
      }};
    };
    const auto echo = [](const Request& request) -> absl::StatusOr<Response> {
      Response response;
      for (const auto& [name, value] : request.query)
        absl::StrAppend(&response.body, name, ":", value, ";");
      RETURN_IF_ERROR(request.read_body([&](absl::string_view bytes) {
        absl::StrAppend(&response.body, bytes);
        return absl::OkStatus();
      }));
      return response;
    };
    std::vector<Route> routes = {
        {"POST", "/echo", Audience::kClient, echo},
        {"GET", "/file/*", Audience::kPublic,
         [](const Request& request) { return Digits(std::stoi(request.argument)); }},
        {"GET", "/wait", Audience::kPublic, wait},
        {"GET", "/broken", Audience::kPublic, broken},
        {"GET", "/probe", Audience::kProbe, [](const Request&) { return Response{.body = "ok"}; }}};
    server_ = Server::Start(std::move(listener), std::move(routes), *access_,
                            {.max_connections = kConnections})
                  .value();
  }

  UniqueFd Send(const std::string& bytes) const {
    UniqueFd client(socket(AF_INET, SOCK_STREAM, 0));
    const sockaddr_in place{AF_INET, htons(port_), {htonl(INADDR_LOOPBACK)}};
    const timeval patience{.tv_sec = 120};
    EXPECT_EQ(setsockopt(client.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience), 0);
    EXPECT_EQ(connect(client.get(), reinterpret_cast<const sockaddr*>(&place), sizeof place), 0);
    EXPECT_EQ(send(client.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), std::ssize(bytes));
    return client;
  }

  static std::string ReadAll(const UniqueFd& client) {
    std::string all;
    char bytes[1024];
    for (ssize_t size = 0; (size = read(client.get(), bytes, sizeof bytes)) > 0;) {
      all.append(bytes, size);
    }
    return all;
  }

  std::string Ask(const std::string& line, const std::string& headers = "") const {
    return ReadAll(Send(line + " HTTP/1.1\r\nConnection: close\r\n" + headers + "\r\n"));
  }

  std::string Echo(const std::string& query, const std::string& chunks) const {
    return ReadAll(Send(absl::StrCat("POST /echo?", query, " HTTP/1.1\r\nConnection: close\r\n",
                                     "Host: 127.0.0.1:", port_,
                                     "\r\nTransfer-Encoding: chunked\r\n\r\n", chunks)));
  }

  std::vector<UniqueFd> FillWithRequests() {
    std::vector<UniqueFd> clients(kRequests);
    for (UniqueFd& client : clients) client = Send("GET /wait HTTP/1.1\r\n\r\n");
    waiting_.wait();
    return clients;
  }

  const std::unique_ptr<access::Access> access_ = access::Access::Open({}).value();
  std::latch waiting_{kRequests};
  std::latch interrupted_{kRequests};
  uint16_t port_ = 0;
  std::unique_ptr<Server> server_;
};

auto IsReply(const std::string& status, const std::string& header, const std::string& body) {
  return AllOf(StartsWith("HTTP/1.1 " + status), HasSubstr(header + "\r\n"),
               EndsWith("\r\n\r\n" + body));
}

TEST_F(HttpTransport, AFileIsSentWholeOrInOneRange) {
  const auto range = [&](const std::string& text) {
    return Ask("GET /file/10", "Range: bytes=" + text + "\r\n");
  };
  EXPECT_THAT(Ask("GET /file/10"), IsReply("200", "Accept-Ranges: bytes", "0123456789"));
  EXPECT_THAT(Ask("GET /file/0"), IsReply("200", "Content-Length: 0", ""));
  EXPECT_THAT(Ask("HEAD /file/10"), IsReply("200", "Content-Length: 10", ""));
  EXPECT_THAT(range("2-4"), IsReply("206", "Content-Range: bytes 2-4/10", "234"));
  EXPECT_THAT(range("9-"), IsReply("206", "Content-Range: bytes 9-9/10", "9"));
  EXPECT_THAT(range("7-99"), IsReply("206", "Content-Length: 3", "789"));
  EXPECT_THAT(range("-2"), IsReply("206", "Content-Range: bytes 8-9/10", "89"));
  EXPECT_THAT(range("-99"), IsReply("206", "Content-Range: bytes 0-9/10", "0123456789"));
  EXPECT_THAT(range("0-1,4-5"), IsReply("200", "Content-Length: 10", "0123456789"));
  for (const char* outside : {"10-", "-0"}) {
    EXPECT_THAT(range(outside), AllOf(StartsWith("HTTP/1.1 416"), HasSubstr("bytes */10\r\n")));
  }
}

TEST_F(HttpTransport, ATagSparesOrGuardsTheTransfer) {
  EXPECT_THAT(Ask("GET /file/10", "If-None-Match: \"two\", W/\"one\"\r\n"),
              AllOf(IsReply("304", "ETag: \"one\"", ""), Not(HasSubstr("Content-Length"))));
  EXPECT_THAT(Ask("GET /file/10", "If-None-Match: \"two\"\r\n"), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(Ask("GET /file/10", "Range: bytes=9-\r\nIf-Range: \"one\"\r\n"), EndsWith("\n9"));
  EXPECT_THAT(Ask("GET /file/10", "Range: bytes=9-\r\nIf-Range: \"two\"\r\n"), EndsWith("89"));
}

TEST_F(HttpTransport, AnySiteMayReadAPublicRoute) {
  const std::string site = "Host: cdn.example\r\nOrigin: https://site.example\r\n";
  EXPECT_THAT(Ask("GET /file/1", site), IsReply("200", "Access-Control-Allow-Origin: *", "0"));
  EXPECT_THAT(Ask("OPTIONS /file/1", site + "Access-Control-Request-Method: GET\r\n"),
              IsReply("204", "Access-Control-Allow-Headers: Range, *", ""));
}

TEST_F(HttpTransport, AFailedBodyEndsTheConnectionUnfinished) {
  const std::string then = " HTTP/1.1\r\n\r\nGET /probe HTTP/1.1\r\n\r\n";
  EXPECT_THAT(ReadAll(Send("GET /file/11" + then)),
              IsReply("200", "Content-Length: 11", "0123456789"));
  EXPECT_THAT(ReadAll(Send("GET /broken" + then)), IsReply("200", "chunked", "4\r\nhalf\r\n"));
}

TEST_F(HttpTransport, AFullServerAnswersProbesAndNoticesWhoLeaves) {
  std::vector<UniqueFd> clients = FillWithRequests();
  for (int i = 0; i < 4 * kConnections; ++i) clients.push_back(Send(i % 2 ? "GET /" : ""));
  EXPECT_THAT(Ask("GET /probe"), EndsWith("\r\nok"));
  EXPECT_THAT(Ask("GET /file/1"), AllOf(StartsWith("HTTP/1.1 503"), HasSubstr("NO_CAPACITY")));
  clients.clear();
  interrupted_.wait();
}

TEST_F(HttpTransport, PublicRequestsLeaveRoomForClients) {
  const std::vector<UniqueFd> viewers = FillWithRequests();
  EXPECT_THAT(Ask("GET /file/1"), StartsWith("HTTP/1.1 503"));
  EXPECT_THAT(Echo("", "0\r\n\r\n"), StartsWith("HTTP/1.1 200"));
}

TEST_F(HttpTransport, AValueKeepsItsEqualsSigns) {
  EXPECT_THAT(Echo("on&tune=b=2,c%3D3+4", "0\r\n\r\n"), EndsWith("\r\non:;tune:b=2,c=3 4;"));
}

TEST_F(HttpTransport, AChunkMustBeAsLongAsItSays) {
  EXPECT_THAT(Echo("", "2;x=y\r\nab\r\nA\r\n0123456789\r\n0\r\nSum: 1\r\n\r\n"),
              EndsWith("\r\nab0123456789"));
  for (const char* chunks :
       {"2\r\nabc\r\n0\r\n\r\n", "-1\r\n", "2 9\r\n", "2;a\rb\r\n", "0\r\nGET /\r\n", "0x2\r\n",
        "\r\n", "2\nab\n", "10000000000000000\r\n"}) {
    EXPECT_THAT(Echo("", chunks), HasSubstr("chunks are malformed")) << chunks;
  }
}

TEST_F(HttpTransport, StoppingInterruptsTheHandlers) {
  const UniqueFd idle = Send("");
  const std::vector<UniqueFd> clients = FillWithRequests();
  EXPECT_TRUE(server_->Stop(120));
  EXPECT_THAT(ReadAll(clients[0]), HasSubstr("SHUTTING_DOWN"));
  EXPECT_EQ(ReadAll(idle), "");
}

}  // namespace
}  // namespace transcoded::http
