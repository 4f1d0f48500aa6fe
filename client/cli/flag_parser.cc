#include "client/cli/flag_parser.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "CLI/App.hpp"
#include "CLI/Config.hpp"
#include "CLI/Formatter.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/errors.h"
#include "base/ffmpeg_flags.h"
#include "base/status_macros.h"
#include "base/suggest.h"
#include "base/url.h"
#include "client/cli/channel_flags.h"
#include "client/cli/run_flags.h"
#include "client/cli/values.h"

namespace transcoded::cli {
namespace {

bool AppliesOnDemand(const ValueFlag& flag) {
  constexpr std::string_view kOthers[] = {"--by",
                                          "--clip",
                                          "--decode-device",
                                          "--fade",
                                          "--format",
                                          "--loudness",
                                          "--max-size",
                                          "--poster-at",
                                          "--priority",
                                          "--reconnect-timeout",
                                          "--segment-format",
                                          "--target-vmaf",
                                          "--window"};
  return std::ranges::count(kOthers, flag.name) == 0;
}

// The daemon says why it refuses these for a channel, so they are taken, but not offered.
constexpr const char* kNotForChannels[] = {"--clip",
                                           "--dry-run",
                                           "--fade",
                                           "--frames",
                                           "--iframes",
                                           "--job",
                                           "--loudness",
                                           "--max-size",
                                           "--no-split",
                                           "--only-if-smaller",
                                           "--reconnect-timeout",
                                           "--reference",
                                           "--score",
                                           "--shots",
                                           "--skip-codec",
                                           "--target-vmaf"};

// Fills a Command from the arguments of one output. CLI11 splits them; values.h reads the values.
class Parser {
 public:
  // `output` and `spec` are those of the output, within the command.
  Parser(Command& command, std::string& output, transcode::v1::TranscodeSpec& spec)
      : command_(command), output_(output), spec_(spec) {
    app_.require_subcommand(0, 1);
    app_.option_defaults()->take_last();
    app_.set_version_flag("--version", "transcode-cli " TRANSCODED_VERSION);
    app_.get_formatter()->column_width(32);
    AddSharedFlags(app_);
    AddRun();
    AddSubmit();
    AddPlay();
    AddShots();
    AddScore();
    AddJobCommands();
    AddChannelCommands();
    AddCommand(Command::Kind::kProbe, "probe", "Describe an input")
        .add_option("IN", command.input, "A file, a URL, or - for stdin")
        ->required();
    AddCommand(Command::Kind::kDevices, "devices", "List the devices and their state");
    AddDrain();
    AddDoctor();
  }

  absl::Status Parse(const std::vector<std::string>& arguments) {
    try {
      app_.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
    } catch (const CLI::CallForVersion& version) {
      return ShowHelp(absl::StrCat(version.what(), "\n"));
    } catch (const CLI::Success&) {
      // FFmpeg's users type "-height", which would pass for "-h".
      for (const std::string& word : arguments) {
        if (word.size() > 2 && word.starts_with("-h") && word != "-help") return UnknownFlag(word);
      }
      return ShowHelp(app_.help());
    } catch (const CLI::ParseError& error) {
      RETURN_IF_ERROR(NameUnknownWord(arguments));
      return Error(kInvalidSpec, absl::StrCat(error.what(), "; see --help"));
    }
    if (app_.get_subcommands().empty()) {
      return Error(kInvalidSpec,
                   "expected a command, such as run, submit, jobs or probe; see --help");
    }
    if (const CLI::App& scope = Scope(); !scope.get_subcommands({}).empty()) {
      return Error(kInvalidSpec,
                   "expected create, list, show, stop, start or delete after " + scope.get_name());
    }
    return bad_value_;
  }

 private:
  absl::Status ShowHelp(std::string text) {
    command_.kind = Command::Kind::kHelp;
    command_.help = std::move(text);
    return absl::OkStatus();
  }

  CLI::Option* Add(CLI::App& app, const ValueFlag& flag) {
    const auto set = [this, name = flag.name, set = flag.set](const std::string& text) {
      if (const absl::Status status = set(text); !status.ok()) {
        bad_value_.Update(Error(
            kInvalidSpec, absl::StrCat(name, " ", RedactLiveUrl(text), ": ", status.message())));
      }
    };
    return app.add_option_function<std::string>(flag.name, set, flag.help)
        ->trigger_on_parse(flag.repeatable)
        ->type_name(flag.value_name);
  }

