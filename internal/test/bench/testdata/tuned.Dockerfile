# plain.Dockerfile at its best: each archive in a stage of its own, one apt step with cache mounts, and linked
# copies. It is exported with zstd.

FROM scratch AS node
ARG NODE
ADD --unpack=true https://nodejs.org/dist/v${NODE}/node-v${NODE}-linux-x64.tar.gz /

FROM scratch AS uv
ARG UV
ADD --unpack=true https://github.com/astral-sh/uv/releases/download/${UV}/uv-x86_64-unknown-linux-gnu.tar.gz /

FROM scratch AS pnpm
ARG REGISTRY PNPM
ADD --unpack=true ${REGISTRY}/pnpm/-/pnpm-${PNPM}.tgz /

FROM scratch AS bun
ARG REGISTRY BUN
ADD --unpack=true ${REGISTRY}/@oven/bun-linux-x64-baseline/-/bun-linux-x64-baseline-${BUN}.tgz /

FROM scratch AS opencode
ARG REGISTRY OPENCODE
ADD --unpack=true ${REGISTRY}/opencode-linux-x64-baseline/-/opencode-linux-x64-baseline-${OPENCODE}.tgz /

FROM scratch AS claude
ARG REGISTRY CLAUDE
ADD --unpack=true ${REGISTRY}/@anthropic-ai/claude-code-linux-x64/-/claude-code-linux-x64-${CLAUDE}.tgz /

FROM base AS sdk
ARG OPENCODE
RUN --mount=from=node,source=/node,target=/opt/node --mount=type=cache,target=/root/.npm --mount=type=secret,id=ca \
    PATH=/opt/node/bin:$PATH NODE_EXTRA_CA_CERTS=/run/secrets/ca \
    npm install --no-audit --no-update-notifier --ignore-scripts --prefix /sdk "@opencode-ai/plugin@$OPENCODE"

FROM base AS system
RUN rm /etc/apt/apt.conf.d/docker-clean \
 && userdel --remove ubuntu \
 && useradd --uid 1000 --create-home --shell /bin/bash agent \
 && install -d -o agent -g agent /workspace
ARG DEBIAN_FRONTEND=noninteractive PACKAGES FOR_TOOLS
RUN --mount=type=cache,target=/var/cache/apt,sharing=locked --mount=type=cache,target=/var/lib/apt/lists,sharing=locked \
    apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates sudo $FOR_TOOLS $PACKAGES \
 && { ! getent group docker || usermod --append --groups docker agent; } \
 && echo 'agent ALL=(ALL:ALL) NOPASSWD: ALL' >/etc/sudoers.d/agent
ENV PATH=/opt/node/bin:/opt/uv:/opt/pnpm/bin:/opt/bun/bin:/opt/opencode/bin:/opt/claude:$PATH
USER agent
WORKDIR /workspace

FROM system AS small
COPY --link --from=opencode /package /opt/opencode
COPY --link runtime /app/runtime

FROM system AS readme
COPY --link --from=claude /package /opt/claude
COPY --link runtime /app/runtime

FROM system AS agent
COPY --link --from=node /node /opt/node
COPY --link --from=uv /bin /opt/uv
COPY --link --from=pnpm /package /opt/pnpm
COPY --link --from=bun /package /opt/bun
COPY --link --from=opencode /package /opt/opencode
COPY --link --from=sdk --chown=1000:1000 /sdk /home/agent/.config/opencode
COPY --link runtime /app/runtime
