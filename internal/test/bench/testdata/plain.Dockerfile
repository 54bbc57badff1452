# The three images as a careful user would write them: what changes least comes first, and no cache stays in a layer.
FROM base AS system
ARG DEBIAN_FRONTEND=noninteractive PACKAGES FOR_TOOLS
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates sudo $FOR_TOOLS $PACKAGES \
 && rm -rf /var/lib/apt/lists/*
RUN userdel --remove ubuntu \
 && useradd --uid 1000 --create-home --shell /bin/bash agent \
 && { ! getent group docker || usermod --append --groups docker agent; } \
 && echo 'agent ALL=(ALL:ALL) NOPASSWD: ALL' >/etc/sudoers.d/agent \
 && install -d -o agent -g agent /workspace
ENV PATH=/opt/tools/bin:/opt/node/bin:/opt/bin:/opt/package/bin:/opt/package:$PATH
WORKDIR /workspace

FROM system AS small
ARG REGISTRY OPENCODE
ADD --unpack=true ${REGISTRY}/opencode-linux-x64-baseline/-/opencode-linux-x64-baseline-${OPENCODE}.tgz /opt
COPY runtime /app/runtime
USER agent

FROM system AS readme
ARG REGISTRY CLAUDE
ADD --unpack=true ${REGISTRY}/@anthropic-ai/claude-code-linux-x64/-/claude-code-linux-x64-${CLAUDE}.tgz /opt
COPY runtime /app/runtime
USER agent

FROM system AS agent
ARG NODE UV
ADD --unpack=true https://nodejs.org/dist/v${NODE}/node-v${NODE}-linux-x64.tar.gz /opt
ADD --unpack=true https://github.com/astral-sh/uv/releases/download/${UV}/uv-x86_64-unknown-linux-gnu.tar.gz /opt
ARG NODE_EXTRA_CA_CERTS=/run/secrets/ca NPM_CONFIG_AUDIT=false NPM_CONFIG_UPDATE_NOTIFIER=false PNPM BUN OPENCODE
RUN --mount=type=secret,id=ca \
    npm install --global --prefix /opt/tools "pnpm@$PNPM" "@oven/bun-linux-x64-baseline@$BUN" "opencode-linux-x64-baseline@$OPENCODE" \
 && ln -sf /opt/tools/lib/node_modules/@oven/bun-*/bin/bun /opt/tools/lib/node_modules/opencode-*/bin/opencode /opt/tools/bin/ \
 && rm -rf /root/.npm
RUN --mount=type=secret,id=ca \
    npm install --ignore-scripts --prefix /home/agent/.config/opencode "@opencode-ai/plugin@$OPENCODE" \
 && chown -R agent:agent /home/agent/.config \
 && rm -rf /root/.npm
COPY runtime /app/runtime
USER agent
