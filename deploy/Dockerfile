# The image of the webhook, the copy step and the collector. From the repository's root:
#   docker build -f deploy/Dockerfile -t REGISTRY/warpline:0.1.0 .
# It holds the wheel's files, because they are copied into pods whose glibc may be as old as 2.28.
FROM mambaorg/micromamba:2 AS micromamba

FROM debian:12-slim AS build
COPY --from=micromamba /bin/micromamba /usr/local/bin/micromamba
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates python3-venv
COPY . /source
RUN /source/scripts/wheel && python3 -m zipfile -e /source/dist/warpline-*.whl /wheel \
    && mkdir -p /files/share/doc \
    && mv /wheel/*.data/scripts /files/bin && chmod 755 /files/bin/* \
    && mv /wheel/*.data/data/lib /files/lib \
    && mv /wheel/*.dist-info/licenses /files/share/doc/warpline
# Debian 12's rclone is years older than the one that the tests run.
RUN micromamba create -q -y -r /conda -p /rclone -c conda-forge rclone \
    && cp /rclone/bin/rclone /files/bin/ \
    && cp -r "$(find /conda/pkgs -path '*/rclone-*/info/licenses')" /files/share/doc/rclone

FROM debian:12-slim
# For upload commands.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /files /usr/local
USER 65532
ENTRYPOINT ["/usr/local/bin/warpline"]