  // These may stand before or after the command.
  void AddSharedFlags(CLI::App& app) {
    app.add_option("--server", command_.server,
                   "[tls://]HOST:PORT, unix:PATH or private (default $TRANSCODE_SERVER)")
        ->type_name("ADDRESS");
    AddCredentialFlags(app);
    app.add_option_function<std::string>(
           "--allow-host",
           [this](const std::string& host) { command_.allowed_hosts.push_back(host); },
           "Let a private daemon follow redirects to this host; may be repeated")
        ->trigger_on_parse()
        ->type_name("HOST");
    Add(app, {"--timeout", "TIME", "Give up after this long", [this](const std::string& text) {
                ASSIGN_OR_RETURN(command_.timeout, ParseTime(text));
                if (command_.timeout > absl::ZeroDuration()) return absl::OkStatus();
                return Error(kInvalidSpec, "expected a time above zero");
              }});
    app.add_flag("--json", command_.json, "Print the outcome as one JSON object");
    app.add_flag("-q,--quiet", command_.quiet, "Print no progress, notes or summary");
  }

  void AddCredentialFlags(CLI::App& app) {
    const auto add_file = [&](const char* name, std::filesystem::path& path, const char* help) {
      Add(app, {name, "FILE", help, [&path](const std::string& text) {
                  path = text;
                  return absl::OkStatus();
                }});
    };
    Credentials& credentials = command_.credentials;
    add_file("--tls-ca", credentials.tls_ca, "Use TLS, and trust this CA ($TRANSCODE_TLS_CA)");
    add_file("--tls-cert", credentials.tls_cert, "A client certificate ($TRANSCODE_TLS_CERT)");
    add_file("--tls-key", credentials.tls_key, "Its key ($TRANSCODE_TLS_KEY)");
    app.add_flag("--insecure", credentials.insecure,
                 "Let $TRANSCODE_TOKEN leave this machine without TLS, and a private daemon "
                 "listen for a live source beyond loopback without a passphrase");
  }

  CLI::App& AddCommand(Command::Kind kind, const char* name, const char* help) {
    CLI::App& app = *app_.add_subcommand(name, help);
    app.callback([this, kind] { command_.kind = kind; });
    AddSharedFlags(app);
    return app;
  }

  void AddRun() {
    CLI::App& run = AddCommand(Command::Kind::kRun, "run", "Transcode a file and wait for it");
    run.add_option("IN", command_.input, "A file, a URL, or - for stdin")
        ->required(command_.input.empty());
    run.add_option("OUT", output_,
                   "A file, a URL, a pattern such as %05d.jpg, or - for stdout (with --format)")
        ->required(output_.empty());
    AddTranscodeFlags(run);
  }

  void AddTranscodeFlags(CLI::App& run) {
    // ParseCommandLine has taken these two out. They are here for --help.
    run.add_option("--also",
                   "One more output from the same decode, which the flags after it describe")
        ->type_name("OUT");
    run.add_option("--job", "Take the request from a JSON file; IN, OUT and flags change it")
        ->type_name("FILE");
    for (const ValueFlag& flag : run_flags_) Add(run, flag);
    run.get_option("--size")->excludes("--height", "--width");
    run.get_option("--quality")->excludes("--bitrate");
    run.get_option("--target-vmaf")->excludes("--quality", "--bitrate");
    run.add_flag_callback(
        "--live", [this] { command_.start.mutable_spec()->set_live(true); },
        "Give output while the input is still arriving");
    run.add_flag_callback(
        "--poster", [this] { spec_.mutable_packaging()->set_poster(true); },
        "Also make a JPEG beside a playlist: the first frame, or that of --poster-at");
    run.add_flag_callback(
        "--iframes", [this] { spec_.mutable_packaging()->set_iframe_playlists(true); },
        "Also make HLS playlists of keyframes, for scrubbing");
    run.add_flag_callback(
        "--score", [this] { spec_.set_score(true); }, "Measure the VMAF of each rendition");
    run.add_flag_callback(
           "--shots", [this] { spec_.set_container(transcode::v1::CONTAINER_SHOTS); },
           "Write the input's shots, as JSON")
        ->excludes("--format");
    AddJobSwitches(run);
    run.add_flag_callback(
        "--dry-run", [this] { command_.start.set_validate_only(true); },
        "Show the plan and the device, and do nothing");
    AddLibraryFlags(run);
  }

