#include "server/daemon/config.h"
#include "base/url.h"

#include <pwd.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <iterator>
#include <map>
#include <sstream>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/suggest.h"
#include "server/common/build_info/versions.h"
#include "server/common/system/cpu_limit.h"
#include "server/daemon/schedule/route.h"

namespace transcoded::daemon {
namespace {

std::string DefaultStateDir() {
  const auto absolute = [](const char* path) { return path != nullptr && path[0] == '/'; };
  if (const char* state = getenv("XDG_STATE_HOME"); absolute(state)) {
    return absl::StrCat(state, "/transcoded");
  }
  const char* home = getenv("HOME");
  if (const passwd* user = absolute(home) ? nullptr : getpwuid(getuid())) home = user->pw_dir;
  return absolute(home) ? absl::StrCat(home, "/.local/state/transcoded") : "/var/lib/transcoded";
}

std::vector<std::string> OptionNames(const CLI::App& app, const std::string& prefix) {
  std::vector<std::string> names;
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) names.push_back(prefix + name);
  }
  return names;
}

// CLI11's format, but a key that it does not know is named along with the nearest right one.
class ConfigFile : public CLI::ConfigBase {
 public:
  explicit ConfigFile(const CLI::App& app) : app_(app) {}

  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    std::string text(std::istreambuf_iterator<char>(input), {});
    // With bare carriage returns, a comment would hide every setting after it.
    std::replace(text.begin(), text.end(), '\r', '\n');
    // Some editors begin a file with a byte order mark.
    std::istringstream lines(std::string(absl::StripPrefix(text, "\xEF\xBB\xBF")));
    std::vector<CLI::ConfigItem> entries;
    const std::vector<std::string> keys = OptionNames(app_, "");
    for (CLI::ConfigItem& item : ConfigBase::from_config(lines)) {
      if (!item.parents.empty()) {
        throw CLI::ConfigError("--config: the file has no sections, so none named " +
                               item.parents.front());
      }
      if (std::find(keys.begin(), keys.end(), item.name) == keys.end()) {
        throw CLI::ConfigError("--config: unknown key " + item.name + DidYouMean(item.name, keys));
      }
      // CLI11 would keep only the first of a key's lines unless they are adjacent.
      const auto earlier = std::find_if(entries.begin(), entries.end(),
                                        [&](const auto& other) { return other.name == item.name; });
      if (earlier == entries.end()) {
        entries.push_back(std::move(item));
      } else {
        earlier->inputs.insert(earlier->inputs.end(), item.inputs.begin(), item.inputs.end());
      }
    }
    return entries;
  }

 private:
  const CLI::App& app_;
};

void AddCount(CLI::App& app, const char* name, int& value, int most, const char* help) {
  app.add_option(name, value, help)
      ->check(CLI::Range(1, most).description(""))
      ->type_name("N")
      ->capture_default_str();
}

void AddSeconds(CLI::App& app, const char* name, Seconds& value, double least, const char* help) {
  constexpr double kMost = 1e6;
  app.add_option(name, value, help)
      ->check(CLI::Range(least, kMost).description(""))
      ->check([](const std::string& text) {
        return absl::StrContains(absl::AsciiStrToLower(text), "nan") ? "expected a number" : "";
      })
      ->type_name("SECONDS")
      ->capture_default_str();
}

void AddSize(CLI::App& app, const char* name, int64_t& value, const char* shown, const char* help) {
  app.add_option(name, value, help)
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->check(CLI::NonNegativeNumber.description(""))
      ->type_name("SIZE")
      ->default_str(shown);
}

