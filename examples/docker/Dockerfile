# An image that holds bsguard under /usr/local, for the Kubernetes example or for COPY --from.
# From the top of the source tree:
#   docker build -f examples/docker/Dockerfile -t bsguard .

FROM debian:12 AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc make libc6-dev libjansson-dev libdw-dev \
        libpcre2-dev
COPY . /src
RUN make -C /src BUILD=/build without-toolkit

FROM debian:12-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends libjansson4 libdw1 libpcre2-8-0 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /build/libbsguard.so /usr/local/lib/
COPY --from=build /build/libbsguard-torch.so /build/libbsguard-writes.so /usr/local/lib/bsguard/
COPY --from=build /build/python /usr/local/lib/bsguard/python
COPY --from=build /build/bsguard /usr/local/bin/