  void AddLibraryFlags(CLI::App& run) {
    run.add_flag_callback(
        "--keep-metadata", [this] { spec_.set_keep_metadata(true); },
        "Keep every tag, the location, the cover art and the file's dates");
    run.add_flag_callback(
        "--only-if-smaller", [this] { spec_.set_only_if_smaller(true); },
        "Publish nothing unless the output is smaller than the input");
    const auto skip = [this](const std::string& list) {
      for (const absl::string_view name : absl::StrSplit(list, ',')) {
        const std::string codec(absl::StripAsciiWhitespace(name));
        if (codec.empty() || !std::ranges::all_of(codec, absl::ascii_isgraph))
          return Error(kInvalidSpec, "expected names of codecs, such as hevc,av1");
        command_.start.mutable_spec()->add_skip_codecs(codec);
      }
      return absl::OkStatus();
    };
    Add(run, {"--skip-codec", "LIST", "Skip an input whose video is one of these, such as hevc,av1",
              skip, /*repeatable=*/true});
  }

  void AddJobSwitches(CLI::App& app) {
    app.add_flag_callback(
        "--strict", [this] { command_.start.mutable_spec()->set_strict(true); },
        "Fail if any content is damaged, missing or dropped");
    app.add_flag_callback(
        "--no-split", [this] { command_.start.set_no_split(true); },
        "Run as one task on one device, however long the input");
  }

  // A job whose one output is printed. It takes those of run's flags that choose frames or devices.
  CLI::App& AddMeasurement(transcode::v1::Container container, const char* name, const char* help) {
    constexpr std::string_view kFlags[] = {"--start",   "--duration", "--end",   "--deinterlace",
                                           "--program", "--priority", "--device"};
    CLI::App& app = *AddCommand(Command::Kind::kMeasure, name, help).callback([this, container] {
      command_.kind = Command::Kind::kMeasure;
      spec_.set_container(container);
    });
    for (const ValueFlag& flag : run_flags_) {
      if (std::ranges::count(kFlags, flag.name) > 0) Add(app, flag);
    }
    AddJobSwitches(app);
    return app;
  }

  const ValueFlag& RunFlag(std::string_view name) const {
    return *std::ranges::find(run_flags_, name, &ValueFlag::name);
  }

  void AddShots() {
    CLI::App& shots = AddMeasurement(transcode::v1::CONTAINER_SHOTS, "shots",
                                     "List the shots: what lies between cuts and fades");
    shots.add_option("IN", command_.input, "A file, a URL, or - for stdin")->required();
    Add(shots, RunFlag("--crop"));
  }

  void AddScore() {
    CLI::App& score = AddMeasurement(transcode::v1::CONTAINER_SCORES, "score",
                                     "Measure a video's VMAF, PSNR and SSIM against its source");
    Add(score, {"REFERENCE", "", "The source: a file or a URL", RunFlag("--reference").set})
        ->required();
    score
        .add_option("DISTORTED", command_.input,
                    "The video to score: a file, a URL, or - for stdin")
        ->required();
    Add(score, {"--chart", "FILE.svg", "Draw each frame's VMAF", [this](const std::string& file) {
                  command_.output = file;
                  return absl::EndsWithIgnoreCase(file, ".svg")
                             ? absl::OkStatus()
                             : Error(kInvalidSpec,
                                     "the chart is an SVG, so its name must end in .svg");
                }});
  }

  void AddPlay() {
    CLI::App& play = AddCommand(Command::Kind::kPlay, "play",
                                "Print a URL of HLS that is made as it is watched");
    play.add_option("IN", command_.input, "A file or a URL; or a playlist, finished or live")
        ->required();
    Add(play,
        {"--expires", "TIME", "How long the URL lasts (24h)", [this](const std::string& text) {
           ASSIGN_OR_RETURN(command_.lifetime, ParseTime(text));
           return absl::OkStatus();
         }});
    play.add_flag("--as-is", command_.as_is, "Serve the file itself, unchanged");
    for (const ValueFlag& flag : run_flags_) {
      if (AppliesOnDemand(flag)) Add(play, flag);
    }
    play.get_option("--size")->excludes("--height", "--width");
    play.get_option("--quality")->excludes("--bitrate");
  }

  CLI::App& AddJobCommand(JobArguments::Verb verb, const char* name, const char* help) {
    return *AddCommand(Command::Kind::kJob, name, help).callback([this, verb] {
      command_.kind = Command::Kind::kJob;
      command_.job.verb = verb;
    });
  }

  static void AddList(CLI::App& app, const char* name, const char* value_name,
                      std::vector<std::string>& values, const char* help) {
    const auto append = [&values](const std::string& value) { values.push_back(value); };
    app.add_option_function<std::string>(name, append, help)
        ->trigger_on_parse()
        ->type_name(value_name);
  }

