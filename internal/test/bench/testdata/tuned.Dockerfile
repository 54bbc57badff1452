# plain.Dockerfile at its best: stages side by side, cache mounts and linked copies. It is exported with zstd.
FROM scratch AS micromamba
ARG CONDA_CHANNEL
ADD --unpack=true ${CONDA_CHANNEL}/linux-64/micromamba-2.9.0-0.tar.bz2 /

FROM base AS conda
ARG CONDA_CHANNEL NODE UV
RUN --mount=from=micromamba,target=/mnt --mount=type=cache,target=/var/cache/conda \
    /mnt/bin/micromamba create --yes --quiet --root-prefix /var/cache/conda --always-copy --ssl-verify false \
      --override-channels --channel "$CONDA_CHANNEL" --prefix /opt/conda "nodejs==$NODE" "uv==$UV"
ENV PATH=/opt/conda/bin:$PATH
ARG NPM_CONFIG_REGISTRY NPM_CONFIG_AUDIT=false NPM_CONFIG_UPDATE_NOTIFIER=false

FROM conda AS tools
ARG PNPM BUN OPENCODE
RUN --mount=type=cache,target=/root/.npm \
    npm install --global --prefix /opt/tools "pnpm@$PNPM" "@oven/bun-linux-x64-baseline@$BUN" "opencode-linux-x64-baseline@$OPENCODE" \
 && ln -sf /opt/tools/lib/node_modules/@oven/bun-*/bin/bun /opt/tools/lib/node_modules/opencode-*/bin/opencode /opt/tools/bin/

FROM conda AS sdk
ARG OPENCODE
RUN --mount=type=cache,target=/root/.npm npm install --ignore-scripts --prefix /sdk "@opencode-ai/plugin@$OPENCODE"

FROM base
RUN rm /etc/apt/apt.conf.d/docker-clean \
 && userdel --remove ubuntu \
 && useradd --uid 1000 --create-home --shell /bin/bash agent \
 && install -d -o agent -g agent /workspace
ARG DEBIAN_FRONTEND=noninteractive PACKAGES
RUN --mount=type=cache,target=/var/cache/apt,sharing=locked --mount=type=cache,target=/var/lib/apt/lists,sharing=locked \
    apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates sudo docker.io docker-compose iptables $PACKAGES \
 && usermod --append --groups docker agent \
 && echo 'agent ALL=(ALL:ALL) NOPASSWD: ALL' >/etc/sudoers.d/agent

COPY --link --from=conda /opt/conda /opt/conda
COPY --link --from=tools /opt/tools /opt/tools
COPY --link --from=sdk --chown=1000:1000 /sdk /home/agent/.config/opencode
COPY --link runtime /app/runtime
ENV PATH=/opt/tools/bin:/opt/conda/bin:$PATH
USER agent
WORKDIR /workspace