void AddBasics(CLI::App& app, Config& config) {
  app.add_option("--listen", config.listen, "HOST:PORT or unix:PATH; may be repeated")
      ->take_all()
      ->type_name("ADDRESS")
      ->default_str("127.0.0.1:50051");
  app.add_option("--http", config.http, "Where to serve REST, the console, metrics and probes")
      ->type_name("HOST:PORT");
  app.add_option("--http-url", config.play.public_url,
                 "What the URLs of `play` begin with, if a proxy or a CDN is in front")
      ->check([](const std::string& url) {
        const bool usable = (url.starts_with("http://") || url.starts_with("https://")) &&
                            UrlParts::Parse(url).ok() &&
                            url.find_first_of("?# ") == std::string::npos;
        return usable ? "" : "expected a URL such as https://video.example.com";
      })
      ->type_name("URL");
  app.add_option("--play-key-file", config.play.key_file,
                 "The secret behind those URLs, for nodes that serve each other's")
      ->type_name("FILE");
  app.add_option("--http-allow-origin", config.http_allowed_origins,
                 "A web site whose scripts may use the REST API; may be repeated")
      ->take_all()
      ->type_name("ORIGIN");
  app.add_option("--state-dir", config.state_dir, "The daemon's own folder, which holds the spool")
      ->type_name("DIR")
      ->capture_default_str();
  app.add_option("--media-root", config.media_roots,
                 "A folder that every client may read and write; may be repeated")
      ->take_all()
      ->type_name("DIR");
  app.add_option("--gpus", config.gpus, "The GPUs to use, by number or UUID, or none")
      ->delimiter(',')
      ->take_all()
      ->type_name("LIST")
      ->default_str("all");
  // Not in the help: only transcode-cli passes it, to a private daemon for a job that names no GPU.
  app.add_flag("--gpus-on-demand", config.gpus_on_demand)->group("");
  app.add_option_function<std::string>(
         "--log-level",
         [&config](const std::string& name) {
           const std::map<std::string, LogLevel> levels = {{"debug", LogLevel::kDebug},
                                                           {"info", LogLevel::kInfo},
                                                           {"warning", LogLevel::kWarning},
                                                           {"error", LogLevel::kError}};
           const auto level = levels.find(absl::AsciiStrToLower(name));
           if (level == levels.end()) {
             throw CLI::ValidationError("--log-level",
                                        name + " is not debug, info, warning or error");
           }
           config.log_level = level->second;
         },
         "debug, info, warning or error")
      ->type_name("LEVEL")
      ->default_str("info");
  app.add_option_function<std::string>(
         "--log-format",
         [&config](const std::string& name) {
           if (absl::EqualsIgnoreCase(name, "json")) {
             config.log_format = LogFormat::kJson;
           } else if (!absl::EqualsIgnoreCase(name, "text")) {
             throw CLI::ValidationError("--log-format", name + " is not text or json");
           }
         },
         "text or json")
      ->type_name("FORMAT")
      ->default_str("text");
}

void AddSecurity(CLI::App& app, access::AccessOptions& access) {
  app.option_defaults()->group("Security");
  const auto add_file = [&](const char* name, std::string& path, const char* help) {
    // An unset shell variable must not turn a protection off.
    app.add_option(name, path, help)
        ->check([](const std::string& text) { return text.empty() ? "expected a file" : ""; })
        ->type_name("FILE");
  };
  add_file("--tls-cert", access.tls_cert, "A PEM certificate chain, for every TCP address");
  add_file("--tls-key", access.tls_key, "Its private key");
  add_file("--tls-client-ca", access.tls_client_ca, "Require client certificates from this CA");
  app.add_option("--tls-admin", access.tls_admins,
                 "The common name of an admin's certificate; may be repeated")
      ->take_all()
      ->type_name("NAME");
  add_file("--token-file", access.token_file, "Lines of TOKEN [NAME] [admin] [jobs=N]");
  app.add_option("--max-client-jobs", access.max_client_jobs,
                 "Jobs that one client may run at once; 0 is no limit")
      ->check(CLI::Range(0, 100'000'000).description(""))
      ->type_name("N")
      ->capture_default_str();
  app.add_flag("--insecure", access.insecure,
               "Allow listening beyond loopback without both TLS and authentication, and live "
               "channels to do so without a passphrase");
}