  void AddSubmit() {
    JobArguments& job = command_.job;
    CLI::App& app = AddJobCommand(JobArguments::Verb::kSubmit, "submit",
                                  "Queue a durable job, and print its id");
    app.add_option("IN", command_.input, "A file, a URL, or a folder of videos")
        ->required(command_.input.empty());
    app.add_option("OUT", output_, "A file, a URL, a pattern, or a folder for a folder")
        ->required(output_.empty());
    app.add_option("--request-id", job.request_id, "A repeat with this id returns the first job")
        ->type_name("ID");
    app.add_option("--webhook", job.webhook, "Where to report the job's end")->type_name("URL");
    AddList(app, "--label", "NAME=VALUE", job.labels, "For finding the job; may be repeated");
    app.add_option("--retention", job.retention, "How long the job is listed after its end (7d)")
        ->type_name("TIME");
    AddTranscodeFlags(app);
    app.add_flag("--wait", job.wait,
                 "For a folder: wait, then give the space saved and each failure")
        ->excludes("--dry-run");
    app.add_flag("--watch", job.watch, "For a folder: go on taking files once they stop growing")
        ->excludes("--dry-run");
    app.add_flag("--force", job.force, "For a folder: redo the files that are finished");
  }

  void AddJobCommands() {
    using enum JobArguments::Verb;
    JobArguments& job = command_.job;
    CLI::App& list = AddJobCommand(kList, "jobs", "List durable jobs, newest first, or show one");
    list.add_option("ID", job.id, "The job to show");
    list.add_flag("--request", job.show_request, "Print the job's request, as --job takes it")
        ->needs("ID");
    AddList(list, "--state", "LIST", job.states, "queued, running, succeeded, failed, cancelled");
    AddList(list, "--label", "NAME=VALUE", job.labels, "Only jobs with it; may be repeated");
    list.add_option("--owner", job.owner, "Only this client's jobs")->type_name("NAME");
    list.add_option("--limit", job.limit, "How many to list, or all (default 100)")->type_name("N");
    list.add_option("--page-token", job.page_token, "Where the last listing stopped")
        ->type_name("TOKEN");
    for (CLI::App* app : {&AddJobCommand(kWatch, "watch", "Follow a job, and exit as run would"),
                          &AddJobCommand(kRetry, "retry", "Run a failed or cancelled job again"),
                          &AddJobCommand(kDelete, "delete", "Forget a job that has ended")}) {
      app->add_option("ID", job.id, "As submit printed it")->required();
    }
    CLI::App& cancel = AddJobCommand(kCancel, "cancel", "Cancel a job, or all jobs with a label");
    AddList(cancel, "--label", "NAME=VALUE", job.labels, "Every job with it; may be repeated");
    cancel.add_option("ID", job.id, "As submit printed it")->excludes("--label");
    // An unset variable in a script would otherwise stand for every client.
    cancel.add_option("--owner", job.owner, "Only this client's jobs")
        ->check(
            [](const std::string& name) -> std::string { return name.empty() ? "is empty" : ""; })
        ->needs("--label")
        ->type_name("NAME");
    cancel.parse_complete_callback([&cancel, &job] {
      if (cancel.count("ID") == 0 && job.labels.empty()) throw CLI::RequiredError("ID or --label");
    });
    AddJobCommand(kPause, "pause", "Start no queued job, on any node, until resume");
    AddJobCommand(kResume, "resume", "Let queued jobs start again");
  }

  void AddChannelCommands() {
    using enum ChannelArguments::Verb;
    CLI::App& channel = AddCommand(Command::Kind::kChannel, "channel",
                                   "Create, list, show, stop, start or delete live channels");
    channel.require_subcommand(0, 1);
    const auto add = [&](ChannelArguments::Verb verb, const char* name,
                         const char* help) -> CLI::App& {
      CLI::App& app = *channel.add_subcommand(name, help);
      app.callback([this, verb] { command_.channel.verb = verb; });
      AddSharedFlags(app);
      if (verb != kList)
        app.add_option("NAME", command_.channel.name, "The channel's name")->required();
      return app;
    };
    AddChannelFlags(add(kCreate, "create", "Store a channel, which runs until it is stopped"));
    add(kList, "list", "List the channels");
    add(kShow, "show", "Describe a channel, its sources and its outputs");
    add(kStop, "stop", "Stop a channel, and wait until its outputs are finished");
    add(kStart, "start", "Start a channel that was stopped");
    add(kDelete, "delete", "Stop a channel and forget it; its files stay");
  }

