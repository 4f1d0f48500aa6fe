"""One Transcode call. It passes paths where the daemon shares them, and bytes elsewhere."""

import contextlib
import os
from collections.abc import Callable, Iterator

from transcode.v1 import service_pb2
from transcoded.connection import Connection, Deadline
from transcoded.errors import InternalError, InvalidSpecError
from transcoded.local_input import LocalInput
from transcoded.local_output import FileOutput, StreamOutput, make_folder
from transcoded.locations import Source, url_of
from transcoded.output_names import has_many_files
from transcoded.request import Request
from transcoded.results import Progress, Result
from transcoded.revision import check_daemon_knows
from transcoded.shared_paths import shared_paths
from transcoded.staging import Staging
from transcoded.upload import OnUpload, chunks_of, uploading_call

OnProgress = Callable[[Progress], object]


class Transfer:
    def __init__(self, connection: Connection, deadline: Deadline, source: Source,
                 request: Request, resources: contextlib.ExitStack) -> None:
        self._connection, self._deadline, self._request = connection, deadline, request
        self._start = request.start
        # By name, in the order in which their bytes travel. The main input has none, and is last.
        self._inputs: dict[str | None, LocalInput] = {}
        self._outputs: dict[int, FileOutput | StreamOutput] = {}
        self._staging = Staging()
        self._open_inputs(source, resources)
        self._open_outputs(resources)
        # It must go before the folders that were made for it can.
        resources.callback(self._staging.close)

    def run(self, on_progress: OnProgress | None, on_upload: OnUpload | None) -> Result:
        files = {number: output for number, output in self._outputs.items()
                 if isinstance(output, FileOutput)}
        folders = [file.path.parent for file in files.values()]
        shared = shared_paths(
            self._connection,
            [*folders, *(one.path for one in self._inputs.values() if one.path)],
            self._deadline)
        uploads = self._name_inputs({name for name, one in self._inputs.items()
                                     if one.path in shared})
        # One side publishes all the files, so that they appear together.
        by_name = len(files) == len(self._outputs) and all(
            file.path.parent in shared and file.path.name == file.name for file in files.values())
        # The daemon does not know which file an upload came from, so only this side can spare it.
        by_name = by_name and not any(file.could_replace(one)
                                      for file in files.values() for one in uploads)
        # Nor does it know an upload's dates.
        dated = {number for number, message in enumerate(self._request.outputs())
                 if message.spec.keep_metadata and None in self._inputs}
        by_name = by_name and not (dated and self._inputs[None] in uploads)
        downloads = self._name_outputs(by_name)
        check_daemon_knows(self._connection, self._start, self._deadline)

        result = self._call(uploads, downloads, on_progress, on_upload)
        # The job may have run long after the upload.
        for one in uploads if downloads else ():
            one.check_unchanged()
        for number in () if result.skipped else dated.intersection(downloads):
            self._keep_dates(number, result)
        self._staging.publish()
        return Result.of(result, {number: file.path_of for number, file in files.items()})

    def _keep_dates(self, output: int, result: service_pb2.TranscodeResult) -> None:
        dates = self._inputs[None].dates
        if dates is None or not isinstance(self._outputs[output], FileOutput):
            why = "the input and the output are not both files"
        elif not self._staging.set_dates(output, dates):
            why = "the file system refuses them"
        else:
            return
        result.notes.append(f"the file's dates were not kept: {why}")
        if "METADATA_DROPPED" not in result.warnings:
            result.warnings.append("METADATA_DROPPED")

    def _open_inputs(self, source: Source, resources: contextlib.ExitStack) -> None:
        for name, further in self._request.inputs.items():
            if url := url_of(further):
                self._start.inputs.add(name=name, url=url)
            else:
                self._inputs[name] = LocalInput(further, resources)
        self._start.input_url = url_of(source)
        if not self._start.input_url:
            self._inputs[None] = LocalInput(source, resources)

    def _open_outputs(self, resources: contextlib.ExitStack) -> None:
        places = zip(self._request.targets, self._request.outputs())
        inputs, files, many = list(self._inputs.values()), [], False
        for number, (target, message) in enumerate(places):
            if url := url_of(target):
                message.output_url = url
            elif isinstance(target, (str, os.PathLike)):
                file = FileOutput(target, message.spec, inputs, self._staging)
                self._outputs[number] = file
                files.append(file)
                many = many or has_many_files(file.name, message.spec)
            else:
                self._outputs[number] = StreamOutput(target, number, message.spec, inputs)
        if len({file.path for file in files}) < len(files):
            raise InvalidSpecError("two outputs have the same path")
        for file in files if many else ():
            make_folder(file.path.parent, resources)

    def _name_inputs(self, shared: set[str | None]) -> list[LocalInput]:
        """Returns those whose bytes must travel."""
        for name, one in self._inputs.items():
            if name is None:
                self._start.input_path = str(one.path) if name in shared else ""
            elif name in shared:
                self._start.inputs.add(name=name, path=str(one.path))
            else:
                self._start.inputs.add(name=name, upload_size=one.measure())
        return [one for name, one in self._inputs.items() if name not in shared]

    def _name_outputs(self, by_name: bool) -> dict[int, FileOutput | StreamOutput]:
        """Returns those whose bytes will travel."""
        messages = self._request.outputs()
        for number, output in self._outputs.items():
            messages[number].output_name = output.name
            if isinstance(output, FileOutput) and by_name:
                messages[number].output_path = str(output.path)
            elif isinstance(output, FileOutput):
                output.check_writable()
        return {} if by_name or self._start.validate_only else self._outputs

    def _call(self, uploads: list[LocalInput], downloads: dict[int, FileOutput | StreamOutput],
              on_progress: OnProgress | None,
              on_upload: OnUpload | None) -> service_pb2.TranscodeResult:
        def requests() -> Iterator[service_pb2.TranscodeRequest]:
            yield service_pb2.TranscodeRequest(start=self._start)
            for chunk in chunks_of(uploads, on_upload):
                yield service_pb2.TranscodeRequest(input=chunk)

        result: service_pb2.TranscodeResult | None = None
        received = set()
        with uploading_call(self._connection, "TranscodeService/Transcode", requests(),
                            service_pb2.TranscodeResponse, self._deadline) as responses:
            for response in responses:
                if response.HasField("output"):
                    if response.output.output not in downloads:
                        raise InternalError("the server sent output that was not asked for")
                    downloads[response.output.output].write(response.output)
                    received.add(response.output.output)
                elif response.HasField("result"):
                    result = response.result
                elif response.HasField("progress") and on_progress:
                    on_progress(Progress.of(response.progress))
        if result is None or received != set(() if result.skipped else downloads):
            raise InternalError("the server ended the call without the output or the result")
        return result