void AddLimits(CLI::App& app, Config& config) {
  constexpr int kMany = 100'000'000;
  app.option_defaults()->group("Limits");
  fleet::FleetOptions& fleet = config.fleet;
  AddCount(app, "--max-picture-side", fleet.max_picture_side, 32768, "Pixels, in and out");
  AddCount(app, "--max-tracks", fleet.max_tracks, 1000, "Tracks in an input");
  AddCount(app, "--max-renditions", fleet.max_renditions, schedule::kMaxEncodes,
           "Renditions in one output");
  AddCount(app, "--max-queued-jobs", fleet.max_queued, kMany,
           "Durable jobs in the queue, and tasks waiting for a device");
  AddCount(app, "--max-open-calls", config.max_open_calls, kMany, "Calls in progress");
  AddCount(app, "--max-channels", config.jobs.max_channels, kMany, "Live transcodes at once");
  AddSize(app, "--max-upload-size", config.jobs.max_upload_bytes, "500GiB", "One upload");
  AddSize(app, "--spool-quota", config.spool.quota_bytes, "1TiB", "All uploads and unsent outputs");
  AddSize(app, "--play-cache-size", config.play.cache_bytes, "4GiB",
          "The segments that are kept for viewers");
  AddSize(app, "--min-free-space", config.spool.min_free_bytes, "256MiB",
          "What the spool leaves free on its disk");
  AddSeconds(app, "--client-timeout", config.jobs.client_timeout, 0.1,
             "Waiting on a client to send or to read");
  AddSeconds(app, "--capacity-timeout", config.jobs.capacity_timeout, 0,
             "Waiting for GPU memory, an NVENC session or a thread that is refused");
}

