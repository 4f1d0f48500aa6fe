# From the top of the repository: docker build -f deploy/docker/Dockerfile -t transcoded .
#
# It uses nothing that needs BuildKit.

# Debian or Ubuntu, with micromamba, mamba or conda on PATH.
ARG BUILD_IMAGE=mambaorg/micromamba:2
# Debian or Ubuntu.
ARG BASE_IMAGE=debian:13-slim

FROM ${BUILD_IMAGE} AS build
USER root
RUN command -v python3 || { apt-get update -q && apt-get install -qy --no-install-recommends python3; }
COPY . /src
# How many files to compile at once. Empty for one on each core.
ARG TRANSCODED_JOBS=
RUN TRANSCODED_LIBRARIES=conda /src/dev package && mkdir /out && \
    /src/dev exec tar -xf /src/build/transcoded-*.tar.xz -C /out --strip-components=1

FROM ${BASE_IMAGE}
COPY deploy/docker /tmp/docker
RUN /tmp/docker/install.sh && rm -r /tmp/docker
COPY --from=build /out /usr
# NVIDIA's container toolkit supplies the driver. Without "video" it leaves NVDEC and NVENC out.
# GKE mounts it in /usr/local/nvidia instead.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,video,utility \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/local/nvidia/lib \
    CUDA_CACHE_PATH=/var/lib/transcoded/cuda-cache
USER 10001:10001
WORKDIR /media
VOLUME /var/lib/transcoded
EXPOSE 50051 8080
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s CMD ["transcoded-healthcheck"]
ENTRYPOINT ["transcoded-entrypoint"]
