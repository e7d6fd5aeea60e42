# The `weir` binary, for a server or a worker. From the checkout's root: docker build -f deploy/Dockerfile .

# This image also has the C and C++ compilers, make and Perl.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path runtime/cli --root /built

FROM debian:bookworm-slim
# Public authorities' certificates are for brokers, databases and what functions call.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/weir --shell /usr/sbin/nologin weir \
    && install -d -o weir -g weir /var/lib/weir /mnt/weir
COPY --from=build /built/bin/weir /usr/local/bin/weir
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 7171 7172
ENTRYPOINT ["weir"]
CMD ["serve", "--listen=0.0.0.0:7171", "--data-dir=/var/lib/weir/server", "--allow-path=/mnt/weir"]
