"""A ChannelService that keeps what it is sent, for testing the clients alone."""

from harness.api import grpc, pb
from harness.scripted_server import abort


class ScriptedChannels:
    """Joins a ScriptedServer. A stopped channel is STOPPING until it has been read `lag` times."""

    PAGE_SIZE = 2

    def __init__(self, server):
        self.channels = {}
        self.lag = 2
        self.stop_failure = None
        server.spec_revision = 5
        handlers = {name: grpc.unary_unary_rpc_method_handler(
            getattr(self, name), getattr(pb, f"{name}Request").FromString,
            lambda response: response.SerializeToString())
            for name in ("CreateChannel", "GetChannel", "ListChannels", "StopChannel")}
        server.add(grpc.method_handlers_generic_handler("transcode.v1.ChannelService", handlers))

    def CreateChannel(self, request, context):
        if request.name in self.channels:
            abort(context, "ALREADY_EXISTS", "CHANNEL_EXISTS", "that name is taken")
        channel = pb.Channel(name=request.name, state="STARTING", spec=request.spec)
        return pb.CreateChannelResponse(channel=self.channels.setdefault(request.name, channel))

    def GetChannel(self, request, context):
        if request.name not in self.channels:
            abort(context, "NOT_FOUND", "CHANNEL_NOT_FOUND", "there is no such channel")
        channel = self.channels[request.name]
        if channel.state == pb.Channel.STOPPING:
            self.lag -= 1
            channel.state = pb.Channel.STOPPING if self.lag > 0 else pb.Channel.STOPPED
        return pb.GetChannelResponse(channel=channel)

    def ListChannels(self, request, context):
        names = [name for name in sorted(self.channels) if name > request.page_token]
        page = names[:self.PAGE_SIZE]
        return pb.ListChannelsResponse(channels=[self.channels[name] for name in page],
                                       next_page_token=page[-1] if page != names else "")

    def StopChannel(self, request, context):
        self.channels[request.name].state = pb.Channel.STOPPING
        if self.stop_failure:
            self.channels[request.name].error.CopyFrom(
                pb.JobError(code=8, reason="DISK_FULL", message=self.stop_failure))
        return pb.StopChannelResponse(channel=self.channels[request.name])