  void AddChannelFlags(CLI::App& create) {
    create.add_option("IN", command_.input, "An srt, rtmp(s), udp, rtsp(s) or http(s) URL")
        ->required();
    create.add_option("OUT", output_, "A playlist, a recording, or an srt or rtmp(s) URL")
        ->required();
    for (const ValueFlag& flag : ChannelFlags(command_.channel.spec, spec_)) Add(create, flag);
    create.add_flag_callback(
        "--low-latency", [this] { spec_.mutable_packaging()->set_low_latency(true); },
        "Make this playlist low-latency HLS, which the daemon serves");
    AddTranscodeFlags(create);
    create.get_option("--by")->type_name("TIME")->description(
        "Cut this recording by the clock, named as in rec-%Y%m%d-%H%M%S.mp4");
    create.get_option("--live")->description("Implied");
    for (const char* name : kNotForChannels) create.get_option(name)->group("");
  }

  void AddDoctor() {
    const auto take = [this](const std::string& name) {
      command_.output = name.empty() ? "transcoded-report.json" : name;
    };
    AddCommand(Command::Kind::kDoctor, "doctor", "Test each GPU, and name the remedy for a fault")
        .add_option_function<std::string>(
            "--report", take, "Also measure NVENC, and write all to a file that can be sent in")
        ->expected(0, 1)
        ->type_name("[FILE]");
  }

  void AddDrain() {
    CLI::App& drain = AddCommand(Command::Kind::kDrain, "drain", "Stop giving work to a GPU");
    Add(drain, {"DEVICE", "", "gpu:N or a UUID",
                [this](const std::string& text) {
                  ASSIGN_OR_RETURN(*command_.drain.mutable_device(), ParseDevice(text));
                  return absl::OkStatus();
                }})
        ->required();
    drain.add_flag_callback(
        "--undo", [this] { command_.drain.set_undo(true); }, "Return the GPU to service");
  }

  // The innermost command that was given.
  const CLI::App& Scope() const {
    const CLI::App* scope = &app_;
    while (!scope->get_subcommands().empty()) scope = scope->get_subcommands().front();
    return *scope;
  }

  // FFmpeg's names come first, since one may be spelt nearly as a flag with another meaning.
  std::string SuggestFlag(const std::string& flag) {
    constexpr std::string_view kOfChannels[] = {"--backup", "--low-latency", "--retention",
                                                "--slate"};
    const CLI::App& scope = Scope();
    const bool transcodes = scope.get_option_no_throw("--codec") != nullptr;
    if (transcodes && std::ranges::count(kOfChannels, flag) > 0)
      return "; it is for a stored channel, which `channel create` makes";
    if (const auto ours = InPlaceOfFfmpegFlag(flag); ours && transcodes) {
      return ours->empty() ? "" : absl::StrCat("; in place of FFmpeg's, use ", std::string(*ours));
    }
    std::vector<std::string> names;
    for (const CLI::Option* option : scope.get_options()) {
      for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
    }
    return DidYouMean(flag, names);
  }

  absl::Status UnknownFlag(const std::string& word) {
    const std::string flag = word.substr(0, word.find('='));
    return Error(kInvalidSpec, absl::StrCat("unknown flag ", flag, SuggestFlag(flag)));
  }

  // A mistyped flag or command shifts the other arguments, so it is named before anything else.
  absl::Status NameUnknownWord(const std::vector<std::string>& arguments) {
    for (const std::string& word : app_.remaining(/*recurse=*/true)) {
      if (word.size() > 1 && word[0] == '-' && word != "--") {
        // CLI11 takes "-qp" for "-q" and "-p".
        const std::string with_q = "-q" + word.substr(1);
        return UnknownFlag(std::ranges::count(arguments, with_q) > 0 ? with_q : word);
      }
      std::vector<std::string> names;
      for (const CLI::App* command : Scope().get_subcommands({}))
        names.push_back(command->get_name());
      if (!SchemeOf(word).empty())
        return Error(
            kInvalidSpec,
            absl::StrCat(RedactLiveUrl(word), " was not expected; a further output needs --also"));
      if (!names.empty())
        return Error(kInvalidSpec, absl::StrCat("unknown command ", word, DidYouMean(word, names)));
    }
    return absl::OkStatus();
  }

  Command& command_;
  std::string& output_;
  transcode::v1::TranscodeSpec& spec_;
  const std::vector<ValueFlag> run_flags_ = RunFlags(command_.start, spec_);
  CLI::App app_{"Transcodes video through a transcoded daemon.", "transcode-cli"};
  absl::Status bad_value_;
};

}  // namespace

absl::Status ParseFlags(const std::vector<std::string>& arguments, Command& command,
                        std::string& output, transcode::v1::TranscodeSpec& spec) {
  return Parser(command, output, spec).Parse(arguments);
}

}  // namespace transcoded::cli
