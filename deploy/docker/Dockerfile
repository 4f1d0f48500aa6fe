# From the top of the repository: docker build -f deploy/docker/Dockerfile -t transcoded .
#
# The steps are scripts, so that tests/install/clean-roots can run them where there is no Docker.

FROM debian:12-slim AS build
COPY . /src
RUN /src/deploy/docker/build.sh /out

FROM debian:12-slim
RUN --mount=from=build,source=/out,target=/out /out/install.sh
# NVIDIA's container toolkit supplies the driver. Without "video" it leaves NVDEC and NVENC out.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,video,utility \
    CUDA_CACHE_PATH=/var/lib/transcoded/cuda-cache
USER 10001:10001
WORKDIR /media
VOLUME /var/lib/transcoded
EXPOSE 50051 8080
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s CMD ["transcoded-healthcheck"]
ENTRYPOINT ["transcoded-entrypoint"]