void AddQueue(CLI::App& app, queue::QueueOptions& queue) {
  app.option_defaults()->group("Durable jobs");
  app.add_option("--database", queue.database,
                 "postgres://..., shared by a cluster; default SQLite in the state folder")
      ->type_name("URL");
  app.add_option("--max-running-jobs", queue.max_running, "On this node; 0 only answers clients")
      ->check(CLI::Range(0, 10'000).description(""))
      ->type_name("N")
      ->capture_default_str();
  app.add_option("--job-codecs", queue.codecs, "The codecs of the jobs that this node takes")
      ->delimiter(',')
      ->take_all()
      ->transform([](const std::string& typed) {
        std::string codec = absl::AsciiStrToLower(absl::StripAsciiWhitespace(typed));
        if (codec == "h264" || codec == "hevc" || codec == "av1" || codec == "vp9") return codec;
        throw CLI::ValidationError(typed + " is not h264, hevc, av1 or vp9");
      })
      ->type_name("LIST")
      ->default_str("h264,hevc,av1,vp9");
  AddSeconds(app, "--job-lease", queue.lease, 1, "Until a silent node's jobs go to other nodes");
  AddCount(app, "--max-job-attempts", queue.max_attempts, 1'000'000,
           "Lost nodes, or passing failures, in which a job gets no further");
  app.add_option("--webhook-secret-file", queue.webhook_secret_file,
                 "Signs webhooks; default webhook-secret in the state folder")
      ->type_name("FILE");
}

void AddRemote(CLI::App& app, remote::RemoteOptions& remote) {
  app.option_defaults()->group("Other servers");
  remote::NetworkOptions& network = remote.network;
  app.add_option_function<std::vector<std::string>>(
         "--allow-host",
         [&network](const std::vector<std::string>& patterns) {
           for (const std::string& pattern : patterns) {
             const absl::Status status = network.hosts.Add(pattern);
             if (!status.ok()) {
               throw CLI::ValidationError("--allow-host", std::string(status.message()));
             }
           }
         },
         "NAME[:PORT], *.DOMAIN, an address or a network that URLs may name; may be repeated")
      ->delimiter(',')
      ->take_all()
      ->type_name("HOST");
  AddSeconds(app, "--remote-timeout", network.timeout, 0.1, "To connect, or with no byte moving");
  AddCount(app, "--remote-attempts", network.attempts, 1000, "For a request that gets nowhere");
  AddSize(app, "--remote-min-rate", network.min_rate, "10KB",
          "A second, below which reading an input gets nowhere; 0 is no limit");
  app.add_option("--remote-ca-file", network.ca_file, "More authorities to trust for TLS, as PEM")
      ->type_name("FILE");
  remote::S3Options& s3 = remote.s3;
  app.add_option("--s3-endpoint", s3.endpoint, "Default $AWS_ENDPOINT_URL, else Amazon's")
      ->type_name("URL");
  app.add_option("--s3-region", s3.region, "Default $AWS_REGION, else us-east-1")
      ->type_name("NAME");
  app.add_option(
         "--s3-credentials-file", s3.credentials_file,
         "As ~/.aws/credentials; by default, credentials are found as AWS's tools find them")
      ->type_name("FILE");
  app.add_flag("--s3-instance-metadata", s3.chain.instance_metadata,
               "With no other credentials, ask the EC2 instance metadata service for its role's");
  AddSize(app, "--s3-part-size", s3.part_bytes, "16MiB", "Larger outputs are uploaded in parts");
}

void AddSupervision(CLI::App& app, Config& config) {
  app.option_defaults()->group("Workers");
  fleet::FleetOptions& fleet = config.fleet;
  AddSeconds(app, "--start-timeout", fleet.start_timeout, 0.1, "For a worker to become ready");
  AddSeconds(app, "--hang-timeout", fleet.hang_timeout, 1, "For a task to make any progress");
  AddSeconds(app, "--software-hang-timeout", fleet.software_hang_timeout, 1,
             "The same, inside a software encoder");
  AddCount(app, "--quarantine-after", fleet.quarantine_after, 1'000'000,
           "Workers that a GPU may lose in five minutes");
  AddSeconds(app, "--self-test-interval", fleet.self_test_interval, 0.1,
             "Until a quarantined GPU is tested; doubles with each failure");
  app.add_flag("--self-test,!--no-self-test", fleet.self_test,
               "Test each GPU in the background, and switch off what fails (default on)");
  AddSeconds(app, "--idle-release", fleet.idle_release, 0,
             "How long unused decoders, sessions and buffers are kept");
  AddSeconds(app, "--grace-period", config.grace_period, 0, "For jobs to finish after SIGTERM");
}

}  // namespace

std::variant<Config, int> ReadConfig(int argc, char** argv) {
  Config config{.state_dir = DefaultStateDir(), .fleet = {.cores = system::UsableCores()}};
  CLI::App app("Transcodes video for gRPC clients, on every GPU of the machine.", "transcoded");
  app.set_version_flag("--version", absl::StrJoin(build_info::Versions(), "\n"));
  app.set_config("--config", "", "A file of KEY = VALUE lines, named as the flags; flags win")
      ->type_name("FILE");
  app.config_formatter(std::make_shared<ConfigFile>(app));
  app.allow_extras();
  app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  AddBasics(app, config);
  AddSecurity(app, config.access);
  AddLimits(app, config);
  AddQueue(app, config.queue);
  AddRemote(app, config.remote);
  AddSupervision(app, config);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    std::cerr << "transcoded: " << error.what() << '\n';
    return kExitUsage;
  }
  if (const std::vector<std::string> extras = app.remaining(); !extras.empty()) {
    const std::string flag = extras[0].substr(0, extras[0].find('='));
    std::cerr << "transcoded: unknown " << (flag.starts_with('-') ? "flag " : "argument ") << flag
              << DidYouMean(flag, OptionNames(app, "--")) << '\n';
    return kExitUsage;
  }
  if (const absl::Status status = remote::CompleteRemoteOptions(config.remote); !status.ok()) {
    std::cerr << "transcoded: " << status.message() << '\n';
    return kExitUsage;
  }
  config.fleet.drained_folder = config.state_dir + "/drained";
  config.jobs.open_listeners = config.access.insecure;
  if (config.listen.empty()) config.listen = {"127.0.0.1:50051"};
  for (std::string& gpu : config.gpus) absl::StripAsciiWhitespace(&gpu);
  if (config.gpus == std::vector<std::string>{"all"}) config.gpus.clear();
  return config;
}

}  // namespace transcoded::daemon
